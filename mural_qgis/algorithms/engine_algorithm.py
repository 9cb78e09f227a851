"""The base class of Processing algorithms that run the engine command of the same name."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProject,
    QgsRectangle,
)
from qgis.PyQt.QtGui import QIcon

from ..base.main_thread import call_on_main_thread, is_main_thread
from ..base.resources import load_icon, tr
from ..catalog.portable.database import connect
from ..catalog.reader import WRITE_TIMEOUT_S, load_contents
from ..engine.client import run_engine
from ..layers.project_layers import reload_layers, save_edits
from ..layers.stored_styles import update_styles

Values = dict[str, Any]
CATALOG_FILTER = "GeoPackage (*.gpkg)"
CAVE_OPTIONS = ("SITE", "CAVE")
SURVEY_OPTIONS = ("WALL", "SURVEY")
SCALE_OPTIONS = ("PIXEL_SIZE", "UNITS")
FAST_MODEL_NAME = "fast"
MODEL_OPTIONS = ("MODEL", "CONFIDENCE", "RESOLUTION")


def create_model_parameter(label: str) -> QgsProcessingParameterFile:
    """Return the optional parameter MODEL, which accepts an ONNX file or `FAST_MODEL_NAME`."""
    file_filter = f"ONNX (*.onnx {FAST_MODEL_NAME})"  # QGIS also validates the value against it
    return QgsProcessingParameterFile("MODEL", label, optional=True, fileFilter=file_filter)


def create_confidence_parameter() -> QgsProcessingParameterNumber:
    return QgsProcessingParameterNumber(
        "CONFIDENCE",
        tr("Minimum confidence"),
        QgsProcessingParameterNumber.Type.Double,
        optional=True,
        minValue=0,
        maxValue=1,
    )


class EngineAlgorithm(QgsProcessingAlgorithm):
    """Saves pending edits, runs the engine, and reloads the catalog's layers.

    A subclass implements `name`, `displayName`, `shortHelpString`, `initAlgorithm` and
    `build_arguments`, and optionally `build_outputs` and `show_result`. One that does more than
    run a command overrides `processAlgorithm`.

    Attributes:
        updates_styles: Whether the command may add a survey, which stored styles must list.
        engine_result: The engine's `result` event, or None if the run was cancelled.
    """

    icon_name = "detect"
    updates_styles = False
    engine_result: Values | None = None

    def createInstance(self) -> EngineAlgorithm:
        return type(self)()

    def icon(self) -> QIcon:
        return load_icon(self.icon_name)

    def get_catalog_path(self, parameters: Values, context: QgsProcessingContext) -> str:
        """Return the value for `self.catalog_path`: a catalog, or a directory of catalogs."""
        return self.parameterAsFile(parameters, "CATALOG", context)

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        """Return the arguments that follow `mural NAME`."""
        return [str(self.catalog_path)]

    def build_outputs(self, result: Values) -> Values:
        """Return the outputs for the engine's `result`. An empty dictionary means cancelled."""
        return {"CATALOG": str(self.catalog_path)}

    def show_result(self, project: QgsProject, result: Values) -> None:
        """Display the engine's `result`. It runs on the GUI thread, and never inside a model."""

    def add_catalog_parameter(self) -> None:
        self.addParameter(
            QgsProcessingParameterFile("CATALOG", tr("Cave catalog"), extension="gpkg")
        )

    def add_catalog_output(self) -> None:
        """Output the catalog's path, so that a Processing model can chain algorithms."""
        self.addOutput(QgsProcessingOutputFile("CATALOG", tr("Cave catalog")))

    def add_text_parameter(self, name: str, label: str) -> None:
        """Add an optional string parameter."""
        self.addParameter(QgsProcessingParameterString(name, label, optional=True))

    def add_advanced_parameter(self, parameter: QgsProcessingParameterDefinition) -> None:
        parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
        self.addParameter(parameter)

    def add_cave_parameters(self) -> None:
        """Add the `CAVE_OPTIONS`."""
        self.add_text_parameter("SITE", tr("Site (Yungang, Huayan, Mogao or any other)"))
        self.add_text_parameter("CAVE", tr("Cave (by default, the catalog's name)"))

    def add_survey_parameters(self, wall_label: str = "") -> None:
        """Add the `SURVEY_OPTIONS`, to select an existing survey."""
        self.add_text_parameter("WALL", wall_label or tr("Wall, if the cave has several"))
        self.add_text_parameter(
            "SURVEY", tr("Survey date, as in 2024-05-31 (by default, the newest)")
        )

    def add_scale_parameters(self) -> None:
        """Add the `SCALE_OPTIONS`."""
        self.add_text_parameter("PIXEL_SIZE", tr("Pixel size, as in 0.5mm"))
        self.add_text_parameter("UNITS", tr("Unit of coordinates that have no CRS (m, cm, mm)"))

    def add_mosaic_parameters(self) -> None:
        """Add INPUT, the `SURVEY_OPTIONS` and the `SCALE_OPTIONS`, to describe a new mosaic."""
        self.addParameter(QgsProcessingParameterRasterLayer("INPUT", tr("Mosaic")))
        self.add_text_parameter("WALL", tr("Wall (by default, the mosaic's name)"))
        self.add_text_parameter("SURVEY", tr("Survey date, as in 2024-05-31 (by default, today)"))
        self.add_scale_parameters()

    def add_model_parameters(self) -> None:
        """Add the `MODEL_OPTIONS`."""
        label = tr("Model file, or 'fast' (by default the cave's own, or else YOLO Mural)")
        self.addParameter(create_model_parameter(label))
        self.addParameter(create_confidence_parameter())
        label = tr("Coarsest pixel size for the model: a length as in 0.5mm, 2px or native")
        self.add_advanced_parameter(
            QgsProcessingParameterString("RESOLUTION", label, optional=True)
        )

    def build_options(
        self, parameters: Values, context: QgsProcessingContext, *names: str
    ) -> list[str]:
        """Return an option such as `--pixel-size=1mm` for each non-empty parameter in `names`."""
        return [
            f"--{name.lower().replace('_', '-')}={value}"
            for name in names
            if (value := self.parameterAsString(parameters, name, context))
        ]

    def get_raster_path(self, parameters: Values, name: str, context: QgsProcessingContext) -> str:
        """Return the path of the raster parameter `name`, which may be a file or a layer."""
        value = self.parameterAsString(parameters, name, context)
        # Do not open a file in QGIS: the engine's error messages are more specific.
        if not value or Path(value).is_file():
            return value

        def read_source(layer_context: QgsProcessingContext) -> str:
            layer = self.parameterAsRasterLayer(parameters, name, layer_context)
            return layer.source() if layer else value

        return _read_layer_parameter(read_source, parameters.get(name), context)

    def get_extent(
        self, parameters: Values, name: str, context: QgsProcessingContext
    ) -> QgsRectangle:
        """Return the extent parameter `name`, which may be a layer, in the catalog's CRS."""
        crs = self.read_catalog_crs()

        def read_extent(layer_context: QgsProcessingContext) -> QgsRectangle:
            return self.parameterAsExtent(parameters, name, layer_context, crs)

        return _read_layer_parameter(read_extent, parameters.get(name), context)

    def read_catalog_crs(self) -> QgsCoordinateReferenceSystem:
        return QgsCoordinateReferenceSystem.fromWkt(load_contents(self.catalog_path).crs)

    def prepareAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        self.catalog_path = Path(self.get_catalog_path(parameters, context)).resolve()
        if can_access_project(context):
            save_edits(context.project(), self.catalog_path)
        return True

    def processAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        arguments = [self.name(), *self.build_arguments(parameters, context)]
        self.engine_result = run_engine(arguments, feedback)
        if not self.engine_result:
            return {}
        if self.updates_styles:
            with closing(connect(self.catalog_path, WRITE_TIMEOUT_S)) as db:
                update_styles(db, self.catalog_path)
        return self.build_outputs(self.engine_result)

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        if can_access_project(context):
            reload_layers(context.project(), self.catalog_path)
            if self.engine_result:
                self.show_result(context.project(), self.engine_result)
        return {}


