"""Connections to signals of QGIS objects, which outlive the plugin."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.PyQt.QtCore import QObject


class SignalConnections:
    """A group of signal connections that are disconnected together."""

    def __init__(self) -> None:
        self._connections: list[Any] = []

    def connect(self, signal: Any, slot: Callable) -> None:
        self._connections.append(signal.connect(slot))

    def disconnect_all(self) -> None:
        while self._connections:
            QObject.disconnect(self._connections.pop())
