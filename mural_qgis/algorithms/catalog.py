"""Algorithms that create a catalog, add walls and scales, and maintain its files."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsPointXY,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterPoint,
)

from ..base.resources import get_language, tr
from ..base.survey_ref import SurveyRef
from .engine_algorithm import (
    CAVE_OPTIONS,
    SCALE_OPTIONS,
    SURVEY_OPTIONS,
    CatalogDestinationAlgorithm,
    EngineAlgorithm,
    Values,
)

POINT_PARAMETERS = ("START", "END")


class NewAlgorithm(CatalogDestinationAlgorithm):
    icon_name = "survey"

    def name(self) -> str:
        return "new"

    def displayName(self) -> str:
        return tr("New cave")

    def shortHelpString(self) -> str:
        return tr("Creates a cave's catalog, with no walls. No existing file is replaced.")

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add_cave_parameters()
        self.add_catalog_parameter()

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        return [str(self.catalog_path), *self.build_options(parameters, context, *CAVE_OPTIONS)]


class _CatalogAlgorithm(EngineAlgorithm):
    """An algorithm with an existing catalog as both input and output."""

    icon_name = "survey"

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add_catalog_parameter()
        self.add_catalog_output()
        self.add_command_parameters()

    def add_command_parameters(self) -> None:
        """Add the parameters and outputs other than CATALOG."""


class AddAlgorithm(_CatalogAlgorithm):
    updates_styles = True

    def name(self) -> str:
        return "add"

    def displayName(self) -> str:
        return tr("Add a wall")

    def shortHelpString(self) -> str:
        return tr(
            "Adds a mosaic to a cave, as a new wall or as a wall's new survey, without running "
            "detection. The mosaic is never moved or modified."
        )

    def add_command_parameters(self) -> None:
        self.add_mosaic_parameters()
        label = tr("Replace the mosaic of that wall and date")
        self.add_advanced_parameter(QgsProcessingParameterBoolean("REPLACE", label, False))
        self.addOutput(QgsProcessingOutputString("WALL", tr("Wall")))
        self.addOutput(QgsProcessingOutputString("SURVEY", tr("Survey")))

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        options = self.build_options(parameters, context, *SURVEY_OPTIONS, *SCALE_OPTIONS)
        if self.parameterAsBool(parameters, "REPLACE", context):
            options.append("--replace")
        mosaic = self.get_raster_path(parameters, "INPUT", context)
        return [f"--catalog={self.catalog_path}", *options, "--", mosaic]

    def build_outputs(self, result: Values) -> Values:
        return SurveyRef.from_result(result).to_parameters()


class ScaleAlgorithm(_CatalogAlgorithm):
    def name(self) -> str:
        return "scale"

    def displayName(self) -> str:
        return tr("Set a wall's scale")

    def shortHelpString(self) -> str:
        return tr(
            "Sets or corrects a wall's scale, from one of: two points and their measured distance, "
            "a pixel size, or the unit of the mosaic's coordinates. The findings are transformed "
            "and measured again, with no new detection."
        )

    def add_command_parameters(self) -> None:
        self.add_survey_parameters()
        for name, label in zip(POINT_PARAMETERS, (tr("First point"), tr("Second point"))):
            self.addParameter(QgsProcessingParameterPoint(name, label, optional=True))
        self.add_text_parameter("DISTANCE", tr("Their measured distance, as in 1.25m"))
        self.add_scale_parameters()

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        names = (*SURVEY_OPTIONS, *SCALE_OPTIONS, "DISTANCE")
        options = self.build_options(parameters, context, *names)
        values = [parameters.get(name) for name in POINT_PARAMETERS]
        if any(value is not None and value != "" for value in values):
            points = [self._get_point(parameters, name, context) for name in POINT_PARAMETERS]
            coordinates = ",".join(f"{point.x()!r},{point.y()!r}" for point in points)
            options.append(f"--points={coordinates}")
        return [str(self.catalog_path), *options]

    def _get_point(
        self, parameters: Values, name: str, context: QgsProcessingContext
    ) -> QgsPointXY:
        point: Any = parameters.get(name)
        # In QGIS 3.22, `parameterAsPoint` loses the first QgsPointXY that it ever receives.
        if type(point) is not QgsPointXY:
            point = self.parameterAsPoint(parameters, name, context, self.read_catalog_crs())
        if point.isEmpty():
            message = tr("The point {} is missing. Set both points and their distance.")
            raise QgsProcessingException(message.format(name))
        return point


class PackAlgorithm(_CatalogAlgorithm):
    def name(self) -> str:
        return "pack"

    def displayName(self) -> str:
        return tr("Pack cave")

    def shortHelpString(self) -> str:
        return tr(
            "Copies a cave into a new or empty directory, with its mosaics, photos and model. The "
            "copy still opens after that directory is moved."
        )

    def add_command_parameters(self) -> None:
        self.addParameter(QgsProcessingParameterFolderDestination("OUTPUT", tr("Directory")))

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        output = self.parameterAsString(parameters, "OUTPUT", context)
        self._output_directory = Path(output).resolve()
        self._was_empty = not any(self._output_directory.glob("*"))
        return [str(self.catalog_path), f"--out={self._output_directory}"]

    def processAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        outputs = super().processAlgorithm(parameters, context, feedback)
        if not outputs and self._was_empty:  # a killed engine cannot delete its partial output
            shutil.rmtree(self._output_directory, ignore_errors=True)
        return outputs

    def build_outputs(self, result: Values) -> Values:
        return {"CATALOG": result["catalog"], "OUTPUT": str(self._output_directory)}


class _CountingAlgorithm(_CatalogAlgorithm):
    def build_outputs(self, result: Values) -> Values:
        return super().build_outputs(result) | {"COUNT": result["count"]}


class RelinkAlgorithm(_CountingAlgorithm):
    def name(self) -> str:
        return "relink"

    def displayName(self) -> str:
        return tr("Find missing mosaics")

    def shortHelpString(self) -> str:
        return tr(
            "Searches a directory, by default the catalog's, for a cave's missing mosaics. A "
            "mosaic is identified by its content, so it may have been renamed."
        )

    def add_command_parameters(self) -> None:
        behavior = QgsProcessingParameterFile.Behavior.Folder
        self.addParameter(
            QgsProcessingParameterFile("FOLDER", tr("Directory"), behavior, optional=True)
        )
        self.addOutput(QgsProcessingOutputNumber("COUNT", tr("Number of mosaics found")))

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        directory = self.parameterAsFile(parameters, "FOLDER", context)
        return ["--", str(self.catalog_path), *([directory] if directory else [])]


class CleanAlgorithm(_CountingAlgorithm):
    def name(self) -> str:
        return "clean"

    def displayName(self) -> str:
        return tr("Delete superseded proposals")

    def shortHelpString(self) -> str:
        return tr("Deletes the proposals that later runs did not find again. No total changes.")

    def add_command_parameters(self) -> None:
        self.addOutput(QgsProcessingOutputNumber("COUNT", tr("Number of findings")))


class RefreshAlgorithm(_CatalogAlgorithm):
    def name(self) -> str:
        return "refresh"

    def displayName(self) -> str:
        return tr("Measure edited findings")

    def shortHelpString(self) -> str:
        return tr("Computes the areas, boxes and centrelines of findings that were edited.")


class StatusAlgorithm(_CatalogAlgorithm):
    def name(self) -> str:
        return "status"

    def displayName(self) -> str:
        return tr("Quantities of every survey")

    def shortHelpString(self) -> str:
        return tr("Lists the quantities of each survey, complete or not, and then the cave's.")

    def add_command_parameters(self) -> None:
        self.addOutput(QgsProcessingOutputString("TEXT", tr("Quantities")))

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        return [str(self.catalog_path), f"--language={get_language()}"]

    def build_outputs(self, result: Values) -> Values:
        return super().build_outputs(result) | {"TEXT": result["text"]}


class DemoAlgorithm(EngineAlgorithm):
    def name(self) -> str:
        return "demo"

    def displayName(self) -> str:
        return tr("Create the demo caves")

    def shortHelpString(self) -> str:
        return tr(
            "Generates a synthetic cave for each of three sites, and surveys them. They are for "
            "practice, and are not photographs of the sites."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.addParameter(QgsProcessingParameterFolderDestination("OUTPUT", tr("Directory")))
        self.add_catalog_output()

    def get_catalog_path(self, parameters: Values, context: QgsProcessingContext) -> str:
        return self.parameterAsString(parameters, "OUTPUT", context)

    def build_outputs(self, result: Values) -> Values:
        largest_cave = max(result["rows"], key=lambda row: row["surveyed_m2"])
        return {"OUTPUT": str(self.catalog_path), "CATALOG": largest_cave["catalog"]}


ALGORITHMS = (
    NewAlgorithm, AddAlgorithm, ScaleAlgorithm, PackAlgorithm, RelinkAlgorithm, CleanAlgorithm,
    RefreshAlgorithm, StatusAlgorithm, DemoAlgorithm,
)  # fmt: skip
