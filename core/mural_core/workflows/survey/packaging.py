"""Copying a catalog, and every file that it references, into one directory."""

import logging
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

from mural_core.base.errors import MuralError, log_note
from mural_core.base.i18n import localize
from mural_core.base.paths import get_relative_path
from mural_core.base.progress import ProgressCallback
from mural_core.catalog.connection import (
    check_writable,
    copy_catalog,
    disable_wal,
    write_transaction,
)
from mural_core.catalog.derived.refresh import open_refreshed
from mural_core.catalog.portable.database import SURVEY_CONDITION, resolve_stored_path
from mural_core.catalog.surveys import (
    Survey,
    get_vrt_directory,
    open_surveyed_mosaic,
    read_model_path,
    read_surveys,
)
from mural_core.raster.mosaic import open_mosaic
from mural_core.raster.vrt import build_vrt, iter_source_elements, set_source_path
from mural_core.workflows.survey.detection import check_catalog_model

logger = logging.getLogger(__name__)
COPY_CHUNK_BYTES = 2**24
UNFINISHED_NAME = "unfinished.part"  # the catalog's copy, which exists until the pack is complete
_PACK_ENTRY_NAME = re.compile(
    rf"{UNFINISHED_NAME}(-journal|-wal|-shm)?|(mosaics|models|photos)(-\d+)?|.+\.mosaics"
)


