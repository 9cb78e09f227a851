"""Converting the names and geometries that other programs write to the forms the engine reads."""

import re
import sqlite3
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.parsing import parse_date
from mural_core.catalog import geopackage
from mural_core.catalog.portable.names import normalize_name

if TYPE_CHECKING:
    import numpy as np

    from mural_core.catalog.surveys import Survey

# The table that defines the `class` values of each layer that users edit.
_VOCABULARIES = {"damage": "classes", "marks": "classes", "motifs": "motif_classes"}
_MULTIPOLYGON_WKB_PREFIX = b"\x01\x06\x00\x00\x00"  # little-endian, type 6, two dimensions
_WKB_OFFSET = 40  # after the header and an XY envelope
DEFAULT_WIDTH_PX = 1
# A round trip through another CRS or a text format moves each vertex by less than this.
TOLERANCE_PX = 0.05


def normalize_names(db: sqlite3.Connection) -> set[int]:
    """Replace other spellings of classes, walls and dates. Return the changed `damage` fids."""
    changed_fids: set[int] = set()
    for layer, vocabulary in _VOCABULARIES.items():
        for column, stored_values in (
            ("class", _resolve_classes(db, layer, vocabulary)),
            ("wall", _resolve_walls(db, layer)),
            ("survey", _resolve_dates(db, layer)),
        ):
            for value, stored_value in stored_values.items():
                if stored_value in (None, value):
                    continue
                if layer == "damage":
                    query = f"SELECT fid FROM damage WHERE {column} = ?"
                    changed_fids.update(fid for (fid,) in db.execute(query, (value,)))
                db.execute(
                    f"UPDATE {layer} SET {column} = ? WHERE {column} = ?", (stored_value, value)
                )
    # The triggers cannot fill in the survey of a row whose wall they do not recognize.
    undated = "coalesce(survey, '') = '' AND wall IN (SELECT wall FROM surveys)"
    changed_fids.update(fid for (fid,) in db.execute(f"SELECT fid FROM damage WHERE {undated}"))
    for layer in ("damage", "motifs"):
        db.execute(
            f"UPDATE {layer} SET survey = (SELECT max(survey) FROM surveys "
            f"WHERE wall = {layer}.wall) WHERE {undated}"
        )
    return changed_fids


def _read_distinct_texts(db: sqlite3.Connection, table: str, column: str) -> list[str]:
    rows = db.execute(f"SELECT DISTINCT {column} FROM {table}")
    return [value for (value,) in rows if isinstance(value, str)]


def _normalize_class_name(name: str) -> str:
    return normalize_name(re.sub("[_-]", " ", name))


def _resolve_classes(db: sqlite3.Connection, layer: str, vocabulary: str) -> dict[str, str | None]:
    """Map each class of `layer` that is not a key to the key that it spells or names."""
    rows = db.execute(f"SELECT class, name_en, name_zh FROM {vocabulary}").fetchall()
    keys = {
        _normalize_class_name(row[column]): row["class"]
        for column in ("name_zh", "name_en", "class")  # in ascending order of precedence
        for row in rows
        if row[column]
    }
    if layer == "marks":
        keys["intact"] = "intact"
    values = set(_read_distinct_texts(db, layer, "class")) - {row["class"] for row in rows}
    return {value: keys.get(_normalize_class_name(value)) for value in values}


def _resolve_walls(db: sqlite3.Connection, layer: str) -> dict[str, str | None]:
    walls = _read_distinct_texts(db, "surveys", "wall")
    walls_by_key = {normalize_name(wall): wall for wall in walls}
    values = set(_read_distinct_texts(db, layer, "wall")) - set(walls)
    return {value: walls_by_key.get(normalize_name(value)) for value in values}


def _resolve_dates(db: sqlite3.Connection, layer: str) -> dict[str, str | None]:
    def parse_timestamp(text: str) -> str | None:
        try:
            return parse_date(re.split(r"[T ]\d\d?:", text)[0])
        except MuralError:
            return None  # reports list the finding as one without a survey

    dates = set(_read_distinct_texts(db, "surveys", "survey"))
    values = set(_read_distinct_texts(db, layer, "survey")) - dates
    return {value: parse_timestamp(value) for value in values}


