"""The map layers of the displayed survey, and their pending edits."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingException,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..base.modal_wait import is_edit_in_progress
from ..base.resources import tr
from ..base.signal_connections import SignalConnections
from ..catalog.reader import ClassRecord, SurveyRecord
from ..layers.project_layers import find_catalog_layers, save_layer
from ..layers.survey_layers import SurveyLayerGroup
from .autosave import Autosave
from .catalog_session import CatalogSession
from .message_bar import MessageBarPresenter

WALL_ZOOM_FACTOR = 1.05


class LayerController(QObject):
    """Owns the survey's layers and their `Autosave`. Without a survey, its methods do nothing.

    Attributes:
        group: The layers, or None if no survey is displayed.
    """

    # Each of these three passes the layer's table.
    layerAdded = pyqtSignal(str)
    editSaved = pyqtSignal(str)
    selectionChanged = pyqtSignal(str)
    previewChanged = pyqtSignal()

    def __init__(self, iface: Any, messages: MessageBarPresenter, parent: QObject) -> None:
        super().__init__(parent)
        self._iface, self._messages = iface, messages
        self.group: SurveyLayerGroup | None = None
        self.autosave: Autosave | None = None
        self._connections = SignalConnections()

    def get_layer(self, table: str) -> QgsVectorLayer | None:
        """Return the autosaved layer of `table`, if it is on the map."""
        return self.autosave.layers.get(table) if self.autosave else None

    @property
    def damage(self) -> QgsVectorLayer | None:
        return self.get_layer("damage")

    @property
    def mosaic(self) -> QgsRasterLayer | None:
        return self.group.mosaic if self.group else None

    @property
    def preview(self) -> QgsVectorLayer | None:
        return self.group.preview if self.group else None

    @property
    def is_survey_layer_active(self) -> bool:
        return bool(self.group and self._iface.activeLayer() in self.group.vector_layers)

    def show_survey(self, catalog: CatalogSession, survey: SurveyRecord) -> None:
        """Filter the layers to `survey`, loading them if necessary, and zoom to its wall."""
        if self.group and self.autosave:
            self.autosave.survey = survey
            self.group.remove_extension_layers()
        group = self.group or self._load_layers(catalog, survey)
        group.close_preview()
        group.apply_filter(survey)
        group.configure(catalog.contents, survey)
        QgsProject.instance().setCrs(group.damage.crs())
        self._iface.setActiveLayer(group.damage)
        self.zoom_to_wall()

    def _load_layers(self, catalog: CatalogSession, survey: SurveyRecord) -> SurveyLayerGroup:
        self.group = group = SurveyLayerGroup(catalog.path)
        self.autosave = Autosave(catalog, survey)
        self.autosave.saved.connect(self.editSaved)
        self.autosave.failed.connect(self._messages.show_error)
        for table, layer in (("damage", group.damage), ("surveys", group.area)):
            layer.setReadOnly(not catalog.is_writable)
            self._register_layer(table, layer)
        return group

    def _register_layer(self, table: str, layer: QgsVectorLayer) -> None:
        assert self.autosave
        self.autosave.add_layer(table, layer)
        self._connections.connect(layer.selectionChanged, lambda: self.selectionChanged.emit(table))

    def add_extension_layer(self, layer: QgsMapLayer, table: str = "") -> None:
        """Show `layer` until the survey changes. If `table` is set, autosave its edits."""
        if self.group:
            self.group.add_extension_layer(layer)
            if table:
                self._register_layer(table, layer)
                self.layerAdded.emit(table)

    def is_any_survey_layer(self, layer_ids: Collection[str]) -> bool:
        """Return whether `layer_ids` includes a layer without which no survey can be displayed."""
        layers = self.group.vector_layers if self.group else ()
        return any(layer.id() in layer_ids for layer in layers)

    def unregister_layers(self, layer_ids: Collection[str]) -> None:
        """Stop autosaving the layers in `layer_ids`, which are about to be deleted."""
        if self.autosave:
            for table, layer in list(self.autosave.layers.items()):
                if layer.id() in layer_ids:
                    self.autosave.remove_layer(table)

    def save_edits(self, catalog: CatalogSession) -> bool:
        """Commit every project layer of `catalog`. On failure, show the cause and return False."""
        if self.autosave and not self.autosave.save():
            message = tr("Your last edit is not saved yet. Try again in a moment.")
            self._messages.show_warning(message)
            return False
        try:
            for layer in find_catalog_layers(QgsProject.instance(), catalog.path):
                save_layer(layer)
        except QgsProcessingException as error:
            self._messages.show_error(str(error))
            return False
        return True

    def zoom_to_wall(self) -> None:
        if self.group:
            canvas, layer = self._iface.mapCanvas(), self.group.mosaic or self.group.area
            extent = canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent())
            canvas.setExtent(extent.scaled(WALL_ZOOM_FACTOR))
            canvas.refresh()

    def repaint(self) -> None:
        if self.group:
            self.group.repaint()

    def show_derived_values(self) -> None:
        """Display the values that the engine derived from edits, which change no revision."""
        if self.group and not is_edit_in_progress():
            for layer in self.group.vector_layers:
                layer.dataChanged.emit()  # updates attribute tables and the vertex tool
            for layer in (self.group.area, self.group.centrelines):
                layer.triggerRepaint()

    def show_preview(self, path: str, classes: list[ClassRecord]) -> None:
        if self.group:
            self.group.show_preview(path, classes)
            self.previewChanged.emit()

    def get_preview_count(self) -> int | None:
        """Return the number of findings in the preview, or None if there is no preview."""
        return None if self.preview is None else self.preview.featureCount()

    def close_preview(self) -> None:
        if self.group and self.preview is not None:
            self.group.close_preview()
            self._iface.setActiveLayer(self.group.damage)
            self.previewChanged.emit()

    def detach(self) -> None:
        """Stop managing the layers, and leave them in the project."""
        if self.autosave:
            self.autosave.close()
        self._connections.disconnect_all()
        self.group = self.autosave = None
