"""The motif dock, with its review and priority tabs, and the search across caves."""

from __future__ import annotations

from typing import Any

from qgis.gui import QgsDockWidget
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import QTabWidget

from ...base.resources import load_icon, tr
from ...base.survey_ref import SurveyRef
from ...base.tasks import TaskResult
from ...session.context_protocol import ExtensionContext
from ...ui.shortcuts import ShortcutFilter
from ...ui.widgets import create_action, show_extension_dock
from .algorithms import MotifsAlgorithm, PrioritiesAlgorithm, SearchAlgorithm, motif_events
from .layer import MOTIF_TABLE, create_motif_layer, read_motif_classes
from .priority_panel import PriorityPanel
from .review_panel import MotifReviewPanel
from .search_dialog import MotifSearchDialog

ALGORITHMS = (MotifsAlgorithm, PrioritiesAlgorithm, SearchAlgorithm)


class MotifsExtension:
    def __init__(self, iface: Any, context: ExtensionContext) -> None:
        self._iface, self._context = iface, context
        self.review = context.create_review_controller(MOTIF_TABLE)
        self.dock, self.tabs = QgsDockWidget(tr("Motifs")), QTabWidget()
        self.dock.setObjectName("MuralSurveyMotifs")
        self.detect_actions = [
            create_action(self.dock, tr("Find on this wall"), lambda: self._detect_motifs(False)),
            create_action(self.dock, tr("Find on all walls"), lambda: self._detect_motifs(True)),
        ]
        self.review_panel = MotifReviewPanel(iface, self.review, self.detect_actions)
        self.priority_panel = PriorityPanel(context)
        self.search_dialog = MotifSearchDialog(iface.mainWindow(), context)
        self.tabs.addTab(self.review_panel, tr("Review"))
        self.tabs.addTab(self.priority_panel, tr("Priorities"))
        self.dock.setWidget(self.tabs)
        iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.dock.hide()
        self.actions = {
            "motifs": create_action(self.dock, tr("Motifs"), self._open_dock),
            "search": create_action(self.dock, tr("Search motifs…"), self._open_search_dialog),
        }
        for name, action in self.actions.items():
            action.setIcon(load_icon(name))
        self._shortcut_filter = ShortcutFilter(iface.mapCanvas(), self.review_panel.find_handler)
        for widget in (iface.mapCanvas(), self.dock):
            widget.installEventFilter(self._shortcut_filter)
        # Deferred: the priority panel's visibility is known only after the dock is laid out.
        self._refresh_timer = QTimer(self.dock)
        self._refresh_timer.setSingleShot(True)
        self._refresh_timer.timeout.connect(self.priority_panel.refresh_rows)
        for signal in (self.tabs.currentChanged, self.dock.visibilityChanged, self.review.saved):
            signal.connect(self._schedule_priority_refresh)
        self.priority_panel.motifActivated.connect(self._show_motif)
        self.search_dialog.motifActivated.connect(self._show_motif)
        motif_events.detected.connect(self._on_motifs_detected)
        context.connect_survey_changed(self._on_survey_changed)

    def unload(self) -> None:
        motif_events.detected.disconnect(self._on_motifs_detected)
        self.review.saved.disconnect(self._schedule_priority_refresh)
        self.review.clear_current()
        self.review_panel.unload()
        self.dock.blockSignals(True)
        self._iface.removeDockWidget(self.dock)
        for qt_object in (self._shortcut_filter, self.search_dialog, self.dock):
            sip.delete(qt_object)

    def _schedule_priority_refresh(self, *_: Any) -> None:
        self._refresh_timer.start(0)

    def _load_motif_layer(self) -> None:
        """Add the motifs of the survey on the map, unless their layer is there already."""
        survey_ref = self._context.get_survey_ref()
        if self.review.layer is None and survey_ref and survey_ref.wall:
            classes = read_motif_classes(survey_ref.catalog)
            self.review_panel.set_classes(classes)
            self._context.add_layer(create_motif_layer(survey_ref, classes), table=MOTIF_TABLE)

    def _on_survey_changed(self) -> None:
        if not self.dock.isHidden():
            self._load_motif_layer()
        self.priority_panel.sync_catalog()

    def _open_dock(self) -> None:
        show_extension_dock(self._iface, self.dock)
        self._load_motif_layer()
        self.review.clear_current()
        self.review_panel.focus_map()

    def _open_search_dialog(self) -> None:
        if self._context.require_engine():
            self.search_dialog.show_for_current_cave()

    def _show_motif(self, survey_ref: SurveyRef, uid: str) -> None:
        self._context.show_survey(survey_ref)
        self._load_motif_layer()
        if self._context.get_survey_ref() == survey_ref and self.review.layer is not None:
            self._iface.setActiveLayer(self.review.layer)
            self.review.select_by_uid(uid)

    def _detect_motifs(self, on_all_walls: bool) -> None:
        survey_ref = self._context.get_survey_ref()
        if not (survey_ref and survey_ref.wall):
            self._context.messages.show_warning(tr("Open a cave and add a wall first."))
        elif self._context.require_engine():
            parameters = survey_ref.to_parameters()
            if on_all_walls:
                parameters = {"CATALOG": parameters["CATALOG"]}
            self._context.tasks.run(
                tr("Find motifs"), "mural:motifs", parameters, self._report_detection
            )

    def _report_detection(self, result: TaskResult) -> None:
        def show_count() -> None:
            text = tr("Proposed motifs left: {:,}").format(len(self.review.pending_fids))
            self._context.messages.show_success(text, result.notes)

        self.review.reload_queue(show_count)

    def _on_motifs_detected(self, survey_ref: SurveyRef) -> None:
        """Show the result, but never switch away from a survey that is on the map."""
        current = self._context.get_survey_ref()
        if not (current and current.wall):
            self._context.show_survey(survey_ref)
            current = self._context.get_survey_ref()
        if current and current.catalog == survey_ref.catalog:
            self._open_dock()
            self._schedule_priority_refresh()