def normalize_geometries(db: sqlite3.Connection, catalog: Path) -> set[int]:
    """Store each finding as a two-dimensional MultiPolygon. Return the changed `damage` fids.

    Curves are linearized. A line or a point becomes an outline `DEFAULT_WIDTH_PX` wide.

    Raises:
        MuralError: A `geom` value is not a GeoPackage geometry.
    """
    srs_id = geopackage.read_srs_id(db)
    rows = db.execute(
        "SELECT fid, wall, survey, geom FROM damage WHERE geom NOTNULL "
        f"AND (substr(geom, 1, ?) != ? OR substr(geom, {_WKB_OFFSET + 1}, 5) != ?) "
        "AND (wall, survey) IN (SELECT wall, survey FROM surveys)",
        (geopackage.HEADER_BYTES, geopackage.build_header(srs_id), _MULTIPOLYGON_WKB_PREFIX),
    ).fetchall()
    for survey, survey_rows in _group_by_survey(db, rows):
        geometries_px = survey.georeference.transform_to_pixels(_decode_rows(catalog, survey_rows))
        outlines = survey.georeference.transform_to_catalog(_convert_to_outlines(geometries_px))
        fids = [row["fid"] for row in survey_rows]
        db.executemany(
            "UPDATE damage SET geom = ? WHERE fid = ?",
            zip(geopackage.encode_blobs(outlines, srs_id), fids, strict=True),
        )
    return {row["fid"] for row in rows}


def _decode_rows(catalog: Path, rows: list[sqlite3.Row]) -> "np.ndarray":
    geometries = geopackage.decode_geometries([row["geom"] for row in rows], on_invalid="fix")
    for row, geometry in zip(rows, geometries, strict=True):
        if geometry is None:
            raise MuralError(
                "finding_geometry_invalid",
                localize(
                    "The geometry of damage fid {fid} in {catalog} cannot be read. Redraw or "
                    "delete that finding.",
                    fid=row["fid"],
                    catalog=catalog,
                ),
            )
    return geometries


def _convert_to_outlines(geometries_px: "np.ndarray") -> "np.ndarray":
    import shapely

    from mural_core.geometry.operations import repair_polygons

    def convert_geometry(geometry: shapely.Geometry) -> shapely.Geometry:
        if geometry.geom_type == "GeometryCollection":
            return shapely.union_all(_convert_to_outlines(shapely.get_parts(geometry)))
        if (dimension := shapely.get_dimensions(geometry)) == 2:
            return geometry
        return geometry.buffer(DEFAULT_WIDTH_PX / 2, cap_style="flat" if dimension else "square")

    outlines = geometries_px.copy()
    outlines[:] = [convert_geometry(geometry) for geometry in geometries_px]
    return repair_polygons(outlines)


def revert_equivalent_edits(db: sqlite3.Connection) -> set[int]:
    """Undo the review that a trigger inferred from a mere change of encoding. Return the fids.

    The triggers compare bytes, and a round trip through a text format rounds each coordinate.
    """
    rows = db.execute(
        "SELECT damage.fid, wall, survey, damage.geom, "
        "former.geom AS former_geom, written_status, written_source FROM ruled_ground former "
        "JOIN damage USING (uid, wall, survey, class) WHERE written_status NOTNULL "
        "AND former.fid = (SELECT max(fid) FROM ruled_ground WHERE uid = former.uid)"
    ).fetchall()
    db.execute("UPDATE ruled_ground SET written_status = NULL WHERE written_status NOTNULL")
    equivalent_rows = [dict(row) for row in _select_equivalent_rows(db, rows)]
    db.executemany(
        "UPDATE damage SET geom = :former_geom, status = :written_status, "
        "source = :written_source, reviewed_at = CASE WHEN :written_source IS NOT 'model' "
        "OR :written_status IN ('accepted', 'rejected') THEN reviewed_at END WHERE fid = :fid",
        equivalent_rows,
    )
    # This also covers an upsert that archived a row and then updated only its other columns.
    for layer, archive in (("damage", "ruled_ground"), ("motifs", "ruled_motifs")):
        db.execute(
            f"DELETE FROM {archive} WHERE fid IN (SELECT former.fid FROM {archive} former "
            f"CROSS JOIN {layer} USING (uid, wall, survey, class, geom))"
        )
    return {row["fid"] for row in equivalent_rows}


def _select_equivalent_rows(
    db: sqlite3.Connection, rows: list[sqlite3.Row]
) -> Iterator[sqlite3.Row]:
    for survey, survey_rows in _group_by_survey(db, rows):
        import shapely

        outlines, former_outlines = (
            survey.georeference.transform_to_pixels(
                geopackage.decode_geometries([row[name] for row in survey_rows])
            )
            for name in ("geom", "former_geom")
        )
        is_equal = shapely.equals_exact(
            shapely.normalize(outlines), shapely.normalize(former_outlines), TOLERANCE_PX
        )
        yield from compress(survey_rows, is_equal)


def _group_by_survey(
    db: sqlite3.Connection, rows: list[sqlite3.Row]
) -> Iterator[tuple["Survey", list[sqlite3.Row]]]:
    """Yield each survey that has any of `rows`. Without rows, no geometry library is imported."""
    if not rows:
        return
    from mural_core.catalog.surveys import read_surveys

    for survey in read_surveys(db):
        key = survey.wall, survey.survey
        if survey_rows := [row for row in rows if (row["wall"], row["survey"]) == key]:
            yield survey, survey_rows
