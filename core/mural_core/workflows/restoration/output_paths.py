"""The output paths of a restoration, and the checks that protect other files at those paths."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.catalog.connection import check_writable
from mural_core.raster.mosaic import RECONSTRUCTION_TAG, open_mosaic

SOURCE_TAG = "MURAL_SURVEY_SOURCE"
FINGERPRINT_TAG = "MURAL_SURVEY_SOURCE_FINGERPRINT"
OUTPUT_DIRECTORY_HINT = localize("Set --out to write to another directory.")


@dataclass(frozen=True)
class RestorationPaths:
    """The original mosaic, its restored copy, and the mask of the inpainted pixels."""

    source: Path
    restored: Path
    mask: Path

    @classmethod
    def from_source(
        cls, source: Path, output_directory: Path | None = None, is_preview: bool = False
    ) -> "RestorationPaths":
        """Return the paths for `source`, by default in its own directory."""
        stem = f"{source.stem}.part" if is_preview else source.stem
        directory = output_directory or source.parent
        return cls(
            source, directory / f"{stem}.restored.tif", directory / f"{stem}.restored.mask.tif"
        )

    def to_json(self) -> dict[str, str]:
        """Return the absolute paths under their public keys in the `result` event."""
        return {
            "source": str(self.source.resolve()),
            "restored": str(self.restored.resolve()),
            "mask": str(self.mask.resolve()),
        }

    def check_targets(self) -> None:
        """Check that the outputs can be written, and replace only this source's restoration.

        Raises:
            MuralError: A target is read-only, or is a file that must not be replaced.
        """
        directory = self.restored.parent
        if directory.is_dir() and not os.access(directory, os.W_OK):
            raise MuralError(
                "restoration_directory_read_only",
                localize("Output directory {directory} is read-only.", directory=directory),
                option_hint=OUTPUT_DIRECTORY_HINT,
            )
        for path in (self.restored, self.mask):
            check_writable(path)
            if os.path.lexists(path) and (name := _read_source_name(path)) != self.source.name:
                raise _build_conflict_error(path, name)
            if os.path.lexists(vrt := get_vrt_path(path)) and not _is_restoration_vrt(vrt):
                raise _build_conflict_error(vrt)


def get_vrt_path(raster_path: Path) -> Path:
    return raster_path.with_suffix(".vrt")


def _read_source_name(raster_path: Path) -> str | None:
    with suppress(MuralError), open_mosaic(raster_path) as raster:
        return raster.dataset.tags().get(SOURCE_TAG)
    return None


def _is_restoration_vrt(path: Path) -> bool:
    # Read as text, since the raster that the VRT refers to may have been deleted.
    return path.is_file() and f'"{RECONSTRUCTION_TAG}">'.encode() in path.read_bytes()


def _build_conflict_error(path: Path, source_name: str | None = None) -> MuralError:
    if source_name:
        code = "output_restores_other_source"
        message = localize(
            "{path} is the restoration of {source} and is not replaced. Rename it.",
            path=path,
            source=source_name,
        )
    else:
        code = "output_not_a_restoration"
        message = localize(
            "{path} exists and is not a restoration, so it is not replaced. Rename it.", path=path
        )
    return MuralError(code, message, option_hint=OUTPUT_DIRECTORY_HINT)


@contextmanager
def lock_work_directory(paths: RestorationPaths) -> Iterator[Path]:
    """Yield an empty hidden directory beside the outputs, whose disk has room for a mosaic.

    Files left by a killed run are deleted. An SQLite lock, which ends with its process,
    distinguishes such a run from one that is still in progress.

    Raises:
        MuralError: Another process is writing the same outputs.
    """
    root = paths.restored.with_name(f".{paths.restored.name}.part")
    root.mkdir(exist_ok=True)
    with closing(sqlite3.connect(root / "lock", 0, isolation_level=None)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise MuralError(
                "restoration_in_progress",
                localize(
                    "Another process is writing {path}. Wait for it to finish, or stop it.",
                    path=paths.restored,
                ),
            ) from error
        shutil.rmtree(work_directory := root / "work", ignore_errors=True)
        work_directory.mkdir()
        try:
            yield work_directory
        finally:
            lock.close()
            shutil.rmtree(root, ignore_errors=True)


def move_raster(source: Path, target: Path) -> None:
    """Move a raster with its sidecar, in which GDAL stores a CRS that GeoTIFF cannot encode."""
    source_sidecar, target_sidecar = (Path(f"{path}.aux.xml") for path in (source, target))
    if source_sidecar.exists():
        source_sidecar.replace(target_sidecar)
    source.replace(target)
