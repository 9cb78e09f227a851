"""Reading and selecting surveys. A survey is one wall on one date, with one mosaic."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine

from mural_core.base.errors import MuralError
from mural_core.base.i18n import LocalizedText, localize
from mural_core.base.parsing import parse_date
from mural_core.base.thread_pool import map_parallel
from mural_core.catalog.geopackage import decode_geometries, encode_geometries
from mural_core.catalog.portable.database import SURVEY_CONDITION, resolve_stored_path
from mural_core.catalog.portable.names import normalize_name
from mural_core.geometry.operations import (
    convert_to_multipolygons,
    has_integer_vertices,
    repair_polygons,
    split_into_chunks,
)
from mural_core.raster.georeferencing import Georeference
from mural_core.raster.identity.signature import PixelSignature, is_same_image
from mural_core.raster.mosaic import Mosaic, open_mosaic

DECODE_CHUNK_BYTES = 2**19


@dataclass(frozen=True)
class Survey:
    """A row of the `surveys` table.

    Attributes:
        survey: The ISO date.
        mosaic: The mosaic's path, relative to the catalog's directory.
        placed_mosaic: The relative path of the VRT that georeferences the mosaic, if it needs one.
        fingerprint: The result of `Mosaic.compute_fingerprint` when the mosaic was added.
        signature: The mosaic's pixel signature. Catalog format 1 did not store one.
    """

    wall: str
    survey: str
    mosaic: str
    placed_mosaic: str | None
    fingerprint: str
    width_px: int
    height_px: int
    georeference: Georeference
    signature: PixelSignature | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return str(self.label)

    @property
    def label(self) -> LocalizedText:
        """The survey's name in messages."""
        return localize("wall '{wall}' on {date}", wall=self.wall, date=self.survey)

    @property
    def key(self) -> dict[str, str]:
        """The parameters of `SURVEY_CONDITION`."""
        return {"wall": self.wall, "survey": self.survey}

    @property
    def size_px(self) -> tuple[int, int]:
        return self.width_px, self.height_px

    def has_image(self, mosaic: Mosaic, fingerprint: str) -> bool:
        """Return whether `mosaic`, whose fingerprint is `fingerprint`, has the surveyed pixels."""
        return (mosaic.width, mosaic.height) == self.size_px and is_same_image(
            mosaic, fingerprint, self.fingerprint or "", self.signature
        )

    @classmethod
    def from_row(cls, row: sqlite3.Row, catalog_crs: str) -> "Survey":
        pixel_to_crs = Affine(*json.loads(row["pixel_to_crs"]))
        signature = row["pixel_signature"]
        return cls(
            wall=row["wall"],
            survey=row["survey"],
            mosaic=row["mosaic"],
            placed_mosaic=row["placed_mosaic"],
            fingerprint=row["fingerprint"],
            width_px=row["width_px"],
            height_px=row["height_px"],
            georeference=Georeference(pixel_to_crs, row["crs"], catalog_crs, row["scale_source"]),
            signature=PixelSignature.from_text(signature) if signature else None,
        )

    def to_row(self) -> dict[str, Any]:
        """Return the values of the columns that `from_row` reads."""
        return {
            "wall": self.wall,
            "survey": self.survey,
            "mosaic": self.mosaic,
            "placed_mosaic": self.placed_mosaic,
            "fingerprint": self.fingerprint,
            "width_px": self.width_px,
            "height_px": self.height_px,
            "pixel_to_crs": json.dumps(self.georeference.pixel_to_crs[:6]),
            "crs": self.georeference.crs,
            "scale_source": self.georeference.scale_source,
            "pixel_signature": self.signature and self.signature.to_text(),
        }


def get_vrt_directory(catalog: Path) -> Path:
    return catalog.resolve().with_suffix(".mosaics")


def read_model_path(db: sqlite3.Connection, catalog: Path) -> Path | None:
    """Return the path of the catalog's default model, or None if it uses the bundled one."""
    (stored_path,) = db.execute("SELECT model FROM cave").fetchone()
    return resolve_stored_path(catalog, stored_path) if stored_path else None


