"""The triggers that preserve a user's edits and invalidate derived values, in any GIS.

They are plain SQL, without spatial functions, and fire only while `cave.rules_off` is 0. The engine
sets it to 1 inside its own transactions, and each trigger does so while it runs, so that only a
user's statement fires a trigger. They compare old and new values because GDAL's UPDATE statements
assign every column.

Correctness does not depend on them: `catalog.integrity` detects their absence and repairs the rows.
"""

import sqlite3

from mural_core.catalog.geopackage import NOW_SQL
from mural_core.catalog.schema.change_tables import CHANGE_TRIGGERS
from mural_core.catalog.schema.tables import (
    DERIVED_LAYERS,
    MEASUREMENT_COLUMNS,
    REVIEWED_CONDITION,
    SURVEY_TABLES,
    SYNC_WALLS_STATEMENTS,
    TABLES,
)

_IDENTITY_COLUMNS = ("geom", "class", "wall", "survey")
_REQUEST_NORMALIZATION = "UPDATE cave SET edited = 1;"
NEW_UID_SQL = "lower(hex(randomblob(16)))"
CLEAR_MEASUREMENTS_SQL = ", ".join(f"{name} = NULL" for name in MEASUREMENT_COLUMNS)
_SURVEY_OR_LATEST = (
    "coalesce(nullif(NEW.survey, ''), (SELECT max(survey) FROM surveys WHERE wall = NEW.wall))"
)


# The functions below return SQL fragments.


def _has_changed(*columns: str) -> str:
    return "(" + " OR ".join(f"NEW.{name} IS NOT OLD.{name}" for name in columns) + ")"


def _increment_revision(row: str, survey: str) -> str:
    return (
        f"UPDATE surveys SET revision = revision + 1 WHERE wall = {row}.wall AND survey = {survey};"
    )


def _archive_old_geometry(condition: str, table: str = "ruled_ground") -> str:
    return (
        f"INSERT INTO {table} (geom, uid, wall, survey, class) "
        f"SELECT OLD.geom, OLD.uid, OLD.wall, OLD.survey, OLD.class WHERE {condition};"
    )


def _delete_derived_rows(condition: str) -> str:
    return "".join(
        f"DELETE FROM {layer} WHERE uid = OLD.uid AND {condition};" for layer in DERIVED_LAYERS
    )


def _has_duplicate_uid(table: str) -> str:
    return (
        f"EXISTS (SELECT 1 FROM {table} other WHERE other.uid = NEW.uid AND other.fid != NEW.fid)"
    )


def _ensure_unique_uid(table: str) -> str:
    return (
        f"CASE WHEN coalesce(NEW.uid, '') = '' OR {_has_duplicate_uid(table)} "
        f"THEN {NEW_UID_SQL} ELSE uid END"
    )


def _equals_new_row(alias: str) -> str:
    old_values, new_values = (
        ", ".join(f"{row}.{name}" for name in _IDENTITY_COLUMNS) for row in (alias, "NEW")
    )
    return f"({old_values}) IS ({new_values})"


def _archive_replaced_row(table: str, archive: str) -> str:
    """Handle INSERT OR REPLACE, which deletes the old row without firing its DELETE trigger."""
    return (
        f"INSERT INTO {archive} (geom, uid, wall, survey, class) "
        f"SELECT geom, uid, wall, survey, class FROM {table} WHERE fid = NEW.fid;"
        + _REQUEST_NORMALIZATION
    )


def _record_written_values(uid: str, condition: str) -> str:
    """Keep the status and source that the trigger overrides, in case the edit changed nothing."""
    return (
        f"UPDATE ruled_ground SET written_status = CASE WHEN {condition} THEN NEW.status END, "
        "written_source = NEW.source "
        f"WHERE fid = (SELECT max(fid) FROM ruled_ground WHERE uid = {uid});"
    )


def _is_replacement_edited(table: str) -> str:
    return f"(SELECT NOT {_equals_new_row('stored')} FROM {table} stored WHERE fid = NEW.fid)"


