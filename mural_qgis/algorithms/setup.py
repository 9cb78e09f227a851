"""The algorithm `mural:setup`, which installs the engine's dependencies."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputFolder,
    QgsProcessingParameterFile,
)

from ..base.resources import tr
from ..engine.installer import install_engine
from .engine_algorithm import Values


def get_setup_description() -> str:
    return tr(
        "Mural Survey measures with an engine that runs beside QGIS and changes nothing in it. "
        "Setting it up downloads about 200 MB, once, and takes about 800 MB of disk. After that, "
        "nothing uses the network."
    )


class SetupAlgorithm(QgsProcessingAlgorithm):
    def createInstance(self) -> SetupAlgorithm:
        return SetupAlgorithm()

    def name(self) -> str:
        return "setup"

    def displayName(self) -> str:
        return tr("Set up the engine")

    def shortHelpString(self) -> str:
        return get_setup_description()

    def initAlgorithm(self, config: Values | None = None) -> None:
        behavior = QgsProcessingParameterFile.Behavior.Folder
        self.addParameter(
            QgsProcessingParameterFile("BUNDLE", tr("Offline bundle"), behavior, optional=True)
        )
        self.addOutput(QgsProcessingOutputFolder("OUTPUT", tr("Directory")))

    def processAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        bundle = self.parameterAsFile(parameters, "BUNDLE", context)
        try:
            directory = install_engine(Path(bundle).resolve() if bundle else None, feedback)
        except OSError as error:
            raise QgsProcessingException(f"{error.filename}: {error.strerror}") from error
        return {"OUTPUT": directory} if directory else {}
