"""Symbols for findings. Sizes are in paper millimetres, and classes are legible in monochrome."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsFillSymbol,
    QgsHashedLineSymbolLayer,
    QgsLinePatternFillSymbolLayer,
    QgsLineSymbol,
    QgsMarkerSymbol,
    QgsPointPatternFillSymbolLayer,
    QgsSimpleFillSymbolLayer,
    QgsSimpleLineSymbolLayer,
    QgsSymbolLayer,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor

from ..catalog.reader import ClassRecord

DEFAULT_COLOUR = "#ffd400"
LINE_WIDTH_MM, THIN_LINE_WIDTH_MM = 0.3, 0.18
DASH_PATTERN_MM = [1.2, 0.7]
# symbol name: (QGIS marker shape, size in mm, rotation in degrees)
MARKER_PATTERNS = {
    "triangles": ("equilateral_triangle", 1.8, 0),
    "chevrons": ("arrowhead", 2.2, -90),
    "dots": ("circle", 0.3, 0),
    "circles": ("circle", 1.4, 0),
    "crosses": ("cross2", 1.3, 0),
    "squares": ("square", 1.3, 0),
}
# symbol name: (line angles in degrees, line spacing in mm)
HATCH_PATTERNS = {
    "horizontal": ((0,), 3.0),
    "vertical": ((90,), 2.0),
    "diagonal": ((45,), 1.5),
    "grid": ((45, 135), 2.5),
}


def _get_colour(record: ClassRecord, alpha: int = 255) -> QColor:
    colour = QColor(record.get("colour") or DEFAULT_COLOUR)
    colour.setAlpha(alpha)
    return colour


def _set_symbol_layers(symbol: Any, layers: list[QgsSymbolLayer]) -> Any:
    """Return `symbol` with `layers`. Its constructor would not take ownership from Python."""
    for layer in layers:
        symbol.appendSymbolLayer(layer)
    symbol.deleteSymbolLayer(0)
    return symbol


def _create_line(
    colour: QColor, width_mm: float, dash_pattern_mm: list[float] | None = None
) -> QgsSymbolLayer:
    line = QgsSimpleLineSymbolLayer(colour, width_mm)
    line.setPenCapStyle(Qt.PenCapStyle.FlatCap)
    line.setPenJoinStyle(Qt.PenJoinStyle.RoundJoin)
    if dash_pattern_mm:
        line.setUseCustomDashPattern(True)
        line.setCustomDashVector(dash_pattern_mm)
    return line


def _create_marker_fill(
    colour: QColor, width_mm: float, shape: str, size_mm: float, angle: int
) -> QgsSymbolLayer:
    marker = QgsMarkerSymbol.createSimple(
        {"name": shape, "size": str(size_mm), "angle": str(angle)}
    )
    marker_layer = marker.symbolLayer(0)
    marker_layer.setFillColor(QColor(0, 0, 0, 0))
    marker_layer.setStrokeColor(colour)
    marker_layer.setStrokeWidth(width_mm)
    fill, spacing_mm = QgsPointPatternFillSymbolLayer(), size_mm + 1.2
    fill.setSubSymbol(marker)
    fill.setDistanceX(spacing_mm)
    fill.setDistanceY(spacing_mm)
    fill.setDisplacementX(spacing_mm / 2)
    return fill


def _create_hatch_fill(
    colour: QColor, width_mm: float, angle: int, spacing_mm: float
) -> QgsSymbolLayer:
    fill = QgsLinePatternFillSymbolLayer()
    fill.setSubSymbol(_set_symbol_layers(QgsLineSymbol(), [_create_line(colour, width_mm)]))
    fill.setLineAngle(angle)
    fill.setDistance(spacing_mm)
    return fill


def _create_pattern(name: str | None, colour: QColor, width_mm: float) -> list[QgsSymbolLayer]:
    if name in MARKER_PATTERNS:
        return [_create_marker_fill(colour, width_mm, *MARKER_PATTERNS[name])]
    if name in HATCH_PATTERNS:
        angles, spacing_mm = HATCH_PATTERNS[name]
        return [_create_hatch_fill(colour, width_mm, angle, spacing_mm) for angle in angles]
    if name == "edge_band":
        # Short dashes of a wide line are perpendicular to the edge. Their outer half is clipped.
        band = _create_line(colour, 3.0, [width_mm, 0.8])
        band.setDrawInsidePolygon(True)
        return [band]
    return []


def create_finding_symbol(record: ClassRecord, status: str) -> QgsFillSymbol:
    """Return a class's symbol: solid and tinted if `accepted`, dashed and thin if `proposed`."""
    is_accepted, colour = status == "accepted", _get_colour(record)
    is_crack = record.get("symbol") == "ticks"
    alpha = (150 if is_crack else 45) if is_accepted else 15
    tint = QgsSimpleFillSymbolLayer(_get_colour(record, alpha))
    tint.setStrokeStyle(Qt.PenStyle.NoPen)
    pattern_width_mm = LINE_WIDTH_MM if is_accepted else THIN_LINE_WIDTH_MM
    pattern = _create_pattern(record.get("symbol"), colour, pattern_width_mm)
    outline_width_mm = THIN_LINE_WIDTH_MM if is_crack else LINE_WIDTH_MM
    outline = _create_line(colour, outline_width_mm, None if is_accepted else DASH_PATTERN_MM)
    return _set_symbol_layers(QgsFillSymbol(), [tint, *pattern, outline])


def create_hairline_symbol(record: ClassRecord) -> QgsFillSymbol:
    return _set_symbol_layers(QgsFillSymbol(), [QgsSimpleLineSymbolLayer(_get_colour(record), 0)])


def create_centreline_symbol(record: ClassRecord, status: str) -> QgsLineSymbol:
    """Return a crack's centreline, with 2 mm ticks every 5 mm: dashed and thin if `proposed`."""
    is_accepted, colour = status == "accepted", _get_colour(record)
    tick = _create_line(colour, LINE_WIDTH_MM if is_accepted else THIN_LINE_WIDTH_MM)
    ticks = QgsHashedLineSymbolLayer(True, 5.0)
    ticks.setSubSymbol(_set_symbol_layers(QgsLineSymbol(), [tick]))
    ticks.setHashLength(2.0)
    ticks.setOffsetAlongLine(2.5)
    line = _create_line(colour, LINE_WIDTH_MM, None if is_accepted else DASH_PATTERN_MM)
    return _set_symbol_layers(QgsLineSymbol(), [line, ticks])
