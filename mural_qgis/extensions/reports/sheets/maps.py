"""Map items, with their grid, scale bar and key plan.

Every map is in planar metres, whatever the CRS of the catalog or project, so its scale is true.
"""

from __future__ import annotations

import math

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsLayoutItemMap,
    QgsLayoutItemMapGrid,
    QgsLayoutItemScaleBar,
    QgsLayoutMeasurement,
    QgsLineSymbol,
    QgsMapLayer,
    QgsRectangle,
    QgsUnitTypes,
)
from qgis.PyQt.QtCore import QRectF

from .page_items import PageItemFactory, create_fill_symbol
from .text_metrics import TextStyle

Grid = QgsLayoutItemMapGrid


def add_map(
    factory: PageItemFactory,
    rect: QRectF,
    layers: list[QgsMapLayer],
    crs: QgsCoordinateReferenceSystem,
    extent: QgsRectangle,
    item_id: str = "",
) -> QgsLayoutItemMap:
    map_item = factory.add_item(QgsLayoutItemMap(factory.layout), rect, item_id)
    map_item.setCrs(crs)
    map_item.setLayers(layers)
    map_item.setKeepLayerSet(True)
    map_item.setDrawAnnotations(False)
    map_item.zoomToExtent(extent)
    map_item.setFrameEnabled(True)
    map_item.setFrameStrokeWidth(QgsLayoutMeasurement(0.3))
    return map_item


def add_grid(map_item: QgsLayoutItemMap, interval_m: float, size_factor: float) -> None:
    grid = map_item.grid()
    grid.setEnabled(True)
    grid.setIntervalX(interval_m)
    grid.setIntervalY(interval_m)
    grid.setLineSymbol(QgsLineSymbol.createSimple({"color": "30,30,30,110", "width": "0.1"}))
    grid.setAnnotationEnabled(True)
    grid.setAnnotationPrecision(max(-math.floor(math.log10(interval_m) + 1e-9), 0))
    style = TextStyle(6.5 * size_factor, colour="#505050")
    grid.setAnnotationTextFormat(style.create_text_format())
    grid.setAnnotationFrameDistance(1.2 * size_factor)
    for border in (Grid.BorderSide.Top, Grid.BorderSide.Right):
        grid.setAnnotationDisplay(Grid.DisplayMode.HideAll, border)
    grid.setAnnotationDirection(Grid.AnnotationDirection.Vertical, Grid.BorderSide.Left)
    map_item.updateBoundingRect()


def add_scale_bar(factory: PageItemFactory, rect: QRectF, map_item: QgsLayoutItemMap) -> None:
    """Add the longest bar of 1, 2 or 5 times a power of ten that fits in `rect`."""
    max_length_m = 0.8 * rect.width() * map_item.extent().width() / map_item.rect().width()
    magnitude = 10.0 ** math.floor(math.log10(max_length_m))
    mantissa = max(digit for digit in (1, 2, 5) if digit * magnitude <= max_length_m * (1 + 1e-9))
    length_m, segment_count = mantissa * magnitude, 4 if mantissa == 2 else 5
    bar = QgsLayoutItemScaleBar(factory.layout)
    bar.setLinkedMap(map_item)
    bar.setStyle("Single Box")
    # In map units QGIS measures in the plane. In metres it would use the project's ellipsoid.
    bar.setUnits(QgsUnitTypes.DistanceUnit.DistanceUnknownUnit)
    unit_label, metres_per_unit = ("m", 1) if length_m >= 1 else ("mm", 0.001)
    bar.setUnitLabel(unit_label)
    bar.setMapUnitsPerScaleBarUnit(metres_per_unit)
    bar.setNumberOfSegmentsLeft(0)
    bar.setNumberOfSegments(segment_count)
    bar.setUnitsPerSegment(length_m / segment_count)
    bar.setTextFormat(TextStyle(7 * factory.size_factor).create_text_format())
    bar.setHeight(2 * factory.size_factor)
    bar.setLabelBarSpace(1.5 * factory.size_factor)
    bar.setLineSymbol(QgsLineSymbol.createSimple({"color": "black", "width": "0.2"}))
    factory.add_item(bar, rect, "scale_bar")
    bar.update()


def add_overview_frame(key_plan: QgsLayoutItemMap, main_map: QgsLayoutItemMap) -> None:
    """Highlight the extent of `main_map` on `key_plan`."""
    overview = key_plan.overview()
    overview.setEnabled(True)
    overview.setLinkedMap(main_map)
    overview.setFrameSymbol(create_fill_symbol("176,0,32,80", "#b00020", 0.7))