def _classify_inserted_row(table: str, archive: str, is_unchanged: str = "0") -> str:
    """Accept a drawn, split or merged row. One that is written back unchanged keeps its status.

    A program writes rows back with an upsert, or by deleting and appending them.
    """
    last_archived = f"fid = (SELECT max(fid) FROM {archive} WHERE uid = NEW.uid)"
    return f"""
UPDATE {table} SET source = 'manual', reviewed_at = {NOW_SQL},
    status = CASE WHEN NEW.status = 'rejected' AND NOT {_has_duplicate_uid(table)}
        THEN 'rejected' ELSE 'accepted' END
WHERE fid = NEW.fid AND NOT coalesce(NEW.uid > '' AND NEW.status NOTNULL AND coalesce(
    (SELECT max({_equals_new_row("other")}) FROM {table} other
        WHERE uid = NEW.uid AND fid != NEW.fid),
    nullif({is_unchanged}, 0),
    (SELECT {_equals_new_row("former")} FROM {archive} former WHERE {last_archived}),
    NEW.source IS 'model' OR NEW.reviewed_at NOTNULL), 0);
DELETE FROM {archive} WHERE {last_archived} AND {_equals_new_row(archive)}
    AND NOT {_has_duplicate_uid(table)};
UPDATE {table} SET uid = {_ensure_unique_uid(table)}, survey = {_SURVEY_OR_LATEST}
WHERE fid = NEW.fid;
{_REQUEST_NORMALIZATION}
"""


_CURRENT_STATUS = "(SELECT status FROM damage WHERE fid = NEW.fid)"
_REPLACED_ROW = "FROM damage WHERE fid = NEW.fid"
_ON_DAMAGE_REPLACE = f"""
{_archive_replaced_row("damage", "ruled_ground")}
DELETE FROM damage_boxes WHERE uid = (SELECT uid {_REPLACED_ROW});
DELETE FROM crack_lines WHERE uid = (SELECT uid {_REPLACED_ROW});
UPDATE damage SET {CLEAR_MEASUREMENTS_SQL} WHERE fid = NEW.fid;
UPDATE surveys SET revision = revision + 1
WHERE (wall, survey) = (SELECT wall, survey {_REPLACED_ROW});
"""

_HAS_BOX = "EXISTS (SELECT 1 FROM damage_boxes WHERE uid = NEW.uid)"
_ON_DAMAGE_INSERT = f"""
{_record_written_values("NEW.uid", f"NOT {_has_duplicate_uid('damage')}")}
{_classify_inserted_row("damage", "ruled_ground", _HAS_BOX)}
UPDATE damage SET shape = coalesce(NEW.shape, 'outline'), {CLEAR_MEASUREMENTS_SQL}
WHERE fid = NEW.fid;
{_increment_revision("NEW", _SURVEY_OR_LATEST)}
"""

_IS_REDEFINED = _has_changed(*_IDENTITY_COLUMNS)
_IS_STALE = _has_changed(*_IDENTITY_COLUMNS, *MEASUREMENT_COLUMNS)
# An editor that sets `reviewed_by` also sets `reviewed_at`. If neither changed, the stored name is
# that of an earlier reviewer and is cleared.
_IS_REVIEWER_SET = _has_changed("reviewed_by", "reviewed_at")
_ON_DAMAGE_UPDATE = f"""
UPDATE cave SET edited = 1 WHERE {_IS_REDEFINED};
{_archive_old_geometry(_IS_REDEFINED)}
{_record_written_values("OLD.uid", _IS_REDEFINED)}
{_delete_derived_rows(_IS_STALE)}
UPDATE damage SET {CLEAR_MEASUREMENTS_SQL} WHERE fid = NEW.fid AND {_IS_STALE};
UPDATE damage SET
    uid = OLD.uid,
    reviewed_by = CASE WHEN {_IS_REVIEWER_SET} THEN reviewed_by END,
    reviewed_at = {NOW_SQL},
    survey = {_SURVEY_OR_LATEST},
    source = CASE WHEN {_has_changed("geom")} THEN 'manual' ELSE source END,
    status = CASE
        WHEN NEW.status = 'rejected' AND OLD.status IS NOT 'rejected' THEN 'rejected'
        WHEN {_IS_REDEFINED} THEN 'accepted'
        WHEN OLD.status = 'superseded' AND NEW.status = 'superseded' THEN 'proposed'
        ELSE coalesce(NEW.status, OLD.status) END
WHERE fid = NEW.fid;
UPDATE damage_boxes SET status = {_CURRENT_STATUS}, confidence = NEW.confidence
WHERE uid = OLD.uid;
UPDATE crack_lines SET status = {_CURRENT_STATUS} WHERE uid = OLD.uid;
{_increment_revision("OLD", "OLD.survey")}
{_increment_revision("NEW", _SURVEY_OR_LATEST)}
"""

