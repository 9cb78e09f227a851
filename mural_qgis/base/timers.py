"""Timers that debounce frequent events."""

from __future__ import annotations

from collections.abc import Callable

from qgis.PyQt.QtCore import QObject, QTimer


def create_single_shot_timer(
    parent: QObject, callback: Callable[[], None], interval_ms: int = 0
) -> QTimer:
    """Return a stopped timer that calls `callback` once, `interval_ms` after its last start."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.setInterval(interval_ms)
    timer.timeout.connect(callback)
    return timer
