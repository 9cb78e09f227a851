"""The Processing algorithm `mural:restore`."""

from __future__ import annotations

import shutil
from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputMultipleLayers,
    QgsProcessingOutputRasterLayer,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsProcessingUtils,
    QgsProject,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...algorithms.engine_algorithm import (
    SURVEY_OPTIONS,
    EngineAlgorithm,
    Values,
    can_access_project,
)
from ...algorithms.report_algorithm import split_class_names
from ...base.resources import tr
from ...catalog.reader import load_contents

MAX_GROW_PX = 100


class RestorationEvents(QObject):
    """Notifies the extension of a run, whether the toolbar or the toolbox started it."""

    aboutToReplace = pyqtSignal(Path)  # the catalog
    restored = pyqtSignal(Path, dict, bool)  # the catalog, one wall's result, is_preview


restoration_events = RestorationEvents()


def _create_temporary_path(name: str) -> Path:
    """Return a path in a new temporary directory, which QGIS deletes on exit."""
    return Path(QgsProcessingUtils.generateTempFilename(name))


class RestoreAlgorithm(EngineAlgorithm):
    icon_name = "restore"

    def name(self) -> str:
        return "restore"

    def displayName(self) -> str:
        return tr("Restore virtually")

    def shortHelpString(self) -> str:
        return tr(
            "Inpaints the findings, and writes NAME.restored.tif beside each mosaic with a mask of "
            "the filled pixels. The mosaic and the catalog are not modified. With an extent, it "
            "writes a preview of that extent to a temporary directory."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add_catalog_parameter()
        self.add_survey_parameters(tr("Wall (by default, all)"))
        self.add_text_parameter(
            "CLASSES", tr("Classes, with commas (by default cracks, scratches and losses)")
        )
        self.add_text_parameter("EXCEPT", tr("Classes to leave unfilled"))
        self.addParameter(
            QgsProcessingParameterBoolean("ACCEPTED_ONLY", tr("Accepted findings only"), False)
        )
        self.addParameter(
            QgsProcessingParameterExtent("EXTENT", tr("Preview extent"), optional=True)
        )
        for parameter in (
            QgsProcessingParameterString(
                "UIDS", tr("Only the findings of these uids"), optional=True
            ),
            QgsProcessingParameterNumber(
                "GROW",
                tr("Widen each hole by (pixels)"),
                QgsProcessingParameterNumber.Type.Integer,
                optional=True,
                minValue=0,
                maxValue=MAX_GROW_PX,
            ),
            QgsProcessingParameterFile(
                "MODEL", tr("Restoration model"), extension="onnx", optional=True
            ),
            QgsProcessingParameterFile(
                "FOLDER",
                tr("Output directory (by default, the mosaic's)"),
                QgsProcessingParameterFile.Behavior.Folder,
                optional=True,
            ),
            QgsProcessingParameterBoolean(
                "EXISTING", tr("Only load an earlier restoration"), False
            ),
        ):
            self.add_advanced_parameter(parameter)
        self.addOutput(QgsProcessingOutputRasterLayer("OUTPUT", tr("Virtual reconstruction")))
        self.addOutput(QgsProcessingOutputFile("MASK", tr("Mask of the filled pixels")))
        self.addOutput(
            QgsProcessingOutputMultipleLayers("OUTPUTS", tr("Each wall's reconstruction"))
        )

    def prepareAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        super().prepareAlgorithm(parameters, context, feedback)
        self._is_preview = bool(parameters.get("EXTENT"))
        self._output_directory = self.parameterAsFile(parameters, "FOLDER", context)
        if self._is_preview and not self._output_directory:
            self._output_directory = str(_create_temporary_path("preview").parent)
        if can_access_project(context) and not self._is_preview:
            # Windows cannot replace a file that is open as a layer.
            restoration_events.aboutToReplace.emit(self.catalog_path)
        return True

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        options = self.build_options(parameters, context, *SURVEY_OPTIONS, "GROW", "MODEL")
        for name, option in (("CLASSES", "--class"), ("EXCEPT", "--except")):
            classes = split_class_names(self.parameterAsString(parameters, name, context))
            options += [f"{option}={class_name}" for class_name in classes]
        for name, flag in (("ACCEPTED_ONLY", "--accepted-only"), ("EXISTING", "--existing")):
            if self.parameterAsBoolean(parameters, name, context):
                options.append(flag)
        if uids := self.parameterAsString(parameters, "UIDS", context).strip():
            # A large selection exceeds the maximum length of a command line.
            uid_file = _create_temporary_path("uids.txt")
            uid_file.write_text(uids, encoding="utf-8")
            options.append(f"--uid-file={uid_file}")
        if self._is_preview:
            box = self.get_extent(parameters, "EXTENT", context)
            options.append(
                f"--extent={box.xMinimum()},{box.yMinimum()},{box.xMaximum()},{box.yMaximum()}"
            )
        if self._output_directory:
            options.append(f"--out={self._output_directory}")
        return [str(self.catalog_path), *options]

    def processAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        if not (outputs := super().processAlgorithm(parameters, context, feedback)):
            self._remove_work_directories(self.parameterAsString(parameters, "WALL", context))
        return outputs

    def _remove_work_directories(self, wall: str) -> None:
        """Cancelling kills the engine, which leaves temporary files as large as the mosaic."""
        for survey in load_contents(self.catalog_path).surveys:
            if wall in ("", survey.wall):
                stem = survey.mosaic.stem + (".part" if self._is_preview else "")
                directory = Path(self._output_directory or survey.mosaic.parent)
                shutil.rmtree(directory / f".{stem}.restored.tif.part", ignore_errors=True)

    def build_outputs(self, result: Values) -> Values:
        restorations = result["restorations"]
        return {
            "OUTPUT": restorations[0]["restored"],
            "MASK": restorations[0]["mask"],
            "OUTPUTS": [restoration["restored"] for restoration in restorations],
        }

    def show_result(self, project: QgsProject, result: Values) -> None:
        for restoration in result["restorations"]:
            restoration_events.restored.emit(self.catalog_path, restoration, self._is_preview)
