"""The summary's bar charts, built from shapes and labels so that they remain editable."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtCore import QRectF

from .page_items import PageItemFactory, create_fill_symbol
from .text_metrics import TEXT_COLOUR, TextStyle

CHART_GAP_MM, TITLE_HEIGHT_MM, MAX_ROW_HEIGHT_MM = 7, 9, 16


def add_charts(factory: PageItemFactory, charts: list[dict[str, Any]], rect: QRectF) -> None:
    """Stack `charts` vertically in `rect`, with the same row height in all of them."""
    factor, top = factory.size_factor, rect.top()
    header_height = (CHART_GAP_MM + TITLE_HEIGHT_MM) * factor
    bar_count = sum(len(chart["bars"]) for chart in charts) or 1
    available_height = rect.height() - header_height * len(charts)
    row_height = min(available_height / bar_count, MAX_ROW_HEIGHT_MM * factor)
    for chart in charts:
        title_top = top + CHART_GAP_MM * factor
        title_rect = QRectF(rect.left(), title_top, rect.width(), TITLE_HEIGHT_MM * factor)
        factory.add_label(chart["title"], title_rect, TextStyle(11 * factor, is_bold=True))
        _add_bars(factory, chart["bars"], title_rect, row_height)
        top = title_rect.bottom() + row_height * len(chart["bars"])


def _add_bars(
    factory: PageItemFactory, bars: list[dict[str, Any]], title_rect: QRectF, row_height: float
) -> None:
    factor, style = factory.size_factor, TextStyle(10 * factory.size_factor)
    label_width, value_width = (
        max(style.measure_width_mm(bar[key]) for bar in bars) for key in ("label", "text")
    )
    gap, max_value = 3 * factor, max(bar["value"] for bar in bars) or 1
    label_width = min(max(label_width + gap, 40 * factor), title_rect.width() / 3)
    axis_x = title_rect.left() + label_width + gap
    max_length = title_rect.right() - axis_x - value_width - 2 * gap
    for index, bar in enumerate(bars):
        top = title_rect.bottom() + index * row_height
        length = max_length * bar["value"] / max_value
        label_rect = QRectF(title_rect.left(), top, label_width, row_height)
        factory.add_label(bar["label"], label_rect, style, "right")
        bar_rect = QRectF(axis_x, top + row_height * 0.18, max(length, 0.1), row_height * 0.64)
        factory.add_shape(create_fill_symbol(bar["colour"], TEXT_COLOUR, 0.15), bar_rect)
        value_rect = QRectF(axis_x + length + gap, top, value_width + gap, row_height)
        factory.add_label(bar["text"], value_rect, style)
    axis_rect = QRectF(axis_x - 0.15, title_rect.bottom(), 0.3, row_height * len(bars))
    factory.add_shape(create_fill_symbol(TEXT_COLOUR), axis_rect)