@contextmanager
def open_surveyed_mosaic(catalog: Path, survey: Survey) -> Iterator[Mosaic]:
    """Open the mosaic of `survey`. Every use of a survey's pixels must pass this check.

    Raises:
        MuralError: The file is missing or unreadable, or no longer holds the surveyed image.
    """
    path = resolve_stored_path(catalog, survey.mosaic)
    if not path.exists():
        raise MuralError(
            "surveyed_mosaic_missing",
            localize("Mosaic {path} of {survey} does not exist.", path=path, survey=survey.label),
            option_hint=localize("Locate it with mural relink."),
        )
    with open_mosaic(path) as mosaic:
        if not survey.has_image(mosaic, mosaic.compute_fingerprint()):
            raise build_mosaic_changed_error(path, survey)
        yield mosaic


def build_mosaic_changed_error(path: Path, survey: Survey) -> MuralError:
    """Return the error for a file at `path` for which `survey.has_image` is false."""
    return MuralError(
        "mosaic_changed",
        localize(
            "Mosaic {path} has changed since the survey of {survey}. Restore the original file, "
            "or add the new one as another survey or as a replacement.",
            path=path,
            survey=survey.label,
        ),
        option_hint=localize(
            "Use mural relink for the original, or mural add with --wall and --survey (and "
            "--replace for the same date)."
        ),
    )


def read_surveys(db: sqlite3.Connection) -> list[Survey]:
    """Return all surveys, ordered by wall and then by date."""
    (catalog_crs,) = db.execute("SELECT crs FROM cave").fetchone()
    rows = db.execute(
        "SELECT wall, survey, mosaic, placed_mosaic, fingerprint, width_px, height_px, "
        "pixel_to_crs, crs, scale_source, pixel_signature FROM surveys ORDER BY wall, survey"
    )
    return [Survey.from_row(row, catalog_crs) for row in rows]


def read_complete_keys(db: sqlite3.Connection) -> set[tuple[str, str]]:
    """Return the (wall, date) of each complete survey."""
    return set(map(tuple, db.execute("SELECT wall, survey FROM surveys WHERE complete")))


def _filter_surveys(db: sqlite3.Connection, wall: str | None, date: str | None) -> list[Survey]:
    """Return the surveys of `wall` on `date`, at least one. None matches any value."""
    if not (surveys := read_surveys(db)):
        raise MuralError(
            "no_walls",
            localize("The cave has no walls yet."),
            option_hint=localize("Add one with mural add."),
        )
    matches = surveys
    if wall:
        matches = [
            survey for survey in matches if normalize_name(survey.wall) == normalize_name(wall)
        ]
    if date:
        matches = [survey for survey in matches if survey.survey == parse_date(date)]
    if not matches:
        raise MuralError(
            "survey_not_found",
            localize(
                "No survey matches wall '{wall}' and date '{date}'. The catalog has: {surveys}.",
                wall=wall or "*",
                date=date or "*",
                surveys=", ".join(f"{survey.wall} ({survey.survey})" for survey in surveys),
            ),
        )
    return matches


def _keep_last_per_wall(surveys: list[Survey]) -> list[Survey]:
    return list({survey.wall: survey for survey in surveys}.values())


def select_newest_surveys(
    db: sqlite3.Connection, wall: str | None, date: str | None
) -> list[Survey]:
    """Return each wall's newest survey that matches `wall` and `date`, complete or not.

    Raises:
        MuralError: No survey matches.
    """
    return _keep_last_per_wall(_filter_surveys(db, wall, date))


def select_single_survey(db: sqlite3.Connection, wall: str | None, date: str | None) -> Survey:
    """Return the result of `select_newest_surveys`, which must cover exactly one wall."""
    surveys = select_newest_surveys(db, wall, date)
    if len(surveys) > 1:
        raise MuralError(
            "wall_required",
            localize(
                "The cave has several walls, each with its own coordinates. "
                "Select one of: {walls}.",
                walls=", ".join(survey.wall for survey in surveys),
            ),
            option_hint=localize("Set --wall."),
        )
    return surveys[0]


