"""Listing a site's mosaics, from a directory tree or from a CSV manifest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mural_core.base.errors import MuralError
from mural_core.base.i18n import LocalizedText, localize
from mural_core.catalog.survey_assignment import SurveyRequest
from mural_core.raster.identity.files import list_vrt_sources
from mural_core.workflows.survey.manifest_table import read_manifest_rows

# A format that this build of GDAL lacks is listed too, so that it is reported and not skipped.
MOSAIC_SUFFIXES = (
    ".tif", ".tiff", ".btf", ".tf8", ".vrt", ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".jp2",
    ".j2k", ".jpf", ".jpx", ".webp", ".bmp", ".gif", ".img", ".avif", ".heic", ".jxl", ".ecw",
    ".sid",
)  # fmt: skip


@dataclass(frozen=True)
class ManifestEntry:
    """One mosaic and its options.

    Attributes:
        location: Its row or its path, for error messages.
        ambiguous_fields: The fields whose cell may be either empty or merged with the one above.
    """

    location: LocalizedText | str
    mosaic: Path | None
    request: SurveyRequest
    ambiguous_fields: tuple[str, ...] = ()


def read_entries(source: Path, default_site: str | None = None) -> list[ManifestEntry]:
    """Return the mosaics that a directory contains or a CSV manifest lists.

    Raises:
        MuralError: `source` is missing or malformed, or has no mosaics.
    """
    is_directory = source.is_dir()
    entries = list(
        _scan_directory(source) if is_directory else _read_manifest(source, default_site)
    )
    if not entries:
        raise MuralError(
            "no_mosaics",
            localize(
                "{path} has no mosaics. Specify a directory of mosaics, or a CSV manifest.",
                path=source,
            ),
        )
    return entries


def _scan_directory(root: Path) -> Iterator[ManifestEntry]:
    """Treat each subdirectory of `root` as a cave, and the mosaics directly in it as another."""
    cave_by_path = {}
    for path in root.rglob("*"):
        parts = path.relative_to(root).parts
        # A *.mosaics directory holds a catalog's own VRTs.
        is_excluded = any(part.startswith(".") or part.endswith(".mosaics") for part in parts)
        if path.suffix.lower() in MOSAIC_SUFFIXES and path.is_file() and not is_excluded:
            cave_by_path[path] = parts[0] if len(parts) > 1 else root.resolve().name
    sources_by_vrt = {
        path: list_vrt_sources(path) for path in cave_by_path if path.suffix.lower() == ".vrt"
    }
    blocks = {source for sources in sources_by_vrt.values() for source in sources}

    # The largest comes first, so that a crop or a preview is rejected and not its original.
    def get_sort_key(path: Path) -> tuple[str, int, Path]:
        files = sources_by_vrt.get(path, [path])
        return cave_by_path[path], -sum(file.stat().st_size for file in files), path

    for path in sorted(cave_by_path, key=get_sort_key):
        if path.resolve() not in blocks:
            yield ManifestEntry(str(path), path, SurveyRequest(cave=cave_by_path[path]))


def _read_manifest(path: Path, default_site: str | None) -> Iterator[ManifestEntry]:
    above: dict[str, str] = {}
    for row_number, values in read_manifest_rows(path):
        relative_path = values.pop("mosaic", "").strip('"').replace("\\", "/")
        for field in {"cave", "wall"} & set(values):
            # A numeric column with an empty cell is often saved as floating point.
            values[field] = re.sub(r"^(\d+)[.,]0+$", r"\1", values[field])
        ambiguous_fields = _fill_merged_cells(values, above, default_site)
        yield ManifestEntry(
            location=localize("{name}, row {row}", name=path.name, row=row_number),
            mosaic=path.parent / relative_path if relative_path else None,
            request=SurveyRequest(**values, allow_overwritten=True),
            ambiguous_fields=ambiguous_fields,
        )
        above = {field: above[field] for field in ambiguous_fields} | values


def _fill_merged_cells(
    values: dict[str, str], above: dict[str, str], default_site: str | None
) -> tuple[str, ...]:
    """Complete `values` from the row above, and return the fields that remain ambiguous.

    A spreadsheet saves a merged cell in its first row only. An empty cave shows that rows are
    merged. An empty wall or scale in such a row may be merged too, or may mean the default.
    """
    is_merged = "cave" not in values
    inherited_fields = ["cave", "survey"] if is_merged else []
    if is_merged or not default_site or values["cave"] == above.get("cave"):
        inherited_fields.append("site")
    for field in set(inherited_fields) & set(above):
        values.setdefault(field, above[field])
    has_scale = "pixel_size" in values or "units" in values
    candidates = ("wall",) if has_scale else ("wall", "pixel_size", "units")
    return tuple(
        field for field in candidates if is_merged and field in above and field not in values
    )
