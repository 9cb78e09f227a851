"""An open catalog: its cached metadata, its write queue and its undo log."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from qgis.core import QgsVectorLayer
from qgis.PyQt import sip

from ..base.resources import tr
from ..catalog import edits
from ..catalog.portable import editing
from ..catalog.portable.database import connect, is_writable, read_revisions
from ..catalog.reader import (
    READ_TIMEOUT_S,
    ClassRecord,
    SurveyRecord,
    load_contents,
    read_contents,
)
from ..catalog.undo_log import UndoEntry, UndoLog
from ..catalog.writer import CatalogWriter, Operation, ResultCallback
from ..layers import stored_styles
from ..layers.project_layers import open_layer


def get_read_only_message() -> str:
    return tr("The catalog is read-only. Pack the cave to work on a copy.")


class CatalogSession:
    """Reads on the GUI thread through `db`, and queues every write in `writer`.

    `contents`, `revisions`, `last_run_fids` and `data_version` are as of the last `refresh`.

    Raises:
        QgsProcessingException: `path` is not a readable catalog.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.contents = load_contents(path)
        self.is_writable = is_writable(path)
        self.undo_log = UndoLog()
        # QGIS keeps a local file in WAL mode while one of its layers is in edit mode. In WAL
        # mode, rendering and the engine's writes do not block each other.
        self._wal_layer: QgsVectorLayer = open_layer(path, "cave")
        if self.is_writable:
            self._wal_layer.startEditing()
        self.db = connect(path, READ_TIMEOUT_S)
        self.writer = CatalogWriter(path)
        self.revisions: list[tuple] = []
        self.last_run_fids: tuple = ()
        self.data_version = -1
        self.refresh()

    def refresh(self) -> None:
        """Reload the cached metadata if any connection has written since the last call."""
        try:
            with self.db:
                self.db.execute("BEGIN")
                (data_version,) = self.db.execute("PRAGMA data_version").fetchone()
                if data_version == self.data_version:
                    return
                self.contents = read_contents(self.db, self.path)
                self.revisions = read_revisions(self.db)
                query = "SELECT (SELECT max(fid) FROM runs), (SELECT max(fid) FROM motif_runs)"
                self.last_run_fids = tuple(self.db.execute(query).fetchone())
        except sqlite3.OperationalError as error:
            if "locked" in str(error):  # a network drive has no WAL mode
                return
            raise
        self.data_version = data_version

    def read_feature(self, table: str, fid: int) -> sqlite3.Row | None:
        """Return a row of `table`, or None if it is deleted or superseded."""
        query = f"SELECT * FROM {table} WHERE fid = ? AND status != 'superseded'"
        return next(iter(self.db.execute(query, (fid,)).fetchall()), None)

    def find_fid(self, table: str, uid: str) -> int | None:
        rows = self.db.execute(f"SELECT fid FROM {table} WHERE uid = ?", (uid,)).fetchall()
        return rows[0]["fid"] if rows else None

    def get_survey(self, fid: int) -> SurveyRecord | None:
        return next((survey for survey in self.contents.surveys if survey.fid == fid), None)

    def find_survey(self, wall: str = "", date: str = "") -> SurveyRecord | None:
        """Return the survey of `wall` (default: the first) on `date` (default: the newest)."""
        surveys = self.contents.surveys
        wall = wall or (surveys[0].wall if surveys else "")
        matches = [
            survey for survey in surveys if survey.wall == wall and date in ("", survey.survey)
        ]
        return matches[-1] if matches else None

    def submit_undoable(
        self,
        table: str,
        operation: Operation,
        fids: Sequence[int] = (),
        dequeued_fids: Sequence[int] = (),
        on_result: ResultCallback | None = None,
    ) -> None:
        """Queue an `operation` that returns its `EditRecord`, and add an `UndoEntry` for it."""
        future = self.writer.submit_write(operation, on_result)
        self.undo_log.push(UndoEntry(table, future, fids, dequeued_fids))

    def reset_surveyed_area(self, survey: SurveyRecord) -> None:
        self.submit_undoable("surveys", partial(edits.reset_surveyed_area, survey_fid=survey.fid))

    def set_survey_complete(self, survey: SurveyRecord, is_complete: bool) -> None:
        self.writer.submit_write(lambda db: edits.set_survey_complete(db, survey.fid, is_complete))

    def rename_wall(self, old_name: str, new_name: str) -> None:
        self.writer.submit_write(lambda db: editing.rename_wall(db, old_name, new_name))

    def remove_survey(self, survey: SurveyRecord) -> None:
        self.writer.submit_write(lambda db: editing.remove_survey(db, **survey.key))

    def check_class_unused(self, record: ClassRecord) -> None:
        """Raise `CatalogError` if the model, a finding or a mark uses the class."""
        editing.check_class_unused(self.db, record)

    def store_classes(self, classes: list[ClassRecord], removed: list[ClassRecord]) -> None:
        self.writer.submit_write(lambda db: editing.store_classes(db, classes, removed))

    def update_stored_styles(self) -> None:
        if self.is_writable and not stored_styles.has_current_styles(self.db, self.contents):
            self.writer.submit_autocommit(lambda db: stored_styles.update_styles(db, self.path))

    def checkpoint_wal(self) -> None:
        """Move the WAL into the main file, so that a plain copy of that file is complete."""
        if self.is_writable:
            self.writer.submit_autocommit(lambda db: db.execute("PRAGMA wal_checkpoint").fetchall())

    def close(self) -> None:
        self.writer.close()
        self.db.close()
        self._wal_layer.rollBack()
        sip.delete(self._wal_layer)
