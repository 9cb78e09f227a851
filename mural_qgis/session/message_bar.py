"""The plugin's messages and progress bars in QGIS's message bar."""

from __future__ import annotations

import html
from collections.abc import Callable, Sequence
from typing import Any

from qgis.core import Qgis, QgsFeedback
from qgis.gui import QgsMessageBar, QgsMessageBarItem
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, pyqtSignal, pyqtSlot
from qgis.PyQt.QtWidgets import QProgressBar, QPushButton

from ..base.resources import TITLE, tr

Level = Qgis.MessageLevel


class _ProgressBar(QProgressBar):
    """A progress bar that is indeterminate until its first update."""

    def __init__(self) -> None:
        super().__init__()
        self.setMaximum(0)

    @pyqtSlot(float)
    def set_percent(self, percent: float) -> None:
        self.setMaximum(100)
        self.setValue(int(percent))


class MessageBarPresenter(QObject):
    """Shows plain text. A duration of 0 keeps a message until the user closes it."""

    _progressFinished = pyqtSignal(object)

    def __init__(self, message_bar: QgsMessageBar, parent: QObject) -> None:
        super().__init__(parent)
        self._message_bar = message_bar
        self._progressFinished.connect(self._remove_item)

    def show_message(self, text: str, level: Any, duration_s: int = 0) -> None:
        escaped_text = html.escape(text, quote=False)
        # An earlier success message would reappear when this one closes. And QGIS drops a
        # duplicate, even if another message hides the original.
        self._remove_items(
            lambda item: item.level() == Level.Success or item.text() == escaped_text
        )
        self._message_bar.pushMessage(TITLE, escaped_text, level, duration_s)

    def show_info(self, text: str, duration_s: int = 5) -> None:
        self.show_message(text, Level.Info, duration_s)

    def show_warning(self, text: str, duration_s: int = 8) -> None:
        self.show_message(text, Level.Warning, duration_s)

    def show_error(self, text: str) -> None:
        self.show_message(text, Level.Critical)

    def show_success(self, text: str, notes: Sequence[str] = ()) -> None:
        """Show `text` followed by the engine's `notes`."""
        message = " ".join(filter(None, (text, *notes)))
        self.show_message(message, Level.Success, 20 if notes else 6)

    def show_progress(self, title: str, feedback: QgsFeedback) -> Callable[[], None]:
        """Show the progress of `feedback` with a Cancel button.

        Returns:
            A thread-safe function that removes the progress bar.
        """
        item = self._message_bar.createMessage(TITLE, html.escape(title, quote=False))
        progress_bar, cancel_button = _ProgressBar(), QPushButton(tr("Cancel"))
        feedback.progressChanged.connect(progress_bar.set_percent)
        cancel_button.clicked.connect(feedback.cancel)
        item.layout().addWidget(progress_bar)
        item.layout().addWidget(cancel_button)
        self._message_bar.pushWidget(item, Level.Info)
        return lambda: self._progressFinished.emit(item)

    def remove_warnings(self) -> None:
        self._remove_items(lambda item: item.level() == Level.Warning)

    def remove_all_but_errors(self) -> None:
        self._remove_items(lambda item: item.level() != Level.Critical)

    def _remove_items(self, predicate: Callable[[QgsMessageBarItem], bool]) -> None:
        for item in self._message_bar.items():
            if item.title() == TITLE and predicate(item):
                self._remove_item(item)

    def _remove_item(self, item: QgsMessageBarItem) -> None:
        if not sip.isdeleted(item):
            self._message_bar.popWidget(item)
