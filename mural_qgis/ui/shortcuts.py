"""Single-key shortcuts on the map canvas, which override QGIS's own while they are active."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.PyQt.QtCore import QEvent, QObject, Qt
from qgis.PyQt.QtGui import QKeySequence
from qgis.PyQt.QtWidgets import QApplication

from ..layers.map_tools import is_digitizing

AUTO_REPEAT_KEYS = ("N", "P")  # a held key must not apply decisions to unseen features


def focus_canvas(canvas: Any) -> None:
    """End the input in the focused field, and direct later keys to the shortcuts."""
    # In a floating dock, which is another window, `setFocus` alone leaves the field focused.
    if field := QApplication.focusWidget():
        field.clearFocus()
    canvas.setFocus()


class ShortcutFilter(QObject):
    """An event filter that dispatches key presses.

    Args:
        find_handler: Returns the handler of a key such as "A" or "Ctrl+Z", or None to leave
            the key to QGIS.
    """

    def __init__(
        self, canvas: Any, find_handler: Callable[[str], Callable[[], Any] | None]
    ) -> None:
        super().__init__()
        self._canvas, self._find_handler = canvas, find_handler

    def eventFilter(self, watched: QObject, event: Any) -> bool:
        event_type = event.type()
        if event_type not in (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress):
            return False
        key, modifier = QKeySequence(event.key()).toString(), Qt.KeyboardModifier
        command_modifiers = modifier.ControlModifier | modifier.AltModifier | modifier.MetaModifier
        if event.matches(QKeySequence.StandardKey.Undo):
            key = "Ctrl+Z"
        elif event.modifiers() & command_modifiers:
            return False
        if is_digitizing(self._canvas) or not (handler := self._find_handler(key)):
            return False
        event.accept()
        is_ignored_repeat = event.isAutoRepeat() and key not in AUTO_REPEAT_KEYS
        if event_type == QEvent.Type.KeyPress and not is_ignored_repeat:
            handler()
        return True
