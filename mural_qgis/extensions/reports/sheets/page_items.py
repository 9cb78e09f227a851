"""Adding labels and shapes to one page of a layout."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

from qgis.core import (
    QgsFillSymbol,
    QgsLayout,
    QgsLayoutItem,
    QgsLayoutItemLabel,
    QgsLayoutItemPolyline,
    QgsLayoutItemShape,
    QgsLineSymbol,
    QgsSymbol,
)
from qgis.PyQt.QtCore import QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPolygonF

from .text_metrics import TextStyle, iter_font_sizes

# Set on every generated item. A template that is saved from a sheet ignores those without an id.
GENERATED_PROPERTY = "mural/made"
TRANSPARENT = "0,0,0,0"
ALIGNMENTS = {
    "left": Qt.AlignmentFlag.AlignLeft,
    "right": Qt.AlignmentFlag.AlignRight,
    "middle": Qt.AlignmentFlag.AlignHCenter,
}


def escape_label_text(text: str) -> str:
    """Escape `[% ... %]` and `$CURRENT_DATE` as expressions, which a label evaluates only once."""
    return re.sub(r"\[(?=%)|\$(?=CURRENT_DATE)", r"[% '\g<0>' %]", text)


def mark_as_generated(item: QgsLayoutItem, item_id: str) -> None:
    item.setId(item_id)
    item.setCustomProperty(GENERATED_PROPERTY, True)


def create_fill_symbol(
    colour: str, outline_colour: str = "", outline_width_mm: float = 0.2
) -> QgsFillSymbol:
    outline = {"outline_style": "no"}
    if outline_colour:
        outline = {
            "outline_color": outline_colour,
            "outline_width": str(outline_width_mm),
            "joinstyle": "miter",
        }
    return QgsFillSymbol.createSimple({"color": colour, **outline})


@dataclass(frozen=True)
class PageItemFactory:
    """Adds items to one page. Rectangles are in mm from the page's top left corner.

    Attributes:
        size_factor: The size of text and margins relative to A3.
    """

    layout: QgsLayout
    page_index: int
    size_factor: float

    def to_layout_rect(self, rect: QRectF) -> QRectF:
        return rect.translated(self.layout.pageCollection().page(self.page_index).pos())

    def add_item(self, item: Any, rect: QRectF, item_id: str = "") -> Any:
        mark_as_generated(item, item_id)
        item.attemptSetSceneRect(self.to_layout_rect(rect))
        self.layout.addLayoutItem(item)
        return item

    def add_label(
        self, text: str, rect: QRectF, style: TextStyle, alignment: str = "left", item_id: str = ""
    ) -> QgsLayoutItemLabel:
        """Add `text` centred vertically, at the largest size up to that of `style` that fits."""
        for size_pt in iter_font_sizes(style.size_pt):
            fitted_style = replace(style, size_pt=size_pt)
            wrapped_text = fitted_style.wrap_text(text, rect.width() * 0.98)
            if fitted_style.measure_height_mm(wrapped_text) <= rect.height() + 1e-6:
                break
        label = QgsLayoutItemLabel(self.layout)
        label.setText(escape_label_text(wrapped_text))
        label.setMargin(0)
        label.setHAlign(ALIGNMENTS[alignment])
        label.setVAlign(Qt.AlignmentFlag.AlignVCenter)
        if hasattr(label, "setTextFormat"):  # from QGIS 3.24
            label.setTextFormat(fitted_style.create_text_format())
        else:
            label.setFont(fitted_style.create_font())
            label.setFontColor(QColor(fitted_style.colour))
        return self.add_item(label, rect, item_id)

    def add_shape(self, symbol: QgsSymbol, rect: QRectF, item_id: str = "") -> None:
        """Fill `rect` with a fill symbol, or draw a line symbol along its horizontal centre."""
        if isinstance(symbol, QgsLineSymbol):
            rect = self.to_layout_rect(rect)
            endpoints = [QPointF(x, rect.center().y()) for x in (rect.left(), rect.right())]
            item = QgsLayoutItemPolyline(QPolygonF(endpoints), self.layout)
            item.setSymbol(symbol)
            mark_as_generated(item, item_id)
            self.layout.addLayoutItem(item)
        else:
            item = QgsLayoutItemShape(self.layout)
            item.setSymbol(symbol)
            self.add_item(item, rect, item_id)
