"""Applying the editing rules to edits that no trigger saw.

`damage_boxes` and `area_px` record each finding as the engine last measured it. A finding that
differs from that record was edited, and a box without a finding belongs to a deleted one.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from mural_core.catalog.geopackage import NOW_SQL, decode_geometries
from mural_core.catalog.integrity.normalization import TOLERANCE_PX
from mural_core.catalog.schema.change_tables import COMPARISON_CHILD_TABLES
from mural_core.catalog.schema.tables import (
    DERIVED_LAYERS,
    REVIEWED_CONDITION,
    SURVEY_CONDITION,
    SURVEY_TABLES,
    SYNC_WALLS_STATEMENTS,
)
from mural_core.catalog.schema.triggers import CLEAR_MEASUREMENTS_SQL, NEW_UID_SQL

if TYPE_CHECKING:
    from mural_core.catalog.surveys import Survey

_ACCEPT_SQL = (
    "status = CASE status WHEN 'rejected' THEN status ELSE 'accepted' END, "
    f"reviewed_by = NULL, reviewed_at = {NOW_SQL}"
)
_ARCHIVE_BOXES_SQL = (
    "INSERT INTO ruled_boxes (geom, uid, wall, survey, class) "
    "SELECT geom, uid, wall, survey, class FROM damage_boxes WHERE status IS NOT 'superseded'"
)
_INCREMENT_REVISION_SQL = "UPDATE surveys SET revision = revision + 1 WHERE (wall, survey) IN"


def adopt_drawn_lines(db: sqlite3.Connection) -> None:
    """Move the lines that a user added to `crack_lines` into `damage`, as accepted cracks."""
    condition = "coalesce(uid, '') = ''"
    db.execute(
        "INSERT INTO damage (geom, uid, wall, survey, class, reviewed_at) "
        f"SELECT geom, {NEW_UID_SQL}, wall, survey, 'crack', {NOW_SQL} FROM crack_lines "
        f"WHERE {condition}"
    )
    db.execute(f"DELETE FROM crack_lines WHERE {condition}")


def invalidate_findings(db: sqlite3.Connection, fids: Iterable[int]) -> None:
    """Clear the derived values of the findings `fids`, and mark their surveys as changed."""
    condition = f"fid IN ({', '.join(map(str, fids))})"
    db.execute(f"UPDATE damage SET {CLEAR_MEASUREMENTS_SQL} WHERE {condition}")
    for layer in DERIVED_LAYERS:
        db.execute(f"DELETE FROM {layer} WHERE uid IN (SELECT uid FROM damage WHERE {condition})")
    db.execute(f"{_INCREMENT_REVISION_SQL} (SELECT wall, survey FROM damage WHERE {condition})")


def reconcile_edits(db: sqlite3.Connection) -> None:
    """Do what the triggers would have done, and discard every measurement and total.

    Only a survey that has changed gets a new revision, so other comparisons stay current.
    """
    from mural_core.catalog.surveys import read_surveys

    _propagate_renames(db)
    db.execute(
        "UPDATE damage SET status = (SELECT status FROM damage_boxes WHERE uid = damage.uid) "
        "WHERE status IS NULL"
    )
    for layer in ("damage", "motifs"):
        db.execute(
            f"UPDATE {layer} SET uid = coalesce(nullif(uid, ''), {NEW_UID_SQL}), "
            f"source = 'manual', {_ACCEPT_SQL} WHERE coalesce(uid, '') = '' OR status IS NULL "
            "OR (source IS NOT 'model' AND reviewed_at IS NULL AND NOT EXISTS "
            f"(SELECT 1 FROM damage_boxes WHERE uid = {layer}.uid))"
        )
    reshaped_fids: list[int] = []
    for survey in read_surveys(db):
        _reconcile_surveyed_area(db, survey)
        reshaped_fids += _find_reshaped_findings(db, survey)
    _accept_edited_findings(db, reshaped_fids)
    for layer in ("damage", "motifs"):
        db.execute(
            f"UPDATE {layer} SET uid = {NEW_UID_SQL} "
            f"WHERE fid NOT IN (SELECT min(fid) FROM {layer} GROUP BY uid)"
        )
    db.execute(
        "UPDATE damage SET status = 'proposed' "
        f"WHERE status = 'superseded' AND {REVIEWED_CONDITION}"
    )
    _remove_deleted_findings(db)
    db.execute(
        f"{_INCREMENT_REVISION_SQL} (SELECT wall, survey FROM damage WHERE NOT EXISTS "
        "(SELECT 1 FROM damage_boxes box WHERE uid = damage.uid AND status = damage.status))"
    )
    db.execute(
        "DELETE FROM comparisons WHERE (survey_fid, wall, survey) NOT IN "
        "(SELECT fid, wall, survey FROM surveys) OR (earlier_fid, wall) NOT IN "
        "(SELECT fid, wall FROM surveys)"
    )
    for table in COMPARISON_CHILD_TABLES:
        db.execute(f"DELETE FROM {table} WHERE comparison NOT IN (SELECT fid FROM comparisons)")
    db.execute(f"UPDATE damage SET {CLEAR_MEASUREMENTS_SQL}")
    db.execute("DELETE FROM crack_lines")
    db.execute("DELETE FROM totals")


def _propagate_renames(db: sqlite3.Connection) -> None:
    """Complete the renaming of one wall in `walls`, or of one row of `surveys`."""

    def read_difference(first_query: str, second_query: str) -> list[tuple]:
        return list(map(tuple, db.execute(f"{first_query} EXCEPT {second_query}")))

    boxed_keys, survey_keys = (
        f"SELECT wall, survey FROM {table}" for table in ("damage_boxes", "surveys")
    )
    counted_keys = f"{survey_keys} WHERE fid IN (SELECT survey_fid FROM totals WHERE count > 0)"
    old_keys = read_difference(boxed_keys, survey_keys)
    new_keys = read_difference(counted_keys, boxed_keys)
    old_walls = read_difference("SELECT wall FROM surveys", "SELECT wall FROM walls")
    new_walls = read_difference("SELECT wall FROM walls", "SELECT wall FROM surveys")
    for table in SURVEY_TABLES:
        if len(old_keys) == len(new_keys) == 1:
            db.execute(
                f"UPDATE {table} SET wall = ?, survey = ? WHERE wall = ? AND survey = ?",
                (*new_keys[0], *old_keys[0]),
            )
        elif len(old_walls) == len(new_walls) == 1 and not old_keys:
            db.execute(f"UPDATE {table} SET wall = ? WHERE wall = ?", new_walls[0] + old_walls[0])
    for statement in SYNC_WALLS_STATEMENTS:
        db.execute(statement)


def _reconcile_surveyed_area(db: sqlite3.Connection, survey: "Survey") -> None:
    """Mark a surveyed area that is no longer the footprint as drawn by a user."""
    from mural_core.catalog.surveys import read_footprint_px, read_surveyed_area_px
    from mural_core.geometry.operations import repair_polygons

    row = db.execute(
        "SELECT geom, area_source, surveyed_px FROM surveys LEFT JOIN totals "
        "ON survey_fid = surveys.fid AND totals.revision = surveys.revision AND class = 'all' "
        f"WHERE {SURVEY_CONDITION}",
        survey.key,
    ).fetchone()
    if row["surveyed_px"] is None:
        return  # the survey awaits a refresh, so `geom` may be a drawn area that was reset
    region_px = read_surveyed_area_px(db, survey)
    tolerance = TOLERANCE_PX * region_px.length
    if abs(region_px.area - row["surveyed_px"]) > tolerance:
        assignment = "area_source = area_source"
    elif row["area_source"] != "manual" and row["geom"]:
        stored_px = survey.georeference.transform_to_pixels(decode_geometries([row["geom"]]))
        if (repair_polygons(stored_px)[0] ^ read_footprint_px(db, survey)).area <= tolerance:
            return
        assignment = "area_source = 'manual'"
    else:
        return
    db.execute(
        f"UPDATE surveys SET revision = revision + 1, {assignment} WHERE {SURVEY_CONDITION}",
        survey.key,
    )


def _find_reshaped_findings(db: sqlite3.Connection, survey: "Survey") -> Iterator[int]:
    """Yield the fids of the findings whose area has changed, or that have left their box."""
    import numpy as np
    import shapely

    from mural_core.catalog.derived.measurements import iter_batch_conditions
    from mural_core.geometry.operations import repair_polygons

    for condition in iter_batch_conditions(db, survey, "1"):
        rows = db.execute(
            "SELECT fid, geom, area_px, (SELECT geom FROM damage_boxes WHERE uid = damage.uid) "
            f"AS box FROM damage WHERE {SURVEY_CONDITION} AND {condition}",
            survey.key,
        ).fetchall()
        outlines, boxes = (
            survey.georeference.transform_to_pixels(decode_geometries([row[name] for row in rows]))
            for name in ("geom", "box")
        )
        outlines = repair_polygons(outlines)
        area_change = shapely.area(outlines) - np.array([row["area_px"] for row in rows], float)
        is_resized = np.abs(area_change) > TOLERANCE_PX * np.sqrt(shapely.area(outlines))
        # A box that the model predicted differs from the outline's envelope, but overlaps it.
        offsets = shapely.bounds(outlines) - shapely.bounds(boxes)
        is_translated = (np.abs(offsets[:, :2] - offsets[:, 2:]).max(1) < TOLERANCE_PX) & (
            np.abs(offsets).max(1) > TOLERANCE_PX
        )
        is_detached = shapely.disjoint(shapely.envelope(outlines), boxes)
        for index in np.flatnonzero(is_resized | is_translated | is_detached):
            yield rows[index]["fid"]


def _accept_edited_findings(db: sqlite3.Connection, reshaped_fids: list[int]) -> None:
    """Accept the reshaped, reclassified and moved findings, and archive their former boxes."""
    is_reshaped = f"fid IN ({', '.join(map(str, reshaped_fids))})"
    edited_rows = db.execute(
        f"SELECT fid, uid FROM damage WHERE {is_reshaped} OR EXISTS (SELECT 1 FROM damage_boxes "
        "WHERE uid = damage.uid AND (class, wall, survey) IS NOT "
        "(damage.class, damage.wall, damage.survey))"
    ).fetchall()
    db.execute(f"UPDATE damage SET source = 'manual' WHERE {is_reshaped}")
    db.executemany(f"UPDATE damage SET {_ACCEPT_SQL} WHERE fid = :fid", map(dict, edited_rows))
    uids = [(uid,) for uid in {row["uid"] for row in edited_rows}]
    db.executemany(f"{_ARCHIVE_BOXES_SQL} AND uid = ?", uids)
    db.executemany(
        f"{_INCREMENT_REVISION_SQL} (SELECT wall, survey FROM damage_boxes WHERE uid = ?)", uids
    )
    invalidate_findings(db, (row["fid"] for row in edited_rows))


def _remove_deleted_findings(db: sqlite3.Connection) -> None:
    is_deleted = "uid NOT IN (SELECT uid FROM damage)"
    db.execute(f"{_ARCHIVE_BOXES_SQL} AND {is_deleted}")
    db.execute(
        f"{_INCREMENT_REVISION_SQL} (SELECT wall, survey FROM damage_boxes WHERE {is_deleted})"
    )
    db.execute(f"DELETE FROM damage_boxes WHERE {is_deleted} OR uid IS NULL")
