"""Calls on the main thread, for algorithms that run on a worker thread.

Layouts need the main thread. So does opening a catalog as a layer: QGIS shares one GDAL dataset
among a file's layers, and two threads that open layers can deadlock on its mutexes.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QObject, QThread, pyqtSignal, pyqtSlot


def is_main_thread() -> bool:
    return QThread.currentThread() == QgsApplication.instance().thread()


class _MainThreadCall(QObject):
    requested = pyqtSignal()

    def __init__(self, function: Callable[[], Any]) -> None:
        super().__init__()
        self._function, self.future = function, Future[Any]()

    @pyqtSlot()
    def call_function(self) -> None:
        try:
            self.future.set_result(self._function())
        except Exception as error:
            self.future.set_exception(error)


def call_on_main_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Block until `function(*arguments)` has run there, and return its result or raise."""
    call = _MainThreadCall(lambda: function(*arguments))
    call.moveToThread(QgsApplication.instance().thread())
    call.requested.connect(call.call_function)
    call.requested.emit()  # a direct call on the main thread, and a queued one from any other
    return call.future.result()
