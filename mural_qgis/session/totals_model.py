"""The open catalog's totals, which `mural status` recomputes after each change.

That command also measures edited findings. It runs on a plain thread, because QGIS would show a
notification for every QgsTask.
"""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal

from ..base.resources import get_language
from ..base.timers import create_single_shot_timer
from ..catalog.reader import CatalogContents
from ..engine.client import find_engine, run_engine
from .survey_session import SurveySession

DEBOUNCE_MS = 300


class _CatalogState(NamedTuple):
    path: Path
    revisions: list[tuple]
    contents: CatalogContents


class _StatusRun(NamedTuple):
    state: _CatalogState
    future: Future
    feedback: QgsProcessingFeedback


class TotalsModel(QObject):
    """`result` is the last result of `mural status`. It is outdated while `is_stale` is true."""

    changed = pyqtSignal()
    _runFinished = pyqtSignal()

    def __init__(self, session: SurveySession) -> None:
        super().__init__()
        self._session, self._executor = session, ThreadPoolExecutor(1)
        self.result: dict[str, Any] | None = None
        self.error, self.is_stale = "", False
        self._state: _CatalogState | None = None
        self._run: _StatusRun | None = None
        self._timer = create_single_shot_timer(self, self._start_run)
        self._runFinished.connect(self._finish_run, Qt.ConnectionType.QueuedConnection)
        session.watcher.revisionChanged.connect(self._sync_state)
        session.changed.connect(self._sync_state)

    def _sync_state(self) -> None:
        catalog = self._session.catalog
        state = (
            _CatalogState(catalog.path, catalog.revisions, catalog.contents) if catalog else None
        )
        if state == self._state:
            return
        if not (state and self._state and state.path == self._state.path):
            self.result = None
            self._cancel_run()
        self._state = state
        self.invalidate()

    def invalidate(self) -> None:
        """Mark the totals as stale, and schedule their recomputation."""
        self.error, self.is_stale = "", bool(self._state and find_engine())
        if not self._timer.isActive():
            self._timer.start(DEBOUNCE_MS if self.result else 0)
        self.changed.emit()

    def _start_run(self) -> None:
        if self._state and self.is_stale and not self._run:
            arguments = ["status", str(self._state.path), f"--language={get_language()}"]
            feedback = QgsProcessingFeedback(False)
            future = self._executor.submit(run_engine, arguments, feedback)
            self._run = _StatusRun(self._state, future, feedback)
            future.add_done_callback(lambda _: self._runFinished.emit())

    def _finish_run(self) -> None:
        if not self._run:
            return
        run, self._run = self._run, None
        if not run.feedback.isCanceled():
            self.is_stale = run.state != self._state
            try:
                self.result = run.future.result()
            except QgsProcessingException as error:
                self.result, self.error = None, str(error)
            if catalog := self._session.catalog:
                catalog.checkpoint_wal()
            self._session.layers.show_derived_values()
            self.changed.emit()
        self._start_run()

    def _cancel_run(self) -> None:
        if self._run:
            self._run.feedback.cancel()

    def close(self) -> None:
        self._timer.stop()
        self._cancel_run()
        self._executor.shutdown()
        self._run = self._state = None
