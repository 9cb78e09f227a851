"""The dock and toolbar action of model adaptation."""

from __future__ import annotations

from typing import Any

from qgis.gui import QgsDockWidget
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt

from ...base.resources import load_icon, tr
from ...session.context_protocol import ExtensionContext
from ...ui.widgets import create_action, show_extension_dock
from .algorithms import RememberAlgorithm, TeachAlgorithm
from .panel import AdaptationPanel

ALGORITHMS = (TeachAlgorithm, RememberAlgorithm)


class AdaptationExtension:
    def __init__(self, iface: Any, context: ExtensionContext) -> None:
        self._iface = iface
        self.panel = AdaptationPanel(iface.mapCanvas(), context)
        self.dock = QgsDockWidget(tr("Teach"))
        self.dock.setObjectName("MuralSurveyTeaching")  # QGIS saves the window state under it
        self.dock.setWidget(self.panel)
        iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.dock.hide()
        self.dock.closed.connect(self._deactivate_marking)
        teach_action = create_action(self.dock, tr("Teach the model a cave"), self._open_dock)
        teach_action.setIcon(load_icon("teach"))
        self.actions = {"teach": teach_action}
        context.connect_survey_changed(self._on_survey_changed)

    def unload(self) -> None:
        self._deactivate_marking()
        self.dock.blockSignals(True)
        self._iface.removeDockWidget(self.dock)
        sip.delete(self.panel.brush)
        sip.delete(self.dock)

    def _deactivate_marking(self) -> None:
        self._iface.mapCanvas().unsetMapTool(self.panel.brush)
        self.panel.marks.remove_layers()

    def _on_survey_changed(self) -> None:
        if not self.dock.isHidden():
            self.panel.sync_state()

    def _open_dock(self) -> None:
        show_extension_dock(self._iface, self.dock)
        self.panel.sync_state()
