"""Running Processing algorithms in the background."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..base.resources import tr
from ..base.tasks import AlgorithmTask, TaskResult
from .message_bar import MessageBarPresenter


class TaskRunner(QObject):
    """Starts tasks, and holds a reference to each in `running`, because Qt does not."""

    runningChanged = pyqtSignal()

    def __init__(self, messages: MessageBarPresenter, parent: QObject) -> None:
        super().__init__(parent)
        self.running: list[AlgorithmTask] = []
        self._messages = messages
        self._is_closed = False

    def is_running(self, algorithm_id: str) -> bool:
        return any(task.algorithm_id == algorithm_id for task in self.running)

    def start(
        self,
        algorithm_id: str,
        parameters: dict[str, Any],
        on_finished: Callable[[TaskResult], None],
    ) -> AlgorithmTask:
        """Start a task silently. `on_finished` also receives a failure or a cancellation."""
        task = AlgorithmTask(algorithm_id)

        def finish_task(result: TaskResult) -> None:
            self.running.remove(task)
            if not self._is_closed:
                self.runningChanged.emit()
                on_finished(result)

        task.start(parameters, finish_task)
        self.running.append(task)
        self.runningChanged.emit()
        return task

    def run(
        self,
        title: str,
        algorithm_id: str,
        parameters: dict[str, Any],
        on_success: Callable[[TaskResult], None],
        on_error: Callable[[str], None] | None = None,
    ) -> None:
        """Start a task with a progress bar labelled `title` and a Cancel button.

        Args:
            on_error: Receives the error message. By default, the message bar shows it.
        """

        def report_result(result: TaskResult) -> None:
            remove_progress_bar()
            if result.error:
                (on_error or self._messages.show_error)(result.error)
            elif result.outputs:
                on_success(result)
            else:
                self._messages.show_info(tr("Cancelled."))

        task = self.start(algorithm_id, parameters, report_result)
        remove_progress_bar = self._messages.show_progress(title, task)

    def close(self) -> None:
        """Cancel every task, and wait until all have released the plugin's objects."""
        self._is_closed = True
        for task in list(self.running):
            task.cancel()
        while self.running:
            QgsApplication.processEvents()
