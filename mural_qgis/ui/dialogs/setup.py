"""The dialog that installs or locates the engine."""

from __future__ import annotations

from qgis.core import QgsSettings
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QPlainTextEdit,
    QProgressBar,
    QVBoxLayout,
    QWidget,
)

from ...algorithms.setup import get_setup_description
from ...base.resources import tr
from ...base.tasks import AlgorithmTask, TaskResult
from ...engine.client import ENGINE_SETTING
from ...session.task_runner import TaskRunner
from ..widgets import create_label, create_row


class SetupDialog(QDialog):
    """Runs `mural:setup`. Closing the dialog cancels it."""

    engineReady = pyqtSignal()

    def __init__(self, parent: QWidget, tasks: TaskRunner) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Set up the engine"))
        self.setMinimumWidth(560)
        self._tasks = tasks
        self._task: AlgorithmTask | None = None
        self.bundle_directory = QgsFileWidget()
        self.bundle_directory.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.bundle_directory.lineEdit().setPlaceholderText(tr("Leave empty to download"))
        self.progress_bar, self.status_label = QProgressBar(), create_label()
        self.status_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.log_view = QPlainTextEdit()
        self.log_view.setReadOnly(True)
        buttons, roles = QDialogButtonBox(), QDialogButtonBox.ButtonRole
        self.start_button = buttons.addButton(tr("Set up"), roles.ActionRole)
        self.locate_button = buttons.addButton(tr("Use an installed engine…"), roles.ResetRole)
        self.cancel_button = buttons.addButton(tr("Cancel"), roles.RejectRole)
        for button in (self.locate_button, self.cancel_button):
            button.setAutoDefault(False)
        self.start_button.clicked.connect(self._start_setup)
        self.locate_button.clicked.connect(self._locate_engine)
        buttons.rejected.connect(self.reject)
        self.rejected.connect(lambda: self._task and self._task.cancel())
        layout = QVBoxLayout(self)
        layout.addWidget(create_label(get_setup_description()))
        layout.addLayout(create_row(tr("Offline bundle"), self.bundle_directory))
        for widget in (self.progress_bar, self.status_label, self.log_view, buttons):
            layout.addWidget(widget)
        self._set_state(None, "")

    def _set_state(self, task: AlgorithmTask | None, status: str, has_failed: bool = False) -> None:
        self._task = task
        for widget in (self.start_button, self.locate_button, self.bundle_directory):
            widget.setEnabled(task is None)
        self.start_button.setDefault(True)
        self.progress_bar.setVisible(task is not None)
        self.log_view.setVisible(has_failed and bool(self.log_view.toPlainText()))
        self.status_label.setText(status)
        self.adjustSize()

    def _start_setup(self) -> None:
        self.log_view.clear()
        self.progress_bar.setValue(0)
        parameters = {"BUNDLE": self.bundle_directory.filePath()}
        task = self._tasks.start("mural:setup", parameters, self._finish_setup)
        task.percentChanged.connect(self.progress_bar.setValue)
        task.stageChanged.connect(self.status_label.setText)
        task.outputReceived.connect(self.log_view.appendPlainText)
        self._set_state(task, tr("Preparing Python…"))

    def _finish_setup(self, result: TaskResult) -> None:
        self._set_state(None, result.error, bool(result.error))
        if result.outputs:
            QgsSettings().remove(ENGINE_SETTING)
            self._accept_engine()

    def _locate_engine(self) -> None:
        title = tr("Select the Mural Survey engine: the program named mural")
        path, _ = QFileDialog.getOpenFileName(self, title, "", "mural (mural mural.exe)")
        if path:
            QgsSettings().setValue(ENGINE_SETTING, path)
            self._accept_engine()

    def _accept_engine(self) -> None:
        self.accept()
        self.engineReady.emit()
