"""The brush tool: a click draws a point, a drag a line, and a closed drag a polygon."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsGeometry, QgsPointXY
from qgis.gui import QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import Qt

from ...layers.map_tools import GeometryCallback, create_rubber_band, remove_rubber_band

# In screen pixels.
CLICK_TOLERANCE_PX, CLOSE_TOLERANCE_PX, ERASE_RADIUS_PX = 4, 12, 8


class BrushTool(QgsMapTool):
    """Passes geometries in the map's CRS. `on_erase` receives a disc around a right click."""

    def __init__(self, canvas: Any, on_paint: GeometryCallback, on_erase: GeometryCallback) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._on_paint, self._on_erase = on_paint, on_erase
        self._points: list[QgsPointXY] = []
        self._rubber_band: QgsRubberBand | None = None

    def deactivate(self) -> None:
        self._end_stroke()
        super().deactivate()

    def _end_stroke(self) -> list[QgsPointXY]:
        """Remove the rubber band, and return the points of the stroke in progress."""
        if self._rubber_band is not None:
            remove_rubber_band(self._rubber_band)
        points, self._points, self._rubber_band = self._points, [], None
        return points

    def canvasPressEvent(self, event: Any) -> None:
        self._end_stroke()
        if event.button() == Qt.MouseButton.LeftButton:
            self._points = [QgsPointXY(event.mapPoint())]
            self._rubber_band = create_rubber_band(self.canvas())

    def canvasMoveEvent(self, event: Any) -> None:
        if self._rubber_band is not None:
            self._points.append(QgsPointXY(event.mapPoint()))
            self._rubber_band.setToGeometry(QgsGeometry.fromPolylineXY(self._points))

    def canvasReleaseEvent(self, event: Any) -> None:
        units_per_px, point = self.canvas().mapUnitsPerPixel(), QgsPointXY(event.mapPoint())
        if event.button() == Qt.MouseButton.RightButton:
            self._on_erase(QgsGeometry.fromPointXY(point).buffer(ERASE_RADIUS_PX * units_per_px, 4))
        elif points := self._end_stroke():
            self._on_paint(_build_geometry([*points, point], units_per_px))


def _build_geometry(points: list[QgsPointXY], units_per_px: float) -> QgsGeometry:
    max_distance = max(point.distance(points[0]) for point in points)
    if max_distance < CLICK_TOLERANCE_PX * units_per_px:
        return QgsGeometry.fromPointXY(points[0])
    if points[-1].distance(points[0]) < min(CLOSE_TOLERANCE_PX * units_per_px, max_distance / 2):
        polygon = QgsGeometry.fromPolygonXY([points]).makeValid().buffer(0, 1)
        if polygon.area() > (CLICK_TOLERANCE_PX * units_per_px) ** 2:
            return polygon
    return QgsGeometry.fromPolylineXY(points).simplify(units_per_px / 2)
