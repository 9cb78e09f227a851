"""The Processing provider `mural`."""

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .algorithms import catalog, detection
from .algorithms.setup import SetupAlgorithm
from .base.resources import TITLE, load_icon
from .extensions.registry import EXTENSION_ALGORITHMS

ALGORITHMS = (*detection.ALGORITHMS, *catalog.ALGORITHMS, SetupAlgorithm, *EXTENSION_ALGORITHMS)


class MuralProvider(QgsProcessingProvider):
    def id(self) -> str:
        return "mural"

    def name(self) -> str:
        return TITLE

    def icon(self) -> QIcon:
        return load_icon("detect")

    def loadAlgorithms(self) -> None:
        for algorithm_class in ALGORITHMS:
            self.addAlgorithm(algorithm_class())
