"""The extensions: packages that add their own actions and algorithms to the plugin.

To add one, write an `Extension` class and a tuple of algorithm classes, and list both here.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from qgis.PyQt.QtWidgets import QAction

from ..session.context_protocol import ExtensionContext
from .adaptation import extension as adaptation
from .motifs import extension as motifs
from .reports import extension as reports
from .restoration import extension as restoration


class Extension(Protocol):
    """Each of `actions` appears in the menu, and also on the toolbar if it has an icon."""

    actions: dict[str, QAction]

    def unload(self) -> None:
        """Remove and delete the extension's widgets."""


# Each is constructed with `(iface, context)`, in the order of the toolbar.
EXTENSIONS: dict[str, Callable[[Any, ExtensionContext], Extension]] = {
    "reports": reports.ReportsExtension,
    "restoration": restoration.RestorationExtension,
    "motifs": motifs.MotifsExtension,
    "adaptation": adaptation.AdaptationExtension,
}
EXTENSION_ALGORITHMS = (
    *reports.ALGORITHMS,
    *restoration.ALGORITHMS,
    *motifs.ALGORITHMS,
    *adaptation.ALGORITHMS,
)