def select_reported_surveys(
    db: sqlite3.Connection, wall: str | None, date: str | None
) -> list[Survey]:
    """Return each wall's newest survey that matches `wall` and `date`, preferring complete ones.

    Raises:
        MuralError: No survey matches.
    """
    matches = _filter_surveys(db, wall, date)
    complete_keys = read_complete_keys(db)
    matches.sort(key=lambda survey: (survey.wall, (survey.wall, survey.survey) in complete_keys))
    return _keep_last_per_wall(matches)


def read_outlines(
    db: sqlite3.Connection, survey: Survey, columns: str, condition: str, layer: str = "damage"
) -> tuple[list[sqlite3.Row], np.ndarray]:
    """Return a survey's rows in fid order, and their outlines as valid MultiPolygons in pixels.

    Args:
        db: A catalog connection.
        survey: The survey to read.
        columns: The SQL select list. `uid` and `geom` are always added.
        condition: An SQL condition on the rows.
        layer: The table to read.
    """
    is_unedited = "reviewed_at IS NULL" if layer == "damage" else "0"
    rows = db.execute(
        f"SELECT {columns}, uid, geom, {is_unedited} AS is_unedited FROM {layer} "
        f"WHERE {SURVEY_CONDITION} AND {condition} ORDER BY fid",
        survey.key,
    ).fetchall()
    blob_sizes = np.array([len(row["geom"] or b"") for row in rows], int)
    row_chunks = (rows[chunk] for chunk in split_into_chunks(blob_sizes, DECODE_CHUNK_BYTES))
    outline_chunks = map_parallel(partial(_decode_outlines_px, survey), row_chunks)
    return rows, np.concatenate(list(outline_chunks))


def _decode_outlines_px(survey: Survey, rows: list[sqlite3.Row]) -> np.ndarray:
    geometries = decode_geometries([row["geom"] for row in rows])
    outlines = survey.georeference.transform_to_pixels(geometries)
    # The engine writes valid outlines, and integer vertices survive the round trip exactly.
    is_unedited = np.array([row["is_unedited"] for row in rows], bool)
    may_be_invalid = ~(is_unedited & has_integer_vertices(outlines))
    outlines[may_be_invalid] = repair_polygons(outlines[may_be_invalid])
    return outlines


def read_footprint_px(db: sqlite3.Connection, survey: Survey) -> shapely.Geometry:
    """Return the outline of the mosaic's valid pixels."""
    query = f"SELECT footprint_px FROM surveys WHERE {SURVEY_CONDITION}"
    return shapely.from_wkb(db.execute(query, survey.key).fetchone()[0])


def store_footprint(db: sqlite3.Connection, survey: Survey) -> None:
    """Set the survey's geometry to its footprint, unless a user has drawn the surveyed area."""
    footprint_px = convert_to_multipolygons(np.array([read_footprint_px(db, survey)]))
    (blob,) = encode_geometries(db, survey.georeference.transform_to_catalog(footprint_px))
    db.execute(
        f"UPDATE surveys SET geom = :geom WHERE {SURVEY_CONDITION} AND area_source IS NOT 'manual'",
        survey.key | {"geom": blob},
    )


def read_surveyed_area_px(db: sqlite3.Connection, survey: Survey) -> shapely.Geometry:
    """Return the footprint, intersected with the surveyed area if a user has drawn one."""
    row = db.execute(f"SELECT * FROM surveys WHERE {SURVEY_CONDITION}", survey.key).fetchone()
    footprint_px = shapely.from_wkb(row["footprint_px"])
    if row["area_source"] != "manual":
        return footprint_px
    drawn_px = survey.georeference.transform_to_pixels(decode_geometries([row["geom"]]))
    return footprint_px & repair_polygons(drawn_px)[0]
