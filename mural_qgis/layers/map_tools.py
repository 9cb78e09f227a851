"""Map tools that pass a geometry in catalog coordinates to a callback, and store nothing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import QgsCoordinateReferenceSystem, QgsGeometry, QgsPointXY, QgsVectorLayer
from qgis.gui import QgsMapTool, QgsMapToolCapture, QgsMapToolDigitizeFeature, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor

GeometryCallback = Callable[[QgsGeometry], None]


def create_rubber_band(canvas: Any) -> QgsRubberBand:
    """Return a yellow line with a dark outline, which is visible on any background.

    The caller must pass it to `remove_rubber_band` after use.
    """
    rubber_band = QgsRubberBand(canvas)
    rubber_band.setStrokeColor(QColor("#ffee00"))
    rubber_band.setSecondaryStrokeColor(QColor(0, 0, 0, 170))
    rubber_band.setFillColor(QColor(0, 0, 0, 0))
    rubber_band.setWidth(2)
    return rubber_band


def remove_rubber_band(rubber_band: QgsRubberBand) -> None:
    rubber_band.scene().removeItem(rubber_band)


def is_digitizing(canvas: Any) -> bool:
    """Return whether the active map tool holds an unfinished geometry."""
    tool = canvas.mapTool()
    return bool(
        tool and tool.inherits("QgsMapToolCapture") and sip.cast(tool, QgsMapToolCapture).size()
    )


class DigitizeTool(QgsMapToolDigitizeFeature):
    """QGIS's digitizing tool, with snapping, tracing and stream mode, on a memory layer."""

    def __init__(self, iface: Any, is_line: bool, on_geometry: GeometryCallback) -> None:
        modes = QgsMapToolCapture.CaptureMode
        mode = modes.CaptureLine if is_line else modes.CapturePolygon
        super().__init__(iface.mapCanvas(), iface.cadDockWidget(), mode)
        self._memory_layer = QgsVectorLayer("LineString" if is_line else "Polygon", "", "memory")
        self._memory_layer.startEditing()
        self.setLayer(self._memory_layer)
        self.digitizingCompleted.connect(lambda feature: on_geometry(feature.geometry()))

    def set_reference_layer(self, layer: QgsVectorLayer) -> None:
        """Report geometries in the CRS of `layer`."""
        self._memory_layer.setCrs(QgsCoordinateReferenceSystem(layer.crs()))


class SegmentTool(QgsMapTool):
    """Captures a segment from two clicks, with zooming allowed between them.

    A right click or Escape discards the first point.

    Args:
        validate_points: Receives the points so far after each click. If it returns False, that
            click is ignored.
    """

    def __init__(
        self,
        canvas: Any,
        validate_points: Callable[[list[QgsPointXY]], bool],
        on_geometry: GeometryCallback,
    ) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._validate_points, self._on_geometry = validate_points, on_geometry
        self._start_point: QgsPointXY | None = None
        self._rubber_band: QgsRubberBand | None = None

    def set_reference_layer(self, layer: QgsVectorLayer) -> None:
        """Report geometries in the CRS of `layer`."""
        self._layer = layer

    def clean(self) -> None:
        if self._rubber_band is not None:
            remove_rubber_band(self._rubber_band)
        self._start_point = self._rubber_band = None

    def deactivate(self) -> None:
        self.clean()
        super().deactivate()

    def keyPressEvent(self, event: Any) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.clean()

    def canvasMoveEvent(self, event: Any) -> None:
        if self._start_point is not None and self._rubber_band is not None:
            segment = QgsGeometry.fromPolylineXY([self._start_point, event.mapPoint()])
            self._rubber_band.setToGeometry(segment)

    def canvasReleaseEvent(self, event: Any) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            self.clean()
            return
        # Copy the point: some QGIS versions free it with the event.
        map_point = QgsPointXY(event.mapPoint())
        map_points = [map_point] if self._start_point is None else [self._start_point, map_point]
        points = [self.toLayerCoordinates(self._layer, point) for point in map_points]
        if not self._validate_points(points):
            return
        if self._start_point is None:
            self.clean()
            self._start_point = map_point
            self._rubber_band = create_rubber_band(self.canvas())
        else:
            self.canvasMoveEvent(event)
            self._start_point = None
            self._on_geometry(QgsGeometry.fromPolylineXY(points))
