"""Actions on the displayed wall: scaling, detecting, renaming and removing a survey."""

from __future__ import annotations

from functools import partial
from typing import Any

from qgis.core import QgsGeometry
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...algorithms.catalog import POINT_PARAMETERS
from ...base.resources import tr
from ...base.tasks import TaskResult
from ...session.plugin_context import PluginContext
from ..dialogs.form_dialog import TextInputDialog
from ..widgets import ask_confirmation, create_action
from .editing import EditingActions


class WallActions(QObject):
    detectionFinished = pyqtSignal()

    def __init__(self, context: PluginContext, editing: EditingActions) -> None:
        super().__init__()
        self._context, self._session = context, context.session
        self._tasks, self._messages = context.tasks, context.messages
        self._window = window = context.iface.mainWindow()
        create_scale_dialog = partial(TextInputDialog, window, tr("Set scale"), tr("Set"))
        self.distance_dialog = create_scale_dialog(tr("Measured distance"), tr("As in 1.25m"))
        self.pixel_size_dialog = create_scale_dialog(tr("Pixel size"), tr("As in 0.5mm"))
        self.rename_dialog = TextInputDialog(window, tr("Rename wall"), tr("Rename"), tr("Wall"))
        self.dialogs = (self.distance_dialog, self.pixel_size_dialog, self.rename_dialog)
        self._point_parameters: dict[str, Any] = {}
        self.distance_dialog.accepted.connect(self._scale_by_distance)
        self.distance_dialog.finished.connect(editing.deactivate_tool)
        self.pixel_size_dialog.accepted.connect(self._scale_by_pixel_size)
        self.rename_dialog.accepted.connect(self._rename_wall)
        editing.segmentDrawn.connect(self._prompt_distance)
        self._session.surveyAboutToChange.connect(self._reject_dialogs)
        preview_tooltip = tr("Try the model on what is in view. Nothing is stored")
        self.actions = {
            "pixel_size": create_action(self, tr("Pixel size…"), self._prompt_pixel_size),
            "preview": create_action(
                self, tr("Try in view"), context.run_preview, tooltip=preview_tooltip
            ),
            "detect_wall": create_action(
                self, tr("This wall"), partial(self._detect_damage, all_walls=False), "mActionStart"
            ),
            "detect_cave": create_action(
                self, tr("All walls"), partial(self._detect_damage, all_walls=True)
            ),
            "rename": create_action(self, tr("Rename wall…"), self._prompt_wall_name),
            "remove": create_action(self, tr("Remove this survey…"), self._remove_survey),
        }

    def _reject_dialogs(self) -> None:
        """Close the dialogs, so that input for one wall is never applied to another."""
        for dialog in self.dialogs:
            if dialog.isVisible():
                dialog.reject()

    def _prompt_distance(self, segment: QgsGeometry) -> None:
        survey = self._session.survey
        assert survey
        self._point_parameters = dict(zip(POINT_PARAMETERS, segment.asPolyline()))
        length_px = segment.length() / survey.pixel_size
        text = tr("The points are {:,.0f} pixels apart.").format(length_px)
        if survey.is_scaled:
            text += " " + tr("At the current scale, that is {:.4g} m.").format(segment.length())
        self.distance_dialog.prompt(text)

    def _prompt_pixel_size(self) -> None:
        self.pixel_size_dialog.prompt(tr("The side of one of the mosaic's pixels, on the wall."))

    def _scale_by_distance(self) -> None:
        distance = self.distance_dialog.value_edit.text()
        self._set_scale(self.distance_dialog, self._point_parameters | {"DISTANCE": distance})

    def _scale_by_pixel_size(self) -> None:
        pixel_size = self.pixel_size_dialog.value_edit.text()
        self._set_scale(self.pixel_size_dialog, {"PIXEL_SIZE": pixel_size})

    def _set_scale(self, dialog: TextInputDialog, scale_parameters: dict[str, Any]) -> None:
        survey = self._session.survey

        def report_result(_result: TaskResult) -> None:
            self._messages.show_success(tr("The scale is set."))

        def report_error(message: str) -> None:
            if self._session.survey == survey:
                dialog.show_error(message)
            else:
                self._messages.show_error(message)

        if self._context.require_engine():
            parameters = self._context.get_survey_parameters() | scale_parameters
            self._tasks.run(tr("Set scale"), "mural:scale", parameters, report_result, report_error)

    def _detect_damage(self, all_walls: bool) -> None:
        def report_result(result: TaskResult) -> None:
            self._context.close_preview()
            text = tr("Findings: {:,}.").format(result.outputs["COUNT"])
            self._messages.show_success(text, result.notes)
            self.detectionFinished.emit()

        if self._context.require_engine():
            parameters = self._context.get_survey_parameters() | self._context.model_parameters
            if all_walls:
                parameters |= {"WALL": "", "SURVEY": ""}
            title = tr("Detecting on {}").format(parameters["WALL"] or tr("all walls"))
            self._tasks.run(title, "mural:survey", parameters, report_result)

    def set_complete(self, is_complete: bool) -> None:
        assert self._session.catalog and self._session.survey
        self._session.catalog.set_survey_complete(self._session.survey, is_complete)

    def _require_idle_engine(self) -> bool:
        """Save edits unless a task is running, which would recreate a renamed or removed wall."""
        if self._tasks.running:
            self._messages.show_warning(tr("Wait for the engine to finish, or cancel it."))
            return False
        return self._session.save_edits()

    def _prompt_wall_name(self) -> None:
        if self._session.survey and self._require_idle_engine():
            text = tr("All its surveys and findings take the new name.")
            self.rename_dialog.prompt(text, self._session.survey.wall)

    def _rename_wall(self) -> None:
        assert self._session.catalog and self._session.survey
        new_name = self.rename_dialog.value_edit.text()
        self._session.catalog.rename_wall(self._session.survey.wall, new_name)

    def _remove_survey(self) -> None:
        question = tr(
            "Remove the survey of wall '{wall}' on {survey}, with its scale and surveyed area? "
            "This cannot be undone. The mosaic is not deleted, and the findings that you worked "
            "on stay in the catalog, uncounted."
        )
        survey = self._session.survey
        if not survey or not self._require_idle_engine():
            return
        is_confirmed = ask_confirmation(self._window, question.format(**survey.key), tr("Remove"))
        if is_confirmed and self._session.catalog and self._session.survey == survey:
            self._session.catalog.remove_survey(survey)
