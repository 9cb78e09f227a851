"""The Processing algorithms `mural:motifs`, `mural:priorities` and `mural:search`."""

from __future__ import annotations

import re
from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProject,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...algorithms.engine_algorithm import (
    CAVE_OPTIONS,
    MODEL_OPTIONS,
    SCALE_OPTIONS,
    SURVEY_OPTIONS,
    CatalogDestinationAlgorithm,
    Values,
    create_confidence_parameter,
)
from ...algorithms.report_algorithm import ReportAlgorithm
from ...algorithms.table_algorithm import TableAlgorithm
from ...base.resources import get_language, tr
from ...base.survey_ref import SurveyRef


class MotifEvents(QObject):
    """Notifies the extension of a run, whether the toolbar or the toolbox started it."""

    detected = pyqtSignal(object)  # a SurveyRef


motif_events = MotifEvents()


class MotifsAlgorithm(CatalogDestinationAlgorithm):
    icon_name = "motifs"
    updates_styles = True

    def name(self) -> str:
        return "motifs"

    def displayName(self) -> str:
        return tr("Find motifs")

    def shortHelpString(self) -> str:
        return tr(
            "Detects faces, halos and figures, and adds their boxes to the cave's catalog as "
            "proposals. Accepted, rejected and drawn motifs are kept. With no mosaic, it runs on "
            "the cave's existing walls."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.addParameter(QgsProcessingParameterRasterLayer("INPUT", tr("Mosaic"), optional=True))
        self.add_catalog_parameter()
        self.add_survey_parameters(tr("Wall (by default the mosaic's name, or all)"))
        self.add_scale_parameters()
        self.add_cave_parameters()
        resolution_label = tr("Pixel of the finest scale: a length as in 1mm, 2px or native")
        for parameter in (
            QgsProcessingParameterFile("MODEL", tr("Motif model"), extension="onnx", optional=True),
            create_confidence_parameter(),
            QgsProcessingParameterString("RESOLUTION", resolution_label, optional=True),
        ):
            self.add_advanced_parameter(parameter)

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        names = (*SURVEY_OPTIONS, *SCALE_OPTIONS, *CAVE_OPTIONS, *MODEL_OPTIONS)
        options = self.build_options(parameters, context, *names)
        mosaic_path = self.get_raster_path(parameters, "INPUT", context)
        operands = ["--", mosaic_path] if mosaic_path else []
        return [f"--catalog={self.catalog_path}", *options, *operands]

    def show_result(self, project: QgsProject, result: Values) -> None:
        motif_events.detected.emit(SurveyRef.from_result(result))


class PrioritiesAlgorithm(TableAlgorithm, ReportAlgorithm):
    icon_name = "motifs"

    def name(self) -> str:
        return "priorities"

    def displayName(self) -> str:
        return tr("Damage by motif")

    def shortHelpString(self) -> str:
        return tr(
            "Lists a cave's motifs by descending priority, each with its lost area, lost "
            "percentage and crack length. New weights are stored in the catalog."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add_catalog_parameter()
        self.add_text_parameter("WEIGHTS", tr("New weights, as in face=12; horse=5"))
        self.add_language_parameter()
        self.add_filter_parameters()
        self.add_table_outputs()

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        weights = re.split("[;；\n]", self.parameterAsString(parameters, "WEIGHTS", context))
        return [
            str(self.catalog_path),
            "--format=csv",
            *(f"--set-weight={weight}" for weight in weights if weight.strip()),
            *self.build_report_options(parameters, context),
        ]


class SearchAlgorithm(TableAlgorithm):
    icon_name = "search"

    def name(self) -> str:
        return "search"

    def displayName(self) -> str:
        return tr("Search motifs")

    def shortHelpString(self) -> str:
        return tr(
            "Lists every motif of a class in a directory of catalogs, with its wall and position."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.addParameter(QgsProcessingParameterString("MOTIF", tr("Motif, as in horse")))
        self.addParameter(
            QgsProcessingParameterString("CATALOG", tr("Catalog, or directory of catalogs"))
        )
        self.add_text_parameter("SITE", tr("Only this site"))
        self.addParameter(
            QgsProcessingParameterBoolean("ACCEPTED_ONLY", tr("Accepted motifs only"), False)
        )
        self.add_advanced_parameter(
            QgsProcessingParameterBoolean("THUMBNAILS", tr("Put thumbnails in the rows"), False)
        )
        self.addParameter(
            QgsProcessingParameterFileDestination(
                "GALLERY", tr("Gallery"), "HTML (*.html)", optional=True, createByDefault=False
            )
        )
        self.add_table_outputs()

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        options = ["--format=csv", f"--language={get_language()}"]
        options += self.build_options(parameters, context, "SITE")
        for name, flag in (("ACCEPTED_ONLY", "--accepted-only"), ("THUMBNAILS", "--thumbnails")):
            if self.parameterAsBoolean(parameters, name, context):
                options.append(flag)
        if gallery_path := self.parameterAsFileOutput(parameters, "GALLERY", context):
            options.append(f"--out={Path(gallery_path).resolve()}")
        motif = self.parameterAsString(parameters, "MOTIF", context)
        return [*options, "--", motif, str(self.catalog_path)]
