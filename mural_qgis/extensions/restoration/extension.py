"""The toolbar actions of virtual restoration."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import Qgis
from qgis.PyQt import sip

from ...base.resources import load_icon, tr
from ...base.survey_ref import SurveyRef
from ...base.tasks import TaskResult
from ...catalog.reader import load_contents
from ...session.context_protocol import ExtensionContext
from ...ui.widgets import create_action
from .algorithm import RestoreAlgorithm, restoration_events
from .dialog import RestoreDialog
from .display import ReconstructionDisplay

ALGORITHMS = (RestoreAlgorithm,)
TOGGLE_SHORTCUT = "F9"


class RestorationExtension:
    def __init__(self, iface: Any, context: ExtensionContext) -> None:
        self._iface, self._context = iface, context
        self.dialog = RestoreDialog(iface.mainWindow())
        self.display = ReconstructionDisplay(iface.mapCanvas(), context)
        restore_action = create_action(self.dialog, tr("Restore virtually…"), self._open_dialog)
        restore_action.setIcon(load_icon("restore"))
        toggle_action = create_action(
            self.dialog, tr("Original or reconstruction"), self._toggle_reconstruction
        )
        toggle_action.setIcon(load_icon("toggle_reconstruction"))
        self.actions = {"restore": restore_action, "toggle": toggle_action}
        iface.registerMainWindowAction(toggle_action, TOGGLE_SHORTCUT)
        self.dialog.addAction(toggle_action)  # the dialog has the keyboard focus after a preview
        self.dialog.accepted.connect(lambda: self._start_restoration(is_preview=False))
        self.dialog.preview_button.clicked.connect(lambda: self._start_restoration(is_preview=True))
        context.connect_survey_changed(self.dialog.reject)
        restoration_events.aboutToReplace.connect(self._release_files)
        restoration_events.restored.connect(self._show_restoration)

    def unload(self) -> None:
        restoration_events.aboutToReplace.disconnect(self._release_files)
        restoration_events.restored.disconnect(self._show_restoration)
        self._iface.unregisterMainWindowAction(self.actions["toggle"])
        self.display.unload()
        sip.delete(self.dialog)

    def _require_survey(self) -> SurveyRef | None:
        """Return the survey on the map. If it or the engine is missing, show a message."""
        survey_ref = self._context.get_survey_ref()
        if not (survey_ref and survey_ref.wall):
            self._context.messages.show_warning(tr("Open a cave and add a wall first."))
            return None
        return survey_ref if self._context.require_engine() else None

    def _open_dialog(self) -> None:
        if survey_ref := self._require_survey():
            self.dialog.load_choices(survey_ref.wall, load_contents(survey_ref.catalog).classes)
            self.dialog.show()

    def _start_restoration(self, is_preview: bool) -> None:
        parameters, scope = self.dialog.get_parameters(), self.dialog.scope_box.currentData()
        if scope == "selection":
            if not (uids := self._context.get_selected_uids()):
                self._context.messages.show_warning(tr("Select some findings first."))
                self.dialog.show()
                return
            parameters["UIDS"] = "\n".join(map(str, uids))
        if is_preview:
            parameters |= {"EXTENT": self._context.get_visible_extent(), "FOLDER": None}
        elif scope == "cave":
            parameters |= {"WALL": None, "SURVEY": None}
        self._run_algorithm(tr("Restoring"), parameters)

    def _toggle_reconstruction(self) -> None:
        if not self.display.toggle_visibility():
            self._run_algorithm(tr("Loading the reconstruction"), {"EXISTING": True})

    def _run_algorithm(self, title: str, parameters: dict[str, Any]) -> None:
        if survey_ref := self._require_survey():
            directory = self.dialog.directory_field.filePath()
            parameters = survey_ref.to_parameters() | {"FOLDER": directory} | parameters
            self._context.tasks.run(title, "mural:restore", parameters, self._report_success)

    def _report_success(self, result: TaskResult) -> None:
        shortcut = self.actions["toggle"].shortcut().toString()
        hint = tr("{} switches between the original and the reconstruction.").format(shortcut)
        text = " ".join([*result.notes, hint])
        self._context.messages.show_message(text, Qgis.MessageLevel.Success, 12)

    def _release_files(self, catalog: Path) -> None:
        survey_ref = self._context.get_survey_ref()
        if survey_ref and survey_ref.catalog.resolve() == catalog:
            self.display.remove_layers()

    def _show_restoration(
        self, catalog: Path, restoration: dict[str, Any], is_preview: bool
    ) -> None:
        survey_ref = SurveyRef(catalog, restoration["wall"], restoration["survey"])
        if self._context.get_survey_ref() is None:
            self._context.show_survey(survey_ref)
        if self._context.get_survey_ref() == survey_ref:
            self.display.show_restoration(restoration, is_preview)
