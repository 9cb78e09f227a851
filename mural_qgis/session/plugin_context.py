"""The object that owns the plugin's services."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.core import QgsMapLayer, QgsProcessing, QgsRasterLayer, QgsRectangle, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..base.resources import tr
from ..base.survey_ref import SurveyRef
from ..base.tasks import TaskResult
from ..engine.client import find_engine
from .message_bar import MessageBarPresenter
from .review.controller import ReviewController
from .survey_session import SurveySession
from .task_runner import TaskRunner


class PluginContext(QObject):
    """Implements `ExtensionContext`, which documents the methods.

    Attributes:
        model_parameters: The Processing parameters that the user set for runs and previews.
    """

    engineSetupRequested = pyqtSignal()

    def __init__(self, iface: Any) -> None:
        super().__init__()
        self.iface = iface
        self.messages = MessageBarPresenter(iface.messageBar(), self)
        self.tasks = TaskRunner(self.messages, self)
        self.session = SurveySession(iface, self.messages, self)
        self.damage_review = self.create_review_controller("damage")
        self.model_parameters: dict[str, Any] = {}

    def require_engine(self) -> bool:
        is_available = bool(find_engine())
        if not is_available:
            self.engineSetupRequested.emit()
        return is_available

    def get_survey_ref(self) -> SurveyRef | None:
        return self.session.get_survey_ref()

    def get_survey_parameters(self) -> dict[str, Any]:
        """Return CATALOG, WALL and SURVEY for the displayed survey. A catalog must be open."""
        survey_ref = self.get_survey_ref()
        assert survey_ref
        return survey_ref.to_parameters()

    def show_survey(self, survey_ref: SurveyRef) -> None:
        self.session.show_survey(survey_ref)

    def connect_survey_changed(self, callback: Callable[[], None]) -> None:
        self.session.surveyChanged.connect(callback)

    def get_visible_extent(self) -> QgsRectangle | None:
        if (layer := self.get_damage_layer()) is None:
            return None
        canvas = self.iface.mapCanvas()
        return canvas.mapSettings().outputExtentToLayerExtent(layer, canvas.extent())

    def get_selected_uids(self) -> list[str]:
        layer, current_row = self.get_damage_layer(), self.damage_review.current_row
        features = [] if layer is None else layer.getSelectedFeatures()
        selected_uids = [feature["uid"] for feature in features]
        return selected_uids or ([current_row["uid"]] if current_row else [])

    def get_mosaic_layer(self) -> QgsRasterLayer | None:
        return self.session.layers.mosaic

    def get_damage_layer(self) -> QgsVectorLayer | None:
        return self.session.layers.damage

    def add_layer(self, layer: QgsMapLayer, table: str = "") -> None:
        self.session.layers.add_extension_layer(layer, table)

    def create_review_controller(self, table: str) -> ReviewController:
        return ReviewController(table, self.iface, self.session, self.messages)

    def run_preview(self, model: Path | None = None) -> None:
        if (extent := self.get_visible_extent()) is None:
            self.messages.show_warning(tr("Open a cave and add a wall first."))
            return
        session, survey = self.session, self.session.survey

        def show_preview(result: TaskResult) -> None:
            if session.catalog and session.survey == survey:
                classes = session.catalog.contents.classes
                session.layers.show_preview(result.outputs["OUTPUT"], classes)

        parameters = self.get_survey_parameters() | self.model_parameters
        parameters |= {"EXTENT": extent, "OUTPUT": QgsProcessing.TEMPORARY_OUTPUT}
        if model:
            parameters["MODEL"] = str(model)
        if self.require_engine():
            self.tasks.run(tr("Trial"), "mural:trial", parameters, show_preview)

    def close_preview(self) -> None:
        self.session.layers.close_preview()

    def unload(self) -> None:
        self.tasks.close()
        self.session.unload()
        self.messages.remove_all_but_errors()
