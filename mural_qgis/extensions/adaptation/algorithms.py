"""The Processing algorithms `mural:teach` and `mural:remember`."""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingOutputBoolean,
    QgsProcessingOutputString,
    QgsProcessingParameterFileDestination,
)

from ...algorithms.engine_algorithm import EngineAlgorithm, Values, create_model_parameter
from ...base.resources import tr

MODEL_FILTER = "ONNX (*.onnx)"


class TeachAlgorithm(EngineAlgorithm):
    icon_name = "teach"

    def name(self) -> str:
        return "teach"

    def displayName(self) -> str:
        return tr("Teach the model a cave")

    def shortHelpString(self) -> str:
        return tr(
            "Adapts the damage model to a cave's marks and reviewed findings, and writes the "
            "result as a new model. The catalog is not modified."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add_catalog_parameter()
        label = tr("Model file to start from, or 'fast' (by default, YOLO Mural)")
        self.add_advanced_parameter(create_model_parameter(label))
        self.addParameter(
            QgsProcessingParameterFileDestination("OUTPUT", tr("Taught model"), MODEL_FILTER)
        )
        self.addOutput(QgsProcessingOutputBoolean("BETTER", tr("Whether it is better")))
        self.addOutput(QgsProcessingOutputString("VERDICT", tr("Errors and area of each class")))

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        output_path = self.parameterAsFileOutput(parameters, "OUTPUT", context)
        options = self.build_options(parameters, context, "MODEL")
        return [str(self.catalog_path), f"--out={output_path}", *options]

    def build_outputs(self, result: Values) -> Values:
        return {
            "OUTPUT": result["path"],
            "BETTER": result["is_better"],
            "VERDICT": result["report"],
        }


class RememberAlgorithm(EngineAlgorithm):
    icon_name = "teach"

    def name(self) -> str:
        return "remember"

    def displayName(self) -> str:
        return tr("Choose a cave's model")

    def shortHelpString(self) -> str:
        return tr(
            "Copies a model beside the catalog, and makes it the default for this cave. With no "
            "model, the default is reset to YOLO Mural."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add_catalog_parameter()
        self.addParameter(create_model_parameter(tr("Model file, or 'fast'")))
        self.add_catalog_output()

    def build_arguments(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        model_path = self.parameterAsFile(parameters, "MODEL", context)
        return ["--", str(self.catalog_path), *([model_path] if model_path else [])]