class _CopyPlan:
    """The files to copy into `directory`.

    Files of one source directory share a target directory, so that sidecar files stay with theirs.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.target_by_source: dict[Path, Path] = {}
        self.vrt_sources: set[Path] = set()
        self._subdirectories: dict[tuple[str, Path], Path] = {}

    def add_file(self, source: Path, category: str) -> Path:
        """Return the target of `source`, in a subdirectory named `category` or `category-N`."""
        key = category, source.parent
        if key not in self._subdirectories:
            names = (f"{category}-{number}" if number > 1 else category for number in count(1))
            candidates = (self.directory / name for name in names)
            self._subdirectories[key] = next(
                path for path in candidates if path not in self._subdirectories.values()
            )
        return self.target_by_source.setdefault(source, self._subdirectories[key] / source.name)

    def add_raster(self, path: Path) -> None:
        """Add a raster with its world file, masks and overviews, and a VRT with its sources."""
        with open_mosaic(path) as mosaic:
            files, is_vrt = mosaic.dataset.files, mosaic.dataset.driver == "VRT"
        if is_vrt:
            self.vrt_sources.add(path)
            for element in iter_source_elements(ElementTree.parse(path).getroot()):
                if (source := _resolve_vrt_source(path, element)) not in self.target_by_source:
                    self.add_raster(source)
        for file in (path, *map(Path, files)):
            self.add_file(file.resolve(), "mosaics")

    def copy_files(self, progress: ProgressCallback | None) -> None:
        """Copy every file, and point the copied VRTs at the copies of their sources."""
        sizes = [source.stat().st_size for source in self.target_by_source]
        if sum(sizes) > shutil.disk_usage(self.directory).free:
            raise MuralError(
                "insufficient_disk_space",
                localize(
                    "{directory} has less than the {size_gb:.1f} GB of free space required.",
                    directory=self.directory,
                    size_gb=sum(sizes) / 1e9,
                ),
            )
        chunk_count, chunk_numbers = sum(-(-size // COPY_CHUNK_BYTES) for size in sizes), count(1)
        for source, target in self.target_by_source.items():
            target.parent.mkdir(exist_ok=True)
            with source.open("rb") as source_file, target.open("wb") as target_file:
                while chunk := source_file.read(COPY_CHUNK_BYTES):
                    target_file.write(chunk)
                    if progress:
                        progress(next(chunk_numbers), chunk_count)
        for vrt in self.vrt_sources:
            tree, target = ElementTree.parse(vrt), self.target_by_source[vrt]
            for element in iter_source_elements(tree.getroot()):
                copied_source = self.target_by_source[_resolve_vrt_source(vrt, element)]
                set_source_path(element, target.parent, copied_source)
            tree.write(target, "utf-8")


def _resolve_vrt_source(vrt: Path, element: ElementTree.Element) -> Path:
    return (vrt.parent / (element.text or "")).resolve()


def _remove_abandoned_pack(directory: Path) -> None:
    """Empty `directory` if it holds only the files of a pack whose process has ended."""
    if not (directory / UNFINISHED_NAME).is_file():
        return
    if not all(_PACK_ENTRY_NAME.fullmatch(path.name) for path in directory.iterdir()):
        return
    try:
        with closing(sqlite3.connect(directory / UNFINISHED_NAME, timeout=0)) as db:
            db.execute("BEGIN IMMEDIATE")  # a running pack holds this lock
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return
    # The marker is removed last, so that a kill during the removal is recoverable too.
    for path in sorted(directory.iterdir(), key=lambda path: path.name == UNFINISHED_NAME):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def pack_catalog(
    catalog: Path, output_directory: Path, progress: ProgressCallback | None = None
) -> Path:
    """Copy a catalog with its mosaics, photos and model, and return the path of the copy.

    The catalog file appears last. On any failure `output_directory` is removed, and what a killed
    pack left in it is replaced.

    Raises:
        MuralError: `output_directory` is not empty, or a mosaic or the model is missing.
    """
    directory = output_directory.resolve()
    _remove_abandoned_pack(directory)
    if directory.is_file() or any(directory.glob("*")):
        text = localize("{path} already exists. Specify a new or empty directory.", path=directory)
        raise MuralError("output_directory_not_empty", text)
    packed_catalog, temporary_path = directory / catalog.name, directory / UNFINISHED_NAME
    check_writable(packed_catalog if directory.exists() else directory)
    directory.mkdir(exist_ok=True)
    try:
        temporary_path.touch()
        with open_refreshed(catalog) as (_, refreshed_path):
            copy_catalog(refreshed_path, temporary_path)
        with write_transaction(temporary_path) as db:
            _copy_referenced_files(db, catalog, packed_catalog, progress)
        disable_wal(temporary_path)
        temporary_path.replace(packed_catalog)
    except BaseException:
        shutil.rmtree(directory)
        raise
    return packed_catalog


def _copy_referenced_files(
    db: sqlite3.Connection, catalog: Path, packed_catalog: Path, progress: ProgressCallback | None
) -> None:
    """Copy the files that `catalog` references, and store their new paths in `db`, its copy."""
    plan, surveys = _CopyPlan(packed_catalog.parent), read_surveys(db)
    for survey in surveys:
        with open_surveyed_mosaic(catalog, survey) as mosaic:
            plan.add_raster(mosaic.path)
    if model_path := read_model_path(db, catalog):
        check_catalog_model(catalog, model_path)
        stored_path = get_relative_path(plan.directory, plan.add_file(model_path, "models"))
        db.execute("UPDATE cave SET model = ?", (stored_path,))
    for fid, photo in db.execute("SELECT fid, photo FROM damage WHERE photo > ''").fetchall():
        if (photo_path := resolve_stored_path(catalog, photo)).is_file():
            stored_path = get_relative_path(plan.directory, plan.add_file(photo_path, "photos"))
            db.execute("UPDATE damage SET photo = ? WHERE fid = ?", (stored_path, fid))
        else:
            text = localize("Photo {path} does not exist and was not copied.", path=photo_path)
            log_note(logger, "photo_missing", text)
    plan.copy_files(progress)
    for survey in surveys:
        source = resolve_stored_path(catalog, survey.mosaic)
        target = plan.target_by_source[source]
        _update_survey_paths(db, packed_catalog, survey, target, source in plan.vrt_sources)


def _update_survey_paths(
    db: sqlite3.Connection,
    packed_catalog: Path,
    survey: Survey,
    mosaic_path: Path,
    is_rewritten: bool,
) -> None:
    """Point `survey` at its copied mosaic `mosaic_path`, and write its VRT."""
    directory = packed_catalog.parent
    survey = replace(survey, mosaic=get_relative_path(directory, mosaic_path))
    with open_mosaic(mosaic_path) as mosaic:
        if is_rewritten:
            survey = replace(survey, fingerprint=mosaic.compute_fingerprint())
        if survey.placed_mosaic:
            vrt = get_vrt_directory(packed_catalog) / Path(survey.placed_mosaic).name
            vrt.parent.mkdir(exist_ok=True)
            vrt.write_bytes(build_vrt(mosaic, survey.georeference, vrt.parent))
            survey = replace(survey, placed_mosaic=get_relative_path(directory, vrt))
    db.execute(
        "UPDATE surveys SET mosaic = :mosaic, placed_mosaic = :placed_mosaic, "
        f"fingerprint = :fingerprint WHERE {SURVEY_CONDITION}",
        survey.to_row(),
    )