class CatalogDestinationAlgorithm(EngineAlgorithm):
    """An algorithm whose CATALOG parameter is a destination, so the file need not exist."""

    def add_catalog_parameter(self) -> None:
        self.addParameter(
            QgsProcessingParameterFileDestination("CATALOG", tr("Cave catalog"), CATALOG_FILTER)
        )

    def get_catalog_path(self, parameters: Values, context: QgsProcessingContext) -> str:
        return self.parameterAsFileOutput(parameters, "CATALOG", context)


def _read_layer_parameter(
    read: Callable[[QgsProcessingContext], Any], value: Any, context: QgsProcessingContext
) -> Any:
    """Call `read` on the main thread, because QGIS opens the layer that `value` may name."""
    if is_main_thread() or context.temporaryLayerStore().mapLayer(str(value)) is not None:
        return read(context)  # an earlier step of a model has opened the layer on this thread

    def read_in_new_context() -> Any:
        main_context = QgsProcessingContext()  # it owns and closes the layer
        main_context.copyThreadSafeSettings(context)
        return read(main_context)

    return call_on_main_thread(read_in_new_context)


def can_access_project(context: QgsProcessingContext) -> bool:
    """Return False under qgis_process, which has no project, and in a model's worker thread."""
    return is_main_thread() and context.project() is not None
