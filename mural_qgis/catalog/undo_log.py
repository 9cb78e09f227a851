"""Recording committed edits, and reverting them."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace

ProgressCallback = Callable[[int, int], None]
"""Called with the completed and total row counts. An exception from it rolls the write back."""

BATCH_SIZE = 500
DECISION_COLUMNS = ("class", "status", "reviewed_by", "reviewed_at")
_FEATURE_COLUMNS = (
    *DECISION_COLUMNS, "geom", "uid", "wall", "survey", "confidence", "source", "run",
)  # fmt: skip
# The columns that a user can change, by table. The engine derives the others.
EDITABLE_COLUMNS = {
    "damage": (*_FEATURE_COLUMNS, "shape", "condition", "urgency", "note", "photo"),
    "motifs": _FEATURE_COLUMNS,
    "surveys": ("geom", "area_source"),
}
# The table in which the catalog's triggers keep the former geometry of an edited feature.
ARCHIVE_TABLES = {"damage": "ruled_ground", "motifs": "ruled_motifs", "surveys": "ruled_ground"}


@dataclass(frozen=True)
class EditRecord:
    """The data needed to revert one committed edit of `table`.

    Attributes:
        previous_rows: The changed and deleted rows before the edit, with `fid` as last column.
        archive_start: The largest fid in the archive table before the edit.
        archive_end: The largest fid in the archive table after the edit.
        added_fids: The rows that the edit inserted.
    """

    table: str
    previous_rows: list[sqlite3.Row]
    archive_start: int
    archive_end: int = 0
    added_fids: Sequence[int] = ()


@dataclass(frozen=True)
class UndoEntry:
    """An edit in the undo log, which may still be queued for writing.

    Attributes:
        record: Resolves to the edit's `EditRecord` when the edit is committed.
        fids: The features that the edit changes.
        dequeued_fids: Those of `fids` that it removed from the review queue.
    """

    table: str
    record: Future
    fids: Sequence[int] = ()
    dequeued_fids: Sequence[int] = ()

    @property
    def is_void(self) -> bool:
        """Whether the write failed, was cancelled or changed no row."""
        if not self.record.done():
            return False
        if self.record.exception() is not None:
            return True
        return not (self.record.result().previous_rows or self.record.result().added_fids)


class UndoLog:
    """The undoable edits of all tables of a catalog, oldest first."""

    def __init__(self) -> None:
        self._entries: list[UndoEntry] = []

    def push(self, entry: UndoEntry) -> None:
        self._entries.append(entry)

    def peek(self, tables: Collection[str]) -> UndoEntry | None:
        """Return the latest edit of any of `tables` that is not void."""
        entries = (entry for entry in reversed(self._entries) if entry.table in tables)
        return next((entry for entry in entries if not entry.is_void), None)

    def pop(self, tables: Collection[str]) -> UndoEntry | None:
        """Remove and return the entry that `peek` returns."""
        if entry := self.peek(tables):
            self._entries.remove(entry)
        return entry

    def clear(self) -> None:
        self._entries.clear()


def iterate_batches(
    items: Sequence, progress: ProgressCallback | None = None
) -> Iterator[Sequence]:
    """Yield slices of at most `BATCH_SIZE` items, and report progress before each."""
    for start in range(0, len(items), BATCH_SIZE):
        if progress:
            progress(start, len(items))
        yield items[start : start + BATCH_SIZE]


def read_rows(
    db: sqlite3.Connection, table: str, fids: Sequence[int], columns: Sequence[str], condition: str
) -> list[sqlite3.Row]:
    """Return `columns` and then `fid`, of those rows in `fids` that satisfy the SQL `condition`."""
    query = f"SELECT {', '.join((*columns, 'fid'))} FROM {table} WHERE {condition}"
    return [
        row
        for batch in iterate_batches(fids)
        for row in db.execute(f"{query} AND fid IN ({','.join('?' * len(batch))})", batch)
    ]


def _read_last_archive_fid(db: sqlite3.Connection, table: str) -> int:
    query = f"SELECT coalesce(max(fid), 0) FROM {ARCHIVE_TABLES[table]}"
    return db.execute(query).fetchall()[0][0]


def begin_record(
    db: sqlite3.Connection,
    table: str,
    fids: Sequence[int],
    columns: Sequence[str] = (),
    condition: str = "1",
) -> EditRecord:
    """Snapshot the rows that are about to be edited.

    Args:
        columns: The columns to snapshot. The default is every editable column.
        condition: SQL that selects a subset of `fids`.
    """
    rows = read_rows(db, table, fids, columns or EDITABLE_COLUMNS[table], condition)
    return EditRecord(table, rows, _read_last_archive_fid(db, table))


def extend_record(db: sqlite3.Connection, record: EditRecord, fids: Sequence[int]) -> EditRecord:
    """Add the rows in `fids` to the record of a partly committed edit."""
    recorded_fids = {*record.added_fids, *(row["fid"] for row in record.previous_rows)}
    addition = begin_record(db, record.table, [fid for fid in fids if fid not in recorded_fids])
    return replace(record, previous_rows=record.previous_rows + addition.previous_rows)


def finish_record(db: sqlite3.Connection, record: EditRecord) -> EditRecord:
    """Complete `record` after its edit has been written."""
    return replace(record, archive_end=_read_last_archive_fid(db, record.table))


def revert_edit(
    db: sqlite3.Connection, record: EditRecord, progress: ProgressCallback | None = None
) -> None:
    """Restore the rows in `record`, within the caller's transaction.

    The old values are written twice. The first write lets the triggers clear derived values.
    The second has them disabled, because they mark any edited feature as accepted.
    """
    table = record.table
    last_archive_fid = _read_last_archive_fid(db, table)
    db.executemany(f"DELETE FROM {table} WHERE fid = ?", [(fid,) for fid in record.added_fids])
    for rows in iterate_batches(record.previous_rows, progress):
        columns = rows[0].keys()
        update = f"UPDATE {table} SET {' = ?, '.join(columns[:-1])} = ? WHERE fid = ?"
        placeholders = ",".join("?" * len(columns))
        insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({placeholders})"
        is_full_snapshot = "uid" in columns
        for row in rows:
            if not db.execute(update, row).rowcount and is_full_snapshot:
                db.execute(insert, row)
        db.execute("UPDATE cave SET rules_off = 1")
        db.executemany(update, rows)
        db.execute("UPDATE cave SET rules_off = 0")
    # Delete what the triggers archived for the edit, and for this reversal.
    db.execute(
        f"DELETE FROM {ARCHIVE_TABLES[table]} WHERE fid > ? AND fid <= ? OR fid > ?",
        (record.archive_start, record.archive_end, last_archive_fid),
    )
