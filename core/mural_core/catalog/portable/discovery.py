"""Searching directories for catalogs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from .database import open_catalog
from .errors import CatalogError

# Hidden files are excluded: macOS writes a "._" companion of each file on a USB drive.
_CATALOG_PATTERN = "[!.]*.[gG][pP][kK][gG]"
_PROBE_TIMEOUT_S = 5


def find_geopackages(paths: Sequence[Path]) -> Iterator[Path]:
    """Yield each file in `paths`, and each GeoPackage under its directories, once.

    Directories are searched recursively, in sorted order. No file is opened.
    """
    resolved_paths = set()
    for path in paths:
        for candidate in sorted(path.rglob(_CATALOG_PATTERN)) if path.is_dir() else [path]:
            if (resolved_path := candidate.resolve()) not in resolved_paths:
                resolved_paths.add(resolved_path)
                yield candidate


def find_catalogs(paths: Sequence[Path]) -> Iterator[Path]:
    """Yield the result of `find_geopackages`, without the GeoPackages of other programs.

    A file that `paths` names is always yielded, and so is a corrupt or locked one: opening it
    reports the problem, whereas skipping it would silently lower a total.
    """
    for candidate in find_geopackages(paths):
        if candidate in paths or not _is_foreign_geopackage(candidate):
            yield candidate


def _is_foreign_geopackage(path: Path) -> bool:
    try:
        with open_catalog(path, _PROBE_TIMEOUT_S):
            return False
    except CatalogError as error:
        return error.code == "not_a_catalog"
