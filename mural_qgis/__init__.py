"""The Mural Survey plugin for QGIS."""

from typing import Any


def classFactory(iface: Any) -> Any:
    from .plugin import MuralPlugin

    return MuralPlugin(iface)
