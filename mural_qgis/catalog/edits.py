"""The edits that the plugin writes in SQL, each within the caller's transaction."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from .undo_log import (
    DECISION_COLUMNS,
    EditRecord,
    ProgressCallback,
    begin_record,
    finish_record,
    iterate_batches,
)


@dataclass(frozen=True)
class Decision:
    """A review status, and optionally a class, for some rows of `table`.

    Attributes:
        condition: SQL that a row must still satisfy when the decision is written.
    """

    table: str
    fids: Sequence[int]
    status: str
    reviewer: str
    class_key: str | None = None
    condition: str = "1"


def apply_decision(
    db: sqlite3.Connection, decision: Decision, progress: ProgressCallback | None = None
) -> EditRecord:
    record = begin_record(db, decision.table, decision.fids, DECISION_COLUMNS, decision.condition)
    assignments = "status = ?, reviewed_by = ?, class = coalesce(?, class)"
    if decision.table == "damage":
        # Its trigger sets `reviewed_at`, and keeps an unchanged name only if the time is written.
        assignments += ", reviewed_at = NULL"
    values = (decision.status, decision.reviewer, decision.class_key)
    for rows in iterate_batches(record.previous_rows, progress):
        db.executemany(
            f"UPDATE {decision.table} SET {assignments} WHERE fid = ?",
            [(*values, row["fid"]) for row in rows],
        )
    return finish_record(db, record)


def reset_surveyed_area(db: sqlite3.Connection, survey_fid: int) -> EditRecord:
    """Make the engine use the mosaic's footprint as the surveyed area again."""
    record = begin_record(db, "surveys", [survey_fid])
    db.execute("UPDATE surveys SET area_source = 'mosaic' WHERE fid = ?", (survey_fid,))
    return finish_record(db, record)


def set_survey_complete(db: sqlite3.Connection, survey_fid: int, is_complete: bool) -> None:
    db.execute("UPDATE surveys SET complete = ? WHERE fid = ?", (is_complete, survey_fid))
