"""Detecting changes to the open catalog by the plugin, the engine or another program."""

from __future__ import annotations

import sqlite3
from typing import NamedTuple

from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ..base.modal_wait import is_edit_in_progress
from ..base.resources import tr
from ..catalog.reader import CatalogContents
from .catalog_session import CatalogSession

POLL_INTERVAL_MS = 1000


class _Snapshot(NamedTuple):
    contents: CatalogContents
    revisions: list[tuple]
    last_run_fids: tuple
    data_version: int


class CatalogWatcher(QObject):
    """Polls a catalog, and emits a signal for each kind of change."""

    contentsChanged = pyqtSignal()  # also emitted by the first poll
    contentsUnchanged = pyqtSignal()
    crsChanged = pyqtSignal()  # the first wall has a real CRS, or a scale replaced a wrong one
    runAdded = pyqtSignal()
    revisionChanged = pyqtSignal()  # findings or a surveyed area changed
    dataChanged = pyqtSignal()  # any table changed
    readFailed = pyqtSignal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._catalog: CatalogSession | None = None
        self._snapshot: _Snapshot | None = None
        self._timer = QTimer(self)
        self._timer.timeout.connect(self.poll)

    def start(self, catalog: CatalogSession) -> None:
        self._catalog = catalog
        self._timer.start(POLL_INTERVAL_MS)

    def stop(self) -> None:
        self._timer.stop()
        self._catalog = self._snapshot = None

    def schedule_poll(self) -> None:
        """Poll when control returns to the event loop."""
        self._timer.start(0)

    def poll(self) -> None:
        self._timer.setInterval(POLL_INTERVAL_MS)
        if (catalog := self._catalog) is None or is_edit_in_progress():
            return
        try:
            catalog.refresh()
        except sqlite3.Error as error:  # for example, its disk was disconnected
            self.readFailed.emit(tr("{} cannot be read: {}").format(catalog.path, error))
            return
        previous = self._snapshot
        self._snapshot = current = _Snapshot(
            catalog.contents, catalog.revisions, catalog.last_run_fids, catalog.data_version
        )
        if previous is None:
            self.contentsChanged.emit()
        elif current.contents.crs != previous.contents.crs:
            self.crsChanged.emit()
        else:
            self._emit_changes(previous, current)

    def _emit_changes(self, previous: _Snapshot, current: _Snapshot) -> None:
        if current.contents != previous.contents:
            self.contentsChanged.emit()
        else:
            self.contentsUnchanged.emit()
        if current.last_run_fids != previous.last_run_fids:
            self.runAdded.emit()
        if current.revisions != previous.revisions:
            self.revisionChanged.emit()
        if current.data_version != previous.data_version:
            self.dataChanged.emit()
