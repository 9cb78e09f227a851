"""The toolbar actions for quantities, map sheets, exports and comparisons."""

from __future__ import annotations

import html
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsExpression, QgsProject
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QAction, QPushButton, QWidget

from ...base.resources import TITLE, load_icon, tr
from ...base.survey_ref import SurveyRef
from ...base.tasks import TaskResult
from ...session.context_protocol import ExtensionContext
from ...ui.table_query import TableOutput
from ...ui.widgets import create_action
from .algorithms import AreaAlgorithm, CompareAlgorithm, ExportAlgorithm, QueryAlgorithm
from .area_dialog import AreaDialog
from .change_view import ChangeDialog, create_change_layer
from .dialogs import (
    CompareDialog,
    ParameterDialog,
    create_change_sheet_dialog,
    create_export_dialog,
    create_sheets_dialog,
)
from .sheets.algorithm import SHEET_KINDS, SheetsAlgorithm

ALGORITHMS = (AreaAlgorithm, QueryAlgorithm, SheetsAlgorithm, ExportAlgorithm, CompareAlgorithm)


class ReportsExtension:
    """`parameter_dialogs` are keyed by the name of the algorithm that each runs."""

    def __init__(self, iface: Any, context: ExtensionContext) -> None:
        self._iface, self._context, window = iface, context, iface.mainWindow()
        self._change_layer_id = ""
        self.area_dialog = AreaDialog(window, context)
        self.area_dialog.locationActivated.connect(self._show_location)
        self.change_dialog = ChangeDialog(window)
        self.change_sheet_dialog = sheet_dialog = create_change_sheet_dialog(window)
        self.change_dialog.accepted.connect(lambda: sheet_dialog.open_for_survey(None))
        sheet_dialog.accepted.connect(partial(self._run_algorithm, "sheets", sheet_dialog))
        self.parameter_dialogs: dict[str, ParameterDialog] = {
            "sheets": create_sheets_dialog(window),
            "export": create_export_dialog(window),
            "compare": CompareDialog(window),
        }
        self.actions = {
            "area": _create_dialog_action("area", self.area_dialog, self._open_area_dialog)
        }
        for name, dialog in self.parameter_dialogs.items():
            open_dialog = partial(self._open_parameter_dialog, dialog)
            self.actions[name] = _create_dialog_action(name, dialog, open_dialog)
            dialog.accepted.connect(partial(self._run_algorithm, name, dialog))

    def unload(self) -> None:
        for dialog in (
            self.area_dialog,
            self.change_dialog,
            self.change_sheet_dialog,
            *self.parameter_dialogs.values(),
        ):
            sip.delete(dialog)

    def _open_area_dialog(self) -> None:
        if not self._context.require_engine():
            return
        survey_ref, source = self._context.get_survey_ref(), self.area_dialog.source_field.text()
        # A directory remains the source as long as it contains the open catalog.
        if survey_ref and not (
            source and survey_ref.catalog.is_relative_to(Path(source).resolve())
        ):
            source = str(survey_ref.catalog)
        self.area_dialog.show()
        self.area_dialog.raise_()
        self.area_dialog.set_source(source)

    def _show_location(self, survey_ref: SurveyRef, uid: str) -> None:
        self._context.show_survey(survey_ref)
        if uid and (layer := self._context.get_damage_layer()) is not None:
            layer.selectByExpression(QgsExpression.createFieldEqualityExpression("uid", uid))
            if layer.selectedFeatureCount():
                self._iface.mapCanvas().zoomToSelected(layer)

    def _open_parameter_dialog(self, dialog: ParameterDialog) -> None:
        if self._context.require_engine():
            dialog.open_for_survey(self._context.get_survey_ref())

    def _run_algorithm(self, name: str, dialog: ParameterDialog) -> None:
        parameters = dialog.get_parameters()
        on_success: Callable[[TaskResult], None] = self._report_output_file
        if name == "compare":
            on_success = partial(self._show_comparison, Path(parameters["CATALOG"]))
        self._context.tasks.run(dialog.windowTitle(), f"mural:{name}", parameters, on_success)

    def _report_output_file(self, result: TaskResult) -> None:
        path, message_bar = result.outputs["OUTPUT"], self._iface.messageBar()
        names = [Path(line).name for line in result.outputs.get("FILES", path).splitlines()]
        text = " ".join([tr("Wrote {}.").format(", ".join(names)), *result.notes])
        message = message_bar.createMessage(TITLE, html.escape(text, quote=False))
        callbacks = {tr("Open"): lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(path))}
        if layout_name := result.outputs.get("LAYOUT"):
            callbacks[tr("Edit layout")] = lambda: self._open_layout_designer(layout_name)
        for label, callback in callbacks.items():
            message.layout().addWidget(button := QPushButton(label))
            button.clicked.connect(callback)
        level = Qgis.MessageLevel.Warning if result.notes else Qgis.MessageLevel.Success
        message_bar.pushWidget(message, level, 0)

    def _open_layout_designer(self, layout_name: str) -> None:
        if layout := QgsProject.instance().layoutManager().layoutByName(layout_name):
            self._iface.openLayoutDesigner(layout)

    def _show_comparison(self, catalog: Path, result: TaskResult) -> None:
        table = TableOutput.from_task_result(result)
        self.change_dialog.table.show_result(table)
        survey_ref = SurveyRef(catalog.resolve(), table.rows[0]["wall"], table.rows[0]["survey"])
        self.change_sheet_dialog.fixed_parameters = {
            "WALL": survey_ref.wall,
            "SURVEY": survey_ref.survey,
            "PAGES": [SHEET_KINDS.index("change")],
        }
        self.change_sheet_dialog.catalog_field.setFilePath(str(survey_ref.catalog))
        self._context.show_survey(survey_ref)
        if self._context.get_survey_ref() == survey_ref:
            QgsProject.instance().removeMapLayer(self._change_layer_id)
            self._context.add_layer(layer := create_change_layer(survey_ref.catalog, table.rows))
            self._change_layer_id = layer.id()
        self.change_dialog.show()


def _create_dialog_action(icon_name: str, dialog: QWidget, callback: Callable[[], None]) -> QAction:
    action = create_action(dialog, f"{dialog.windowTitle()}…", callback)
    action.setIcon(load_icon(icon_name))
    return action
