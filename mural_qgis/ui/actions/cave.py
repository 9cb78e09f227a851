"""Actions on a cave: creating, opening and packing its catalog, and adding walls."""

from __future__ import annotations

from datetime import date
from itertools import count
from pathlib import Path

from qgis.core import QgsRasterLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog

from ...algorithms.engine_algorithm import CATALOG_FILTER
from ...base.resources import load_icon, tr
from ...base.survey_ref import SurveyRef
from ...base.tasks import TaskResult
from ...session.plugin_context import PluginContext
from ..dialogs.classes import ClassesDialog
from ..dialogs.survey_forms import CaveDialog, DetectDialog, WallDialog, get_default_directory
from ..widgets import create_action


def _find_unused_path(parent_directory: Path, name: str) -> Path:
    """Return the first of NAME, NAME-2 and so on that does not exist in `parent_directory`."""
    paths = (parent_directory / (f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(path for path in paths if not path.exists())


class CaveActions(QObject):
    wallAdded = pyqtSignal()
    detectionFinished = pyqtSignal()

    def __init__(self, context: PluginContext) -> None:
        super().__init__()
        self._context, self._session = context, context.session
        self._tasks, self._messages = context.tasks, context.messages
        self._window = window = context.iface.mainWindow()
        self.cave_dialog, self.wall_dialog = CaveDialog(window), WallDialog(window)
        self.detect_dialog, self.classes_dialog = DetectDialog(window), ClassesDialog(window)
        self.dialogs = (self.cave_dialog, self.wall_dialog, self.detect_dialog, self.classes_dialog)
        self.cave_dialog.accepted.connect(self._create_cave)
        self.wall_dialog.accepted.connect(self._add_wall)
        self.detect_dialog.accepted.connect(self._detect_damage)
        definitions = (
            ("new", tr("New cave…"), self._open_cave_dialog, "mActionFileNew"),
            ("open", tr("Open cave…"), self._prompt_open_catalog, "mActionFileOpen"),
            ("demo", tr("Practise on a synthetic cave…"), self._prompt_create_demo, ""),
            ("add", tr("Add wall…"), self._open_wall_dialog, "symbologyAdd"),
            ("detect", tr("Detect damage in a mosaic…"), self._open_detect_dialog, ""),
            ("classes", tr("Classes…"), self._open_classes_dialog, ""),
            ("pack", tr("Pack cave…"), self._prompt_pack_cave, ""),
            ("relink", tr("Find missing mosaics…"), self._prompt_relink_mosaics, ""),
            ("clean", tr("Delete superseded proposals"), self._delete_superseded, ""),
            ("close", tr("Close cave"), self._session.close_catalog, ""),
        )
        self.actions = {
            name: create_action(self, text, callback, icon)
            for name, text, callback, icon in definitions
        }
        self.actions["detect"].setIcon(load_icon("detect"))

    def _get_catalog_parameter(self) -> dict[str, str]:
        assert self._session.catalog
        return {"CATALOG": str(self._session.catalog.path)}

    def _show_output_catalog(self, result: TaskResult) -> None:
        self._session.show_survey(SurveyRef(Path(result.outputs["CATALOG"])))

    def _prompt_directory(self, title: str) -> Path | None:
        """Prompt for a directory. Return None if the user cancels or no engine is installed."""
        if not self._context.require_engine():
            return None
        directory = QFileDialog.getExistingDirectory(self._window, title, get_default_directory())
        return Path(directory) if directory else None

    def _open_cave_dialog(self) -> None:
        if self._context.require_engine():
            self.cave_dialog.open()

    def _create_cave(self) -> None:
        dialog = self.cave_dialog

        def show_cave(result: TaskResult) -> None:
            dialog.cave_edit.clear()
            self._show_output_catalog(result)

        parameters = dialog.get_parameters()
        self._tasks.run(tr("New cave"), "mural:new", parameters, show_cave, dialog.show_error)

    def _prompt_open_catalog(self) -> None:
        path, _ = QFileDialog.getOpenFileName(
            self._window, tr("Open a cave's catalog"), get_default_directory(), CATALOG_FILTER
        )
        if path:
            self._session.show_survey(SurveyRef(Path(path)))

    def _prompt_create_demo(self) -> None:
        if parent_directory := self._prompt_directory(tr("Select a directory for the demo caves")):
            self.create_demo(parent_directory)

    def create_demo(self, parent_directory: Path) -> None:
        """Create the demo caves in a new subdirectory of `parent_directory`; open the largest."""

        def show_demo(result: TaskResult) -> None:
            self._show_output_catalog(result)
            self.detectionFinished.emit()

        parameters = {"OUTPUT": str(_find_unused_path(parent_directory, "mural-demo"))}
        self._tasks.run(tr("Create the demo caves"), "mural:demo", parameters, show_demo)

    def _open_wall_dialog(self) -> None:
        if (catalog := self._session.catalog) and self._context.require_engine():
            walls = dict.fromkeys(survey.wall for survey in catalog.contents.surveys)
            self.wall_dialog.set_wall_choices(list(walls))
            mosaic_file = self.wall_dialog.mosaic_file
            mosaic_file.setDefaultRoot(mosaic_file.defaultRoot() or get_default_directory())
            self.wall_dialog.open()

    def _add_wall(self) -> None:
        dialog = self.wall_dialog

        def show_wall(result: TaskResult) -> None:
            dialog.clear_mosaic_fields()
            outputs = result.outputs
            survey_ref = SurveyRef(Path(outputs["CATALOG"]), outputs["WALL"], outputs["SURVEY"])
            self._session.show_survey(survey_ref)
            self._messages.show_success("", result.notes)
            self.wallAdded.emit()

        parameters = self._get_catalog_parameter() | dialog.get_parameters()
        title = Path(parameters["INPUT"]).name
        self._tasks.run(title, "mural:add", parameters, show_wall, dialog.show_error)

    def _open_detect_dialog(self) -> None:
        if not self._context.require_engine():
            return
        dialog, active_layer = self.detect_dialog, self._context.iface.activeLayer()
        if isinstance(active_layer, QgsRasterLayer) and not dialog.mosaic_file.filePath():
            dialog.mosaic_file.setFilePath(active_layer.source())
        if self._session.catalog:
            dialog.catalog_file.setFilePath(str(self._session.catalog.path))
        dialog.open()

    def _detect_damage(self) -> None:
        dialog = self.detect_dialog

        def report_result(result: TaskResult) -> None:
            dialog.clear_mosaic_fields()
            text = tr("Findings: {:,}.").format(result.outputs["COUNT"])
            self._messages.show_success(text, result.notes)
            self.detectionFinished.emit()

        parameters = dialog.get_parameters() | self._context.model_parameters
        title = Path(parameters["INPUT"]).name
        self._tasks.run(title, "mural:detect", parameters, report_result, dialog.show_error)

    def _open_classes_dialog(self) -> None:
        if self._session.catalog and self._session.save_edits():
            self.classes_dialog.edit_classes(self._session.catalog)

    def _prompt_pack_cave(self) -> None:
        if parent_directory := self._prompt_directory(
            tr("Select a directory. The copy gets a new subdirectory")
        ):
            self.pack_cave(parent_directory)

    def pack_cave(self, parent_directory: Path) -> None:
        """Pack the open cave into a new directory under `parent_directory`."""

        def report_result(result: TaskResult) -> None:
            text = tr("The cave is packed in {}.").format(result.outputs["OUTPUT"])
            self._messages.show_success(text, result.notes)

        parameters = self._get_catalog_parameter()
        name = f"{Path(parameters['CATALOG']).stem}-{date.today()}"
        parameters["OUTPUT"] = str(_find_unused_path(parent_directory, name))
        self._tasks.run(tr("Pack cave"), "mural:pack", parameters, report_result)

    def _prompt_relink_mosaics(self) -> None:
        if directory := self._prompt_directory(
            tr("Select the directory that contains the mosaics")
        ):
            self.relink_mosaics(directory)

    def relink_mosaics(self, directory: Path) -> None:
        """Search `directory` for the open cave's missing mosaics."""

        def report_result(result: TaskResult) -> None:
            self._session.reconfigure_layers()
            text = tr("Mosaics relinked: {}.").format(result.outputs["COUNT"])
            self._messages.show_success(text, result.notes)

        parameters = self._get_catalog_parameter() | {"FOLDER": str(directory)}
        self._tasks.run(tr("Find missing mosaics"), "mural:relink", parameters, report_result)

    def _delete_superseded(self) -> None:
        def report_result(result: TaskResult) -> None:
            self._messages.show_success(
                tr("Superseded proposals deleted: {:,}.").format(result.outputs["COUNT"])
            )

        if self._context.require_engine():
            title = self.actions["clean"].text()
            self._tasks.run(title, "mural:clean", self._get_catalog_parameter(), report_result)