_ON_DAMAGE_DELETE = f"""
{_archive_old_geometry("OLD.status IS NOT 'superseded'")}
{_delete_derived_rows("1")}
{_increment_revision("OLD", "OLD.survey")}
"""

_ON_SURVEY_UPDATE = f"""
UPDATE surveys SET
    revision = OLD.revision + 1,
    area_source = CASE WHEN {_has_changed("geom")} THEN 'manual' ELSE area_source END
WHERE fid = NEW.fid;
{"; ".join(SYNC_WALLS_STATEMENTS)};
""" + "".join(
    f"UPDATE {table} SET wall = NEW.wall, survey = NEW.survey "
    f"WHERE wall = OLD.wall AND survey = OLD.survey AND {_has_changed('wall', 'survey')};"
    for table in SURVEY_TABLES
    if table != "surveys"
)

_IS_OLD_SURVEY = "wall = OLD.wall AND survey = OLD.survey"
_ON_SURVEY_DELETE = f"""
UPDATE damage SET {CLEAR_MEASUREMENTS_SQL},
    status = CASE WHEN {REVIEWED_CONDITION} THEN status ELSE 'superseded' END
WHERE {_IS_OLD_SURVEY};
DELETE FROM damage_boxes WHERE {_IS_OLD_SURVEY};
DELETE FROM crack_lines WHERE {_IS_OLD_SURVEY};
{"; ".join(SYNC_WALLS_STATEMENTS)};
"""

_ON_WALL_RENAME = "".join(
    f"UPDATE {table} SET wall = NEW.wall WHERE wall = OLD.wall;" for table in SURVEY_TABLES
)


_ON_CLASS_RENAME = "".join(
    f"UPDATE {table} SET class = NEW.class WHERE class = OLD.class AND {_has_changed('class')};"
    for table in ("damage", "damage_boxes", "ruled_ground", "ruled_boxes", "marks")
)


def _invalidate_classes(*rows: str) -> str:
    """Clear the measurements of a class, whose model class determines if they include a length."""
    keys = ", ".join(f"{row}.class" for row in rows)
    return (
        f"UPDATE damage SET {CLEAR_MEASUREMENTS_SQL} WHERE class IN ({keys});"
        f"UPDATE surveys SET revision = revision + 1; {_REQUEST_NORMALIZATION}"
    )


# Resetting a motif to `proposed` deletes its former boxes, which undoes its review.
_ON_MOTIF_UPDATE = f"""
UPDATE cave SET edited = 1 WHERE {_IS_REDEFINED};
{_archive_old_geometry(_IS_REDEFINED, "ruled_motifs")}
DELETE FROM ruled_motifs WHERE uid = OLD.uid AND NEW.status = 'proposed'
    AND {_has_changed("status")};
UPDATE motifs SET
    uid = OLD.uid, survey = {_SURVEY_OR_LATEST}, reviewed_at = {NOW_SQL},
    source = CASE WHEN {_has_changed("geom")} THEN 'manual' ELSE source END,
    status = CASE WHEN {_has_changed("status")} THEN coalesce(NEW.status, OLD.status)
        ELSE 'accepted' END
WHERE fid = NEW.fid;
"""

