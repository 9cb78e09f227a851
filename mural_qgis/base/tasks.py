"""One background run of a Processing algorithm."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
)
from qgis.PyQt.QtCore import QTimer, pyqtSignal


@dataclass(frozen=True)
class TaskResult:
    """The result of a task. If `outputs` and `error` are both empty, it was cancelled."""

    outputs: dict[str, Any]
    notes: list[str]
    error: str


class AlgorithmTask(QgsProcessingFeedback):
    """Runs an algorithm and collects its messages. The inherited `cancel` stops it."""

    percentChanged = pyqtSignal(int)
    stageChanged = pyqtSignal(str)
    outputReceived = pyqtSignal(str)

    def __init__(self, algorithm_id: str) -> None:
        super().__init__()
        self.algorithm_id = algorithm_id
        self.progressChanged.connect(lambda percent: self.percentChanged.emit(int(percent)))
        self._notes: list[str] = []
        self._errors: list[str] = []
        self._context = QgsProcessingContext()
        self._context.setProject(QgsProject.instance())
        self._qgis_task: QgsProcessingAlgRunnerTask | None = None

    def start(self, parameters: dict[str, Any], on_finished: Callable[[TaskResult], None]) -> None:
        """Start the algorithm. The caller must keep this object alive until `on_finished`."""

        def report_result(succeeded: bool, outputs: dict[str, Any]) -> None:
            error = "" if succeeded or not self._errors else self._errors[0]
            on_finished(TaskResult(outputs if succeeded else {}, self._notes, error))

        algorithm = QgsApplication.processingRegistry().algorithmById(self.algorithm_id)
        self._qgis_task = QgsProcessingAlgRunnerTask(algorithm, parameters, self._context, self)
        if self._qgis_task.isCanceled():  # preparation failed, so QGIS never emits `executed`
            QTimer.singleShot(0, lambda: report_result(False, {}))
        else:
            self._qgis_task.executed.connect(report_result)
            QgsApplication.taskManager().addTask(self._qgis_task)

    def setProgressText(self, text: str) -> None:
        self.stageChanged.emit(text)

    def pushConsoleInfo(self, info: str) -> None:
        self.outputReceived.emit(info)

    def pushInfo(self, info: str) -> None:
        self._notes.append(info)

    def reportError(self, error: str, fatalError: bool = False) -> None:
        # QGIS prefixes the exception of a Python algorithm with its traceback.
        self._errors.append(error.strip().rsplit("QgsProcessingException: ", 1)[-1])
