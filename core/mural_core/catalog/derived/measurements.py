"""The derived values of each finding: area, box, and a crack's centreline, length and width."""

import sqlite3
from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from mural_core.catalog.geopackage import append_features, encode_blobs, read_srs_id
from mural_core.catalog.schema.tables import (
    MEASUREMENT_COLUMNS,
    SURVEY_CONDITION,
    build_model_class_sql,
)
from mural_core.catalog.surveys import Survey, read_outlines
from mural_core.geometry.centrelines import extract_centrelines

HAS_LENGTH_SQL = f"({build_model_class_sql('damage.class')} IS 'crack' AND shape IS NOT 'box')"
BOX_COLUMNS = ("uid", "wall", "survey", "status", "class", "confidence")
LINE_COLUMNS = ("uid", "wall", "survey", "status", "length_m")
FINDINGS_PER_BATCH = 5000

ColumnValues = dict[str, Sequence]
"""The values of several findings, by column name. SQLite stores NaN as NULL."""


def iter_batch_conditions(db: sqlite3.Connection, survey: Survey, condition: str) -> Iterator[str]:
    """Split `condition` into conditions that each match up to `FINDINGS_PER_BATCH` findings."""
    query = f"SELECT fid FROM damage WHERE {SURVEY_CONDITION} AND {condition} ORDER BY fid"
    fids = np.fromiter((fid for (fid,) in db.execute(query, survey.key)), int)
    for start in range(0, len(fids), FINDINGS_PER_BATCH):
        first_fid, last_fid = fids[start : start + FINDINGS_PER_BATCH][[0, -1]]
        yield f"fid BETWEEN {first_fid} AND {last_fid} AND {condition}"


def update_measurements(db: sqlite3.Connection, survey: Survey) -> None:
    """Measure the findings of `survey` whose measurements are NULL: the drawn and edited ones."""
    select_list = (
        f"fid, {', '.join(BOX_COLUMNS)}, {HAS_LENGTH_SQL} AS has_length, "
        "EXISTS (SELECT 1 FROM damage_boxes WHERE uid = damage.uid) AS has_box"
    )
    for condition in iter_batch_conditions(db, survey, "area_px IS NULL"):
        rows, outlines = read_outlines(db, survey, select_list, condition)
        db.executemany("DELETE FROM crack_lines WHERE uid = ?", ((row["uid"],) for row in rows))
        has_length = np.array([row["has_length"] for row in rows], bool)
        columns = measure_outlines(survey, read_srs_id(db), outlines, has_length)
        columns |= {name: [row[name] for row in rows] for name in ("fid", *BOX_COLUMNS)}
        db.executemany(
            f"UPDATE damage SET ({', '.join(MEASUREMENT_COLUMNS)}) = (?, ?, ?, ?, ?) WHERE fid = ?",
            zip(*(columns[name] for name in (*MEASUREMENT_COLUMNS, "fid")), strict=True),
        )
        # Keep a box that no trigger has deleted: it may be the model's prediction.
        columns["box"] = [
            None if row["has_box"] else box for row, box in zip(rows, columns["box"], strict=True)
        ]
        db.executemany(
            "UPDATE damage_boxes SET status = ?, confidence = ? WHERE uid = ?",
            ((row["status"], row["confidence"], row["uid"]) for row in rows if row["has_box"]),
        )
        store_derived_geometries(db, columns)


def measure_outlines(
    survey: Survey,
    srs_id: int,
    outlines: np.ndarray,
    has_length: np.ndarray,
    boxes: np.ndarray | None = None,
) -> ColumnValues:
    """Return the `MEASUREMENT_COLUMNS` of `outlines`, and their `box` and `line` blobs.

    Args:
        survey: The survey whose pixel coordinates `outlines` and `boxes` use.
        srs_id: The `srs_id` of the blobs.
        outlines: The outlines to measure.
        has_length: A mask of the outlines that get a centreline: the cracks.
        boxes: The model's boxes. A missing one defaults to the outline's envelope.
    """
    georeference = survey.georeference
    area_px, area_m2 = shapely.area(outlines), georeference.compute_area_m2(outlines)
    has_length = has_length & (area_px > 0)
    lines = np.full(len(outlines), None, object)
    lines[has_length] = extract_centrelines(outlines[has_length])
    length_m = np.full(len(outlines), np.nan)
    length_m[has_length] = georeference.compute_length_m(lines[has_length])
    boxes = np.full(len(outlines), None, object) if boxes is None else boxes.copy()
    needs_envelope = shapely.is_missing(boxes) & (area_px > 0)
    boxes[needs_envelope] = shapely.envelope(outlines[needs_envelope])
    return {
        "area_px": area_px.tolist(),
        "area_m2": area_m2.tolist(),
        "length_px": shapely.length(lines).tolist(),
        "length_m": length_m.tolist(),
        "width_mm": (area_m2 / length_m * 1000).tolist(),
        "box": encode_blobs(georeference.transform_to_catalog(boxes), srs_id),
        "line": encode_blobs(georeference.transform_to_catalog(lines), srs_id),
    }


def store_derived_geometries(db: sqlite3.Connection, columns: ColumnValues) -> None:
    """Insert boxes and centrelines. `columns` holds `BOX_COLUMNS` and the measurement results."""
    for layer, geometry_key, names in (
        ("damage_boxes", "box", BOX_COLUMNS),
        ("crack_lines", "line", LINE_COLUMNS),
    ):
        values = {"geom": columns[geometry_key]} | {name: columns[name] for name in names}
        append_features(db, layer, values)
