"""Reading a catalog's metadata with sqlite3, because QGIS's SQL API cannot bind parameters."""

from __future__ import annotations

import json
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import QgsGeometry, QgsProcessingException
from qgis.PyQt.QtGui import QTransform

from ..base.resources import get_language
from .portable.blobs import extract_wkb
from .portable.database import open_catalog, resolve_stored_path
from .portable.editing import read_classes
from .portable.errors import CatalogError

READ_TIMEOUT_S = 2
OPEN_TIMEOUT_S = 5
WRITE_TIMEOUT_S = 900  # must exceed the engine's longest write transaction
DENSE_FINDING_COUNT = 5000  # above this count, the map draws tiny findings as hairlines
ClassRecord = dict[str, Any]
"""A row of the `classes` or `motif_classes` table."""


@dataclass(frozen=True)
class SurveyRecord:
    """A row of the `surveys` table: one wall on one date.

    Attributes:
        display_path: The raster to draw: the mosaic, or the VRT that georeferences it.
        size_px: The mosaic's width and height.
        measured_distance_m: The distance from which the scale was set, if any.
        has_boxes: Whether any finding is a box instead of an outline.
        is_dense: Whether the survey has more than `DENSE_FINDING_COUNT` findings.
    """

    fid: int
    wall: str
    survey: str
    mosaic: Path
    display_path: Path
    size_px: tuple[int, int]
    pixel_to_crs: tuple[float, ...]
    scale_source: str
    measured_distance_m: float | None
    area_source: str
    complete: bool
    has_boxes: bool
    is_dense: bool

    @property
    def key(self) -> dict[str, str]:
        return {"wall": self.wall, "survey": self.survey}

    @property
    def is_scaled(self) -> bool:
        return self.scale_source != "none"

    @property
    def has_real_crs(self) -> bool:
        return self.scale_source == "crs"

    @property
    def is_mosaic_missing(self) -> bool:
        return not (self.mosaic.exists() and self.display_path.exists())

    @property
    def pixel_transform(self) -> QTransform:
        """`pixel_to_crs` as a Qt transform."""
        a, b, c, d, e, f = self.pixel_to_crs
        return QTransform(a, d, b, e, c, f)

    @property
    def pixel_size(self) -> float:
        """The side length of a pixel, in the units of the mosaic's CRS."""
        return abs(self.pixel_transform.determinant()) ** 0.5


@dataclass(frozen=True)
class CatalogContents:
    """A catalog's metadata, without its findings.

    Attributes:
        site_name: The site's display name, in the user's language.
        surveys: Sorted by wall, then by ascending date.
    """

    site: str
    site_name: str
    cave: str
    crs: str
    model: Path | None
    surveys: list[SurveyRecord]
    classes: list[ClassRecord]


def get_class_name(record: ClassRecord) -> str:
    """Return a class's name in the user's language, or else its other name or its key."""
    localized_name = record[f"name_{get_language()}"]
    return localized_name or record["name_en"] or record["name_zh"] or record["class"]


def get_class_names(classes: list[ClassRecord]) -> dict[str, str]:
    """Return the display name of each class, by key."""
    return {record["class"]: get_class_name(record) for record in classes}


def decode_geometry(blob: bytes | None) -> QgsGeometry:
    """Return the geometry of a GeoPackage blob, or a null geometry for None."""
    geometry = QgsGeometry()
    if blob:
        geometry.fromWkb(extract_wkb(blob))
    return geometry


def _get_measured_distance_m(row: sqlite3.Row) -> float | None:
    measurement = dict(row).get("scale_measurement")  # format 1 lacks the column
    return json.loads(measurement)["distance_m"] if measurement else None


def _read_surveys(db: sqlite3.Connection, path: Path) -> list[SurveyRecord]:
    rows = db.execute(
        "SELECT *, (SELECT max(boxes) FROM totals WHERE survey_fid = surveys.fid) AS box_count, "
        "(SELECT max(count) FROM totals WHERE survey_fid = surveys.fid) AS finding_count "
        "FROM surveys ORDER BY wall, survey"
    )
    return [
        SurveyRecord(
            fid=row["fid"],
            wall=row["wall"],
            survey=row["survey"],
            mosaic=resolve_stored_path(path, row["mosaic"]),
            display_path=resolve_stored_path(path, row["placed_mosaic"] or row["mosaic"]),
            size_px=(row["width_px"], row["height_px"]),
            pixel_to_crs=tuple(json.loads(row["pixel_to_crs"])),
            scale_source=row["scale_source"],
            measured_distance_m=_get_measured_distance_m(row),
            area_source=row["area_source"],
            complete=bool(row["complete"]),
            has_boxes=bool(row["box_count"]),
            is_dense=(row["finding_count"] or 0) > DENSE_FINDING_COUNT,
        )
        for row in rows
    ]


def read_contents(db: sqlite3.Connection, path: Path) -> CatalogContents:
    """Read the metadata through `db`. Stored paths are resolved against the catalog's `path`."""
    cave = db.execute("SELECT * FROM cave").fetchall()[0]
    site = cave["site"] or ""
    chinese_name = dict(db.execute("SELECT site, name_zh FROM sites").fetchall()).get(site)
    return CatalogContents(
        site=site,
        site_name=chinese_name if chinese_name and get_language() == "zh" else site,
        cave=cave["cave"],
        crs=cave["crs"],
        model=resolve_stored_path(path, cave["model"]) if cave["model"] else None,
        surveys=_read_surveys(db, path),
        classes=read_classes(db),
    )


def load_contents(path: Path) -> CatalogContents:
    """Open the catalog at `path` and read its metadata.

    Raises:
        QgsProcessingException: The file is missing, unreadable or not a supported catalog.
    """
    try:
        with open_catalog(path, OPEN_TIMEOUT_S) as db:
            return read_contents(db, path)
    except CatalogError as error:
        raise QgsProcessingException(error.render(get_language())) from error
