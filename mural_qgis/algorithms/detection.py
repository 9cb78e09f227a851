"""Algorithms that run the damage model."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
    QgsProject,
)

from ..base.resources import tr
from ..base.survey_ref import SurveyRef
from ..layers.project_layers import catalog_events
from .engine_algorithm import (
    CATALOG_FILTER,
    CAVE_OPTIONS,
    MODEL_OPTIONS,
    SCALE_OPTIONS,
    SURVEY_OPTIONS,
    CatalogDestinationAlgorithm,
    EngineAlgorithm,
    Values,
)


class DetectAlgorithm(CatalogDestinationAlgorithm):
    updates_styles = True

    def name(self) -> str:
        return "detect"

    def displayName(self) -> str:
        return tr("Detect damage")

    def shortHelpString(self) -> str:
        return tr(
            "Finds cracks and losses in the mosaic of one wall, and adds them to the cave's "
            "catalog as proposals. An existing catalog is added to, never replaced, and what "
            "you have accepted, rejected or drawn is kept.\n\n"
            "Without a pixel size, the mosaic's own coordinates give the scale. If it has "
            "none, the wall is measured in pixels and percent."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add_mosaic_parameters()
        self.add_cave_parameters()
        self.add_model_parameters()
        self.addParameter(QgsProcessingParameterBoolean("LOAD", tr("Show the findings"), True))
        self.add_catalog_parameter()
        self.addOutput(QgsProcessingOutputNumber("COUNT", tr("Number of findings")))

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        self._should_load = self.parameterAsBool(parameters, "LOAD", context)
        names = (*CAVE_OPTIONS, *SURVEY_OPTIONS, *SCALE_OPTIONS, *MODEL_OPTIONS)
        mosaic = self.get_raster_path(parameters, "INPUT", context)
        options = self.build_options(parameters, context, *names)
        return [f"--catalog={self.catalog_path}", *options, "--", mosaic]

    def build_outputs(self, result: Values) -> Values:
        return {"CATALOG": result["catalog"], "COUNT": sum(result["counts"].values())}

    def show_result(self, project: QgsProject, result: Values) -> None:
        if self._should_load:
            catalog_events.surveyRequested.emit(SurveyRef.from_result(result))


class SurveyAlgorithm(EngineAlgorithm):
    def name(self) -> str:
        return "survey"

    def displayName(self) -> str:
        return tr("Detect damage on a cave's walls")

    def shortHelpString(self) -> str:
        return tr(
            "Finds cracks and losses on a cave's existing walls: in the newest survey of each, "
            "or in those that you name. What you have accepted, rejected or drawn is kept."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add_catalog_parameter()
        self.add_survey_parameters(tr("Wall (by default, all)"))
        self.add_model_parameters()
        self.addOutput(QgsProcessingOutputNumber("COUNT", tr("Number of findings")))
        self.add_catalog_output()

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        options = self.build_options(parameters, context, *SURVEY_OPTIONS, *MODEL_OPTIONS)
        return [str(self.catalog_path), *options]

    def build_outputs(self, result: Values) -> Values:
        return {"CATALOG": result["catalog"], "COUNT": result["count"]}


class TrialAlgorithm(EngineAlgorithm):
    def name(self) -> str:
        return "trial"

    def displayName(self) -> str:
        return tr("Try the model on part of a wall")

    def shortHelpString(self) -> str:
        return tr(
            "Finds cracks and losses within an extent, and writes them to a new file. The catalog "
            "and its totals are unchanged."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add_catalog_parameter()
        self.add_survey_parameters()
        self.addParameter(QgsProcessingParameterExtent("EXTENT", tr("Extent")))
        self.add_model_parameters()
        self.addParameter(
            QgsProcessingParameterFileDestination("OUTPUT", tr("Findings"), CATALOG_FILTER)
        )
        self.addOutput(QgsProcessingOutputNumber("COUNT", tr("Number of findings")))

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        extent = self.get_extent(parameters, "EXTENT", context)
        bounds = (extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum())
        return [
            str(self.catalog_path),
            f"--extent={','.join(map(repr, bounds))}",
            f"--out={self.parameterAsFileOutput(parameters, 'OUTPUT', context)}",
            *self.build_options(parameters, context, *SURVEY_OPTIONS, *MODEL_OPTIONS),
        ]

    def build_outputs(self, result: Values) -> Values:
        return {"OUTPUT": result["path"], "COUNT": sum(result["counts"].values())}


class SiteAlgorithm(EngineAlgorithm):
    def name(self) -> str:
        return "site"

    def displayName(self) -> str:
        return tr("Detect damage on a whole site")

    def shortHelpString(self) -> str:
        return tr(
            "Surveys every mosaic of a site, into one catalog for each cave. The input is a "
            "directory with a subdirectory for each cave, or a CSV file with the columns site, "
            "cave, wall, mosaic, date and pixel size. An invalid mosaic does not stop the others, "
            "and completed walls are skipped."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.addParameter(
            QgsProcessingParameterFile("INPUT", tr("Directory of caves, or CSV manifest"))
        )
        self.add_text_parameter("SITE", tr("Site (Yungang, Huayan, Mogao or any other)"))
        self.add_text_parameter("SURVEY", tr("Survey date, as in 2024-05-31 (by default, today)"))
        self.add_scale_parameters()
        self.add_model_parameters()
        self.addParameter(QgsProcessingParameterFolderDestination("OUTPUT", tr("Directory")))

    def get_catalog_path(self, parameters: Values, context: QgsProcessingContext) -> str:
        return self.parameterAsString(parameters, "OUTPUT", context)

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        names = ("SITE", "SURVEY", *SCALE_OPTIONS, *MODEL_OPTIONS)
        source = self.parameterAsFile(parameters, "INPUT", context)
        options = self.build_options(parameters, context, *names)
        return [f"--out={self.catalog_path}", *options, "--", source]

    def build_outputs(self, result: Values) -> Values:
        return {"OUTPUT": str(self.catalog_path)}


ALGORITHMS = (DetectAlgorithm, SurveyAlgorithm, TrialAlgorithm, SiteAlgorithm)
