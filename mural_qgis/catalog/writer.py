"""A queue that runs the plugin's catalog transactions in order, off the GUI thread."""

from __future__ import annotations

import sqlite3
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal

from ..base.modal_wait import wait_for_future
from ..base.resources import get_language
from .portable.database import connect
from .portable.errors import CatalogError
from .reader import WRITE_TIMEOUT_S

Operation = Callable[[sqlite3.Connection], Any]
ResultCallback = Callable[[Any], None]


class EditError(Exception):
    """An invalid edit. The message is translated, for the user."""


class EditCancelled(EditError):
    """The user cancelled a write. It has no message."""


def format_error(error: BaseException) -> str:
    """Return the message of `error`, in the user's language if it is a `CatalogError`."""
    return error.render(get_language()) if isinstance(error, CatalogError) else str(error)


class _QueuedOperation(NamedTuple):
    future: Future
    on_result: ResultCallback | None
    is_write: bool


class CatalogWriter(QObject):
    """Queues operations while the engine holds the catalog's lock, so the user can keep working."""

    written = pyqtSignal()
    failed = pyqtSignal(str)  # the error message, which is empty after a cancellation
    _operationFinished = pyqtSignal()

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._db = path, connect(path, WRITE_TIMEOUT_S)
        self._executor = ThreadPoolExecutor(1)
        self._queue: deque[_QueuedOperation] = deque()
        self._operationFinished.connect(self._dispatch_results, Qt.ConnectionType.QueuedConnection)

    @property
    def is_busy(self) -> bool:
        return bool(self._queue)

    def submit_write(self, operation: Operation, on_result: ResultCallback | None = None) -> Future:
        """Run `operation` in one write transaction. `on_result` runs on the GUI thread."""
        return self._submit(operation, on_result, "BEGIN IMMEDIATE")

    def submit_read(self, operation: Operation, on_result: ResultCallback) -> Future:
        """Run `operation` in one read transaction, after all queued writes."""
        return self._submit(operation, on_result, "BEGIN")

    def submit_autocommit(self, operation: Operation) -> Future:
        """Run an `operation` that manages its own transaction."""
        return self._submit(operation, None, "")

    def _submit(
        self, operation: Operation, on_result: ResultCallback | None, begin_statement: str
    ) -> Future:
        def run_transaction() -> Any:
            with self._db:
                self._db.execute(begin_statement)
                return operation(self._db)

        future = self._executor.submit(run_transaction)
        self._queue.append(_QueuedOperation(future, on_result, begin_statement != "BEGIN"))
        future.add_done_callback(lambda _: self._operationFinished.emit())
        return future

    def _dispatch_results(self) -> None:
        while self._queue and self._queue[0].future.done():
            future, on_result, is_write = self._queue.popleft()
            try:
                result = future.result()
            except (sqlite3.Error, EditError, CatalogError) as error:
                self.failed.emit(format_error(error))
                continue
            if on_result:
                on_result(result)
            if is_write:
                self.written.emit()

    def flush(self) -> None:
        """Block until every queued operation has run."""
        if self._queue:
            wait_for_future(self._queue[-1].future)

    def wait_until_unlocked(self) -> None:
        """Block until the queue is empty and no other process holds the write lock."""
        self.flush()
        if self.is_locked():
            wait_for_future(self.submit_write(lambda db: None))

    def is_locked(self, timeout_s: float = 0) -> bool:
        """Return whether the write lock is held. A QGIS commit would then freeze, and fail."""
        with closing(connect(self._path, timeout_s)) as db:
            try:
                db.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                return "locked" in str(error)
        return False

    def close(self) -> None:
        """Finish every queued operation. Failures are reported, but no callback runs."""
        self._executor.shutdown()
        for queued in self._queue:
            if error := queued.future.exception():
                self.failed.emit(format_error(error))
        self._queue.clear()
        self._db.close()
