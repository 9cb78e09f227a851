"""Storing a survey's mosaic and georeference, and writing the VRT that displays them."""

import logging
import re
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import shapely

from mural_core.base.errors import log_note
from mural_core.base.parsing import normalize_site_name
from mural_core.base.paths import write_atomically
from mural_core.catalog.connection import create_catalog, has_no_walls, write_transaction
from mural_core.catalog.derived.recomputation import refresh_survey
from mural_core.catalog.geopackage import decode_geometries, encode_geometries, set_crs
from mural_core.catalog.portable.database import is_uninitialized
from mural_core.catalog.schema.tables import (
    DERIVED_LAYERS,
    SURVEY_CONDITION,
    SURVEY_LAYERS,
    SURVEY_TABLES,
    SYNC_WALLS_STATEMENTS,
)
from mural_core.catalog.schema.user_columns import build_reviewed_condition
from mural_core.catalog.survey_assignment import SurveyRequest, assign_survey
from mural_core.catalog.surveys import Survey, get_vrt_directory, read_footprint_px, read_surveys
from mural_core.raster.georeferencing import WALL_FRAME, Georeference
from mural_core.raster.mosaic import Mosaic
from mural_core.raster.vrt import build_vrt, needs_vrt

logger = logging.getLogger(__name__)
MAX_FILE_STEM_LENGTH = 60


@contextmanager
def write_survey(
    catalog: Path,
    mosaic: Mosaic,
    request: SurveyRequest,
    footprint_px: shapely.Geometry,
    georeference: Georeference | None = None,
) -> Iterator[tuple[sqlite3.Connection, Survey]]:
    """Store the survey of `mosaic`, yield it for further writes, and update its totals.

    All of this is one transaction. The catalog is created if it does not exist, and the VRT is
    renamed to its final path after the commit. `georeference` overrides every other scale. If it is
    in the wall frame and the catalog is not, the catalog moves to the wall frame, and its other
    surveys lose their scale.

    Raises:
        MuralError: `assign_survey` rejects the mosaic, or the catalog cannot be written.
    """
    vrt_directory = get_vrt_directory(catalog)
    with ExitStack() as after_commit, write_transaction(catalog) as db:
        if georeference and not georeference.has_real_crs:
            _move_to_wall_frame(db)
        assignment = assign_survey(db, catalog, mosaic, request, georeference)
        survey = assignment.survey
        _initialize_cave(db, catalog, request, survey.georeference.catalog_crs)
        if needs_vrt(mosaic, survey.georeference):
            vrt_path = vrt_directory / _build_vrt_name(survey)
            survey = replace(survey, placed_mosaic=f"{vrt_directory.name}/{vrt_path.name}")
        _store_survey(db, survey, assignment.previous, footprint_px)
        if assignment.invalidates_proposals:
            _supersede_proposals(db, survey)
        yield db, survey
        refresh_survey(db, survey)
        if survey.placed_mosaic:
            content = build_vrt(mosaic, survey.georeference, vrt_directory)
            vrt_directory.mkdir(exist_ok=True)
            after_commit.enter_context(write_atomically(vrt_path)).write_bytes(content)
    old_vrt = assignment.previous and assignment.previous.placed_mosaic
    # A VRT in another directory belongs to the catalog from which this one was copied.
    if old_vrt and old_vrt != survey.placed_mosaic and old_vrt.startswith(f"{vrt_directory.name}/"):
        (vrt_directory / Path(old_vrt).name).unlink(missing_ok=True)
    for note in assignment.notes:
        log_note(logger, note.code, note.text, note.option_hint)


def sanitize_file_stem(name: str) -> str:
    """Return `name` shortened, with an underscore for characters that file systems may reject."""
    return re.sub(r"[^\w-]+", "_", name)[:MAX_FILE_STEM_LENGTH]


def _initialize_cave(
    db: sqlite3.Connection, catalog: Path, request: SurveyRequest, crs_wkt: str
) -> None:
    """Create the schema, and set the CRS and the site, where the catalog lacks them."""
    if is_uninitialized(db):
        create_catalog(db, request.cave or catalog.stem, crs_wkt)
    elif has_no_walls(db):
        set_crs(db, crs_wkt)
        db.execute("UPDATE cave SET crs = ?", (crs_wkt,))
    if request.site:
        site = normalize_site_name(request.site)
        db.execute("UPDATE cave SET site = ? WHERE coalesce(site, '') = ''", (site,))


