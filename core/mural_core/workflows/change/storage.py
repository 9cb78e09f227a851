"""Writing a comparison and its totals to the catalog, and reading it back."""

import json
import sqlite3
from collections.abc import Iterator

import numpy as np
import shapely

from mural_core.base.table_format import Row
from mural_core.catalog.derived.union_area import UnionArea
from mural_core.catalog.derived.wall_totals import read_vocabulary
from mural_core.catalog.geopackage import encode_geometries, update_extent
from mural_core.catalog.schema.change_tables import CHANGE_LAYERS, COMPARISON_CHILD_TABLES
from mural_core.catalog.schema.tables import SURVEY_CONDITION
from mural_core.catalog.surveys import Survey
from mural_core.geometry.operations import convert_to_multipolygons
from mural_core.workflows.change.results import (
    CHANGE_COLUMNS,
    CHANGE_LABELS,
    DetectedChanges,
    StoredComparison,
)


def read_comparisons(db: sqlite3.Connection, later: Survey) -> list[StoredComparison]:
    """Return the comparisons whose later survey is `later`, by date of the earlier survey."""
    comparison_rows = db.execute(
        "SELECT comparisons.*, "
        "(SELECT survey FROM surveys WHERE fid = earlier_fid) AS earlier_date "
        f"FROM comparisons WHERE {SURVEY_CONDITION} ORDER BY earlier_date",
        later.key,
    ).fetchall()
    comparisons, classes = [], read_vocabulary(db)
    for row in comparison_rows:
        attributes = dict(row)
        attributes["earlier"] = attributes.pop("earlier_date")
        region_blob = attributes.pop("geom")
        total_rows, change_rows = (
            db.execute(
                f"SELECT * FROM {table} WHERE comparison = ? ORDER BY fid", (row["fid"],)
            ).fetchall()
            for table in ("change_totals", "changes")
        )
        totals = [
            {column: (attributes | dict(total))[column] for column in CHANGE_COLUMNS}
            for total in total_rows
        ]
        comparisons.append(StoredComparison(attributes, region_blob, totals, change_rows, classes))
    return comparisons


def store_comparison(
    db: sqlite3.Connection, detected: DetectedChanges, earlier_fid: int, later_fid: int
) -> StoredComparison:
    """Store `detected`, replacing any comparison of the same two rows of `surveys`."""
    select_fid = "SELECT fid FROM comparisons WHERE earlier_fid = ? AND survey_fid = ?"
    survey_fids = earlier_fid, later_fid
    for table in COMPARISON_CHILD_TABLES:
        db.execute(f"DELETE FROM {table} WHERE comparison IN ({select_fid})", survey_fids)
    db.execute(f"DELETE FROM comparisons WHERE fid IN ({select_fid})", survey_fids)

    location = detected.later.key | {"earlier": detected.earlier.survey}
    region_px = convert_to_multipolygons(np.array([detected.common_region_px]))
    (region,) = _measure_geometries(db, detected.later, region_px)
    warning_pairs = [(text.render("en"), text.render("zh")) for text in detected.warnings]
    comparison_row = {
        **location,
        **detected.metrics,
        "geom": region["geom"],
        "compared_m2": region["area_m2"],
        "compared_px": region["area_px"],
        "earlier_fid": earlier_fid,
        "survey_fid": later_fid,
        "remarks": json.dumps(warning_pairs, ensure_ascii=False),
    }
    _insert_rows(db, "comparisons", [comparison_row])
    (comparison_fid,) = db.execute(select_fid, survey_fids).fetchone()

    measurements = _measure_geometries(db, detected.later, detected.geometries_px)
    child_rows = {
        "changes": [
            location | change | measurement
            for change, measurement in zip(detected.changes, measurements, strict=True)
        ],
        "change_links": [
            {"earlier_uid": earlier_uid, "later_uid": later_uid}
            for earlier_uid, later_uid in detected.links
        ],
        "change_totals": list(_calculate_totals(detected)),
    }
    for table, rows in child_rows.items():
        _insert_rows(db, table, [{"comparison": comparison_fid} | row for row in rows])
    for layer in CHANGE_LAYERS:
        update_extent(db, layer)
    comparisons = read_comparisons(db, detected.later)
    return next(stored for stored in comparisons if stored.attributes["fid"] == comparison_fid)


def _measure_geometries(
    db: sqlite3.Connection, survey: Survey, geometries_px: np.ndarray
) -> list[Row]:
    blobs = encode_geometries(db, survey.georeference.transform_to_catalog(geometries_px))
    areas_m2 = survey.georeference.compute_area_m2(geometries_px).tolist()
    areas_px = shapely.area(geometries_px).tolist()
    return [
        {"geom": blob, "area_m2": area_m2, "area_px": area_px}
        for blob, area_m2, area_px in zip(blobs, areas_m2, areas_px, strict=True)
    ]


def _insert_rows(db: sqlite3.Connection, table: str, rows: list[Row]) -> None:
    if rows:
        columns = list(rows[0])
        db.executemany(
            f"INSERT INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(columns)})", rows
        )


def _calculate_totals(detected: DetectedChanges) -> Iterator[Row]:
    """Yield the rows of `change_totals`.

    A later finding is counted once: as new, else grown, else unchanged. Its area is divided
    among the three.
    """
    uids, class_keys, kinds = (
        np.array([change[column] for change in detected.changes], object)
        for column in ("uid", "class", "change")
    )
    # The parts of a finding are in that order of precedence, so its first part is counted.
    is_first_part = np.zeros(len(uids), bool)
    is_first_part[np.unique(uids, return_index=True)[1]] = True
    georeference = detected.later.georeference
    union_area = UnionArea(detected.geometries_px, georeference)
    for class_key in [*sorted(set(class_keys)), "all"]:
        for kind in CHANGE_LABELS:
            selected = (kinds == kind) & ((class_keys == class_key) | (class_key == "all"))
            if selected.any() or class_key == "all":
                area_px, area_m2 = union_area.measure_union(selected)
                yield {
                    "class": class_key,
                    "change": kind,
                    "count": int((selected & is_first_part).sum()),
                    "area_m2": float(area_m2) if georeference.is_scaled else None,
                    "area_px": float(area_px),
                    "percent": 100 * area_px / detected.common_region_px.area,
                }