# A full check is the only way to learn what these statements replaced.
_REQUEST_RECONCILIATION = "UPDATE cave SET schema_signature = NULL;"

# Trigger name: (event, condition, statements)
_TRIGGERS = {
    "damage_replaced": (
        "BEFORE INSERT ON damage",
        _is_replacement_edited("damage"),
        _ON_DAMAGE_REPLACE,
    ),
    "damage_drawn": ("AFTER INSERT ON damage", "1", _ON_DAMAGE_INSERT),
    # A user's own columns are not listed, because SQLite cannot drop a column that a trigger uses.
    "damage_edited": (
        "AFTER UPDATE ON damage",
        _has_changed("geom", *TABLES["damage"].column_names),
        _ON_DAMAGE_UPDATE,
    ),
    "damage_deleted": ("AFTER DELETE ON damage", "1", _ON_DAMAGE_DELETE),
    "line_drawn": ("AFTER INSERT ON crack_lines", "1", _REQUEST_NORMALIZATION),
    "mark_drawn": ("AFTER INSERT ON marks", "1", _REQUEST_NORMALIZATION),
    "mark_edited": ("AFTER UPDATE ON marks", "1", _REQUEST_NORMALIZATION),
    "total_edited": ("AFTER UPDATE ON totals", "1", _REQUEST_RECONCILIATION),
    "survey_inserted": ("AFTER INSERT ON surveys", "1", _REQUEST_RECONCILIATION),
    "survey_edited": ("AFTER UPDATE ON surveys", "1", _ON_SURVEY_UPDATE),
    "survey_deleted": ("AFTER DELETE ON surveys", "1", _ON_SURVEY_DELETE),
    "wall_renamed": ("AFTER UPDATE ON walls", _has_changed("wall"), _ON_WALL_RENAME),
    "class_added": ("AFTER INSERT ON classes", "1", _invalidate_classes("NEW")),
    "class_edited": (
        "AFTER UPDATE ON classes",
        _has_changed("class", "model_class"),
        _ON_CLASS_RENAME + _invalidate_classes("OLD", "NEW"),
    ),
    "class_deleted": ("AFTER DELETE ON classes", "1", _invalidate_classes("OLD")),
    "motif_replaced": (
        "BEFORE INSERT ON motifs",
        _is_replacement_edited("motifs"),
        _archive_replaced_row("motifs", "ruled_motifs"),
    ),
    "motif_drawn": (
        "AFTER INSERT ON motifs",
        "1",
        _classify_inserted_row("motifs", "ruled_motifs"),
    ),
    "motif_edited": (
        "AFTER UPDATE ON motifs",
        f"({_IS_REDEFINED} OR {_has_changed('status')})",
        _ON_MOTIF_UPDATE,
    ),
    "motif_deleted": (
        "AFTER DELETE ON motifs",
        "OLD.status IS NOT 'superseded'",
        _archive_old_geometry("1", "ruled_motifs"),
    ),
}
# The text of each CREATE TRIGGER statement after the trigger's name.
TRIGGER_STATEMENTS = {
    f"mural_{name}": f"{event} WHEN (SELECT NOT rules_off FROM cave) AND {condition} BEGIN "
    f"UPDATE cave SET rules_off = 1; {statements} UPDATE cave SET rules_off = 0; END"
    for name, (event, condition, statements) in _TRIGGERS.items()
} | {
    f"mural_change_{name}": f"AFTER {event} BEGIN {statements} END"
    for name, (event, statements) in CHANGE_TRIGGERS.items()
}


def create_triggers(db: sqlite3.Connection) -> None:
    for name, statement in TRIGGER_STATEMENTS.items():
        db.execute(f"CREATE TRIGGER {name} {statement}")


def drop_triggers(db: sqlite3.Connection) -> None:
    for name in TRIGGER_STATEMENTS:
        db.execute(f"DROP TRIGGER IF EXISTS {name}")