def _move_to_wall_frame(db: sqlite3.Connection) -> None:
    """Reinterpret the coordinates of every survey that has a real CRS as unscaled ones."""
    if not (surveys := [stored for stored in read_surveys(db) if stored.georeference.has_real_crs]):
        return
    set_crs(db, WALL_FRAME, SURVEY_LAYERS)
    db.execute("UPDATE cave SET crs = ?", (WALL_FRAME,))
    for survey in surveys:
        unscaled = Georeference(survey.georeference.pixel_to_crs, WALL_FRAME, WALL_FRAME, "none")
        footprint_px = read_footprint_px(db, survey)
        _store_survey(db, replace(survey, georeference=unscaled), survey, footprint_px)


def _supersede_proposals(db: sqlite3.Connection, survey: Survey) -> None:
    """Withdraw what models found in the survey's former image. It then needs a new run."""
    is_proposed = f"{SURVEY_CONDITION} AND status = 'proposed'"
    for layer, condition in (("damage", f"NOT {build_reviewed_condition(db)}"), ("motifs", "1")):
        db.execute(
            f"UPDATE {layer} SET status = 'superseded' WHERE {is_proposed} AND {condition}",
            survey.key,
        )
    for layer in DERIVED_LAYERS:
        db.execute(
            f"UPDATE {layer} SET status = (SELECT status FROM damage WHERE uid = {layer}.uid) "
            f"WHERE {is_proposed}",
            survey.key,
        )
    db.execute(f"UPDATE surveys SET complete = 0 WHERE {SURVEY_CONDITION}", survey.key)


def _build_vrt_name(survey: Survey) -> str:
    """Return a file name that changes whenever the VRT's content does.

    When QGIS closes a VRT it writes statistics back into it, together with the geotransform that
    it loaded, which would overwrite a newer VRT of the same name.
    """
    content = str(
        (survey.wall, survey.mosaic, survey.fingerprint, survey.georeference.pixel_to_crs[:6])
    )
    checksum = zlib.crc32(content.encode())
    return f"{sanitize_file_stem(survey.wall)}_{survey.survey}_{checksum:08x}.vrt"


def _store_survey(
    db: sqlite3.Connection, survey: Survey, previous: Survey | None, footprint_px: shapely.Geometry
) -> None:
    values = survey.to_row() | {"footprint_px": footprint_px.wkb}
    if previous and previous.georeference != survey.georeference:
        _transform_layers(db, previous, survey.georeference)
        values["scale_measurement"] = None
    if previous and previous.key != survey.key:
        for table in SURVEY_TABLES:
            db.execute(
                f"UPDATE {table} SET wall = ?, survey = ? WHERE wall = ? AND survey = ?",
                (survey.wall, survey.survey, previous.wall, previous.survey),
            )
    db.execute(
        f"INSERT INTO surveys ({', '.join(values)}) VALUES (:{', :'.join(values)}) "
        "ON CONFLICT (wall, survey) DO UPDATE SET revision = revision + 1, "
        + ", ".join(f"{name} = excluded.{name}" for name in values),
        values,
    )
    for statement in SYNC_WALLS_STATEMENTS:
        db.execute(statement)


def _transform_layers(db: sqlite3.Connection, survey: Survey, georeference: Georeference) -> None:
    """Transform every geometry of `survey` to `georeference`, and mark its measurements stale."""
    # A mark without a survey date belongs to the latest survey of its wall.
    condition = (
        "wall = :wall AND coalesce(nullif(survey, ''), "
        "(SELECT max(survey) FROM surveys WHERE wall = :wall)) = :survey"
    )
    for layer in SURVEY_LAYERS:
        rows = db.execute(f"SELECT fid, geom FROM {layer} WHERE {condition}", survey.key).fetchall()
        geometries = decode_geometries([row["geom"] for row in rows])
        geometries_px = survey.georeference.transform_to_pixels(geometries)
        blobs = encode_geometries(db, georeference.transform_to_catalog(geometries_px))
        db.executemany(
            f"UPDATE {layer} SET geom = ? WHERE fid = ?",
            zip(blobs, (row["fid"] for row in rows), strict=True),
        )
    db.execute(f"UPDATE damage SET area_px = NULL WHERE {SURVEY_CONDITION}", survey.key)
