"""The plugin's entry point: it registers the provider, toolbar, menu, dock and extensions."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QAction

from .base.resources import TITLE, install_translator, load_icon, tr
from .extensions.registry import EXTENSIONS, Extension
from .provider import MuralProvider
from .session.plugin_context import PluginContext
from .ui.dialogs.setup import SetupDialog
from .ui.dock import SurveyDock
from .ui.widgets import create_action


class MuralPlugin:
    """`iface` is None under qgis_process, which calls only `initProcessing` and `unload`."""

    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: MuralProvider | None = None
        self.actions: dict[str, QAction] = {}
        self.extensions: dict[str, Extension] = {}
        self._translator = install_translator()

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = MuralProvider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        self.context = PluginContext(self.iface)
        self.dock = SurveyDock(self.context)
        self.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.setup_dialog = SetupDialog(self.iface.mainWindow(), self.context.tasks)
        self.setup_dialog.engineReady.connect(self._handle_engine_ready)
        self.context.engineSetupRequested.connect(self.setup_dialog.open)
        self.toolbar = self.iface.addToolBar(TITLE)
        self.toolbar.setObjectName("MuralSurveyToolbar")
        toggle_action = QAction(load_icon("survey"), tr("Survey panel"), self.toolbar)
        self.dock.setToggleVisibilityAction(toggle_action)
        self.actions |= {"toggle_dock": toggle_action, "detect": self.dock.named_actions["detect"]}
        for name, create_extension in EXTENSIONS.items():
            self.extensions[name] = create_extension(self.iface, self.context)
            self.actions |= self.extensions[name].actions
        self.actions["setup"] = create_action(
            self.toolbar, tr("Set up engine…"), self.setup_dialog.open
        )
        self.menu = self.iface.pluginMenu().addMenu(load_icon("survey"), TITLE)
        for action in self.actions.values():
            self.menu.addAction(action)
            if not action.icon().isNull():
                self.toolbar.addAction(action)
        self.context.session.restore_from_project()

    def _handle_engine_ready(self) -> None:
        self.dock.sync_state()
        self.dock.totals.invalidate()
        self.context.messages.show_success(tr("The engine is ready."))

    def unload(self) -> None:
        if self.actions:
            self.context.unload()
            for extension in self.extensions.values():
                extension.unload()
            self.dock.unload()
            for qt_object in (self.menu, self.toolbar, self.setup_dialog, self.context):
                sip.delete(qt_object)
        if self.provider is not None and not sip.isdeleted(self.provider):
            QgsApplication.processingRegistry().removeProvider(self.provider)
        if self._translator is not None:
            QgsApplication.removeTranslator(self._translator)
