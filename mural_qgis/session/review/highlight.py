"""An outline around the feature under review. A selection would fill it and hide the painting."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsGeometry, QgsRectangle, QgsVectorLayer
from qgis.gui import QgsRubberBand

from ...catalog.reader import decode_geometry
from ...layers.map_tools import create_rubber_band, remove_rubber_band
from ..layer_controller import LayerController

MIN_VIEW_SIZE_PX = 200  # in mosaic pixels
# The GUI thread draws the outline, so a larger geometry is replaced by its bounding box.
MAX_GEOMETRY_BYTES = 100_000


class FeatureHighlight:
    """`zoom_factor` is the size of the view relative to the highlighted feature."""

    def __init__(self, canvas: Any, layers: LayerController, zoom_factor: float) -> None:
        self._canvas, self._layers, self._zoom_factor = canvas, layers, zoom_factor
        self._rubber_band: QgsRubberBand | None = None
        self.are_outlines_hidden = False

    def clear(self) -> None:
        if self._rubber_band is not None:
            remove_rubber_band(self._rubber_band)
        self._rubber_band = None

    def show_geometry(self, blob: bytes | None, layer: QgsVectorLayer, zoom: bool) -> None:
        """Outline the GeoPackage geometry `blob`, which is in the CRS of `layer`."""
        self.clear()
        geometry = decode_geometry(blob)
        bounds = geometry.boundingBox()
        if len(blob or b"") > MAX_GEOMETRY_BYTES:
            geometry = QgsGeometry.fromRect(bounds)
        self._rubber_band = create_rubber_band(self._canvas)
        self._rubber_band.setToGeometry(geometry, layer)
        self._rubber_band.setVisible(not self.are_outlines_hidden)
        if zoom:
            self._zoom_to_bounds(bounds, layer)

    def _zoom_to_bounds(self, bounds: QgsRectangle, layer: QgsVectorLayer) -> None:
        settings = self._canvas.mapSettings()
        view = settings.layerExtentToOutputExtent(layer, bounds).scaled(self._zoom_factor)
        if (mosaic := self._layers.mosaic) is not None:
            mosaic_extent = settings.layerExtentToOutputExtent(mosaic, mosaic.extent())
            min_size = MIN_VIEW_SIZE_PX * mosaic_extent.width() / max(mosaic.width(), 1)
            min_view = QgsRectangle.fromCenterAndSize(view.center(), min_size, min_size)
            view.combineExtentWith(min_view)
        self._canvas.setExtent(view)
        self._canvas.refresh()

    def toggle_outlines(self) -> None:
        """Hide or show this outline and the findings."""
        self.are_outlines_hidden = not self.are_outlines_hidden
        if group := self._layers.group:
            group.set_findings_visible(not self.are_outlines_hidden)
        if self._rubber_band is not None:
            self._rubber_band.setVisible(not self.are_outlines_hidden)
