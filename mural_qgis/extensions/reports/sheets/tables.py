"""Tables that are scaled to fit a rectangle, with optional legend symbols before each row."""

from __future__ import annotations

from dataclasses import dataclass, field

from qgis.core import QgsLayoutFrame, QgsLayoutItemManualTable, QgsSymbol, QgsTableCell
from qgis.PyQt.QtCore import QRectF, Qt
from qgis.PyQt.QtGui import QColor

from .page_items import ALIGNMENTS, PageItemFactory, mark_as_generated
from .text_metrics import TextStyle, iter_font_sizes

GRID_LINE_MM = 0.15
HEADER_COLOUR = "#ececec"
# Lengths that are proportional to the font size.
PADDING_MM_PER_PT = 0.11
COLUMN_GAP_MM_PER_PT = 0.15
TABLE_GAP_MM_PER_PT = 0.6
SWATCH_WIDTH_MM_PER_PT = 2.0
SWATCH_HEIGHT_MM_PER_PT = 0.95
MAX_SWATCH_HEIGHT_MM = 6  # fits two lines of a hatch, whose spacing is the same on any paper


@dataclass(frozen=True)
class SheetTable:
    """The content of a table.

    Attributes:
        alignments: A key of `ALIGNMENTS` for each column.
        symbols: For each row, the legend symbols that precede it.
        bold_rows: Indices into `cells`.
        column_weights: The relative column widths of a form, which has vertical grid lines and
            captions in its first column. If empty, each column is as wide as its text needs.
    """

    headings: list[str]
    cells: list[list[str]]
    alignments: list[str]
    symbols: list[list[QgsSymbol]] = field(default_factory=list)
    bold_rows: list[int] = field(default_factory=list)
    column_weights: list[float] = field(default_factory=list)
    min_row_height_mm: float = 0


class _TableLayout:
    """A table measured at one font size. Lengths are in mm, and those of cells exclude padding."""

    def __init__(self, table: SheetTable, width: float, size_pt: float) -> None:
        self.table, self.padding = table, PADDING_MM_PER_PT * size_pt
        self.header_row_count = 1 if table.headings else 0
        rows = [table.headings] * self.header_row_count + table.cells
        self.row_styles = [TextStyle(size_pt * 0.88)] * self.header_row_count + [
            TextStyle(size_pt, index in table.bold_rows) for index in range(len(table.cells))
        ]
        styled_rows = list(zip(self.row_styles, rows))
        self.swatch_width = self.swatch_height = 0.0
        if any(table.symbols):
            self.swatch_width = SWATCH_WIDTH_MM_PER_PT * size_pt
            self.swatch_height = min(SWATCH_HEIGHT_MM_PER_PT * size_pt, MAX_SWATCH_HEIGHT_MM)
        text_widths = [
            max(style.measure_width_mm(row[column]) for style, row in styled_rows)
            + COLUMN_GAP_MM_PER_PT * size_pt
            for column in range(len(table.alignments))
        ]
        self.column_widths = self._compute_column_widths(width, text_widths)
        # Text may wrap, but numbers, which are right-aligned, must not.
        self.wraps_numbers = any(
            alignment == "right" and column_width < text_width - 1e-6
            for alignment, column_width, text_width in zip(
                table.alignments, self.column_widths, text_widths
            )
        )
        self.wrapped_rows = [
            list(map(style.wrap_text, row, self.column_widths)) for style, row in styled_rows
        ]
        min_height = max(table.min_row_height_mm, self.swatch_height)
        self.row_heights = [
            max(*map(style.measure_height_mm, row), min_height * (index >= self.header_row_count))
            for index, (style, row) in enumerate(zip(self.row_styles, self.wrapped_rows))
        ]

    def _compute_column_widths(self, width: float, text_widths: list[float]) -> list[float]:
        if weights := self.table.column_weights:
            spacing = 2 * self.padding + GRID_LINE_MM
            return [(width - GRID_LINE_MM) * weight / sum(weights) - spacing for weight in weights]
        column_count = len(text_widths) + bool(self.swatch_width)
        available_width = width - self.swatch_width - column_count * 2 * self.padding
        return _distribute_width(text_widths, available_width)

    def get_row_top(self, row_index: int) -> float:
        spacing = 2 * self.padding + GRID_LINE_MM
        return sum(self.row_heights[:row_index]) + row_index * spacing + GRID_LINE_MM

    @property
    def height(self) -> float:
        return self.get_row_top(len(self.wrapped_rows))


def _distribute_width(text_widths: list[float], available_width: float) -> list[float]:
    """Distribute any surplus equally among the columns, or else narrow the widest ones."""
    count, surplus = len(text_widths), available_width - sum(text_widths)
    if surplus >= 0:
        return [width + surplus / count for width in text_widths]
    ascending = sorted(text_widths)
    max_width = max((available_width - sum(ascending[:i])) / (count - i) for i in range(count))
    return [min(width, max_width) for width in text_widths]


def add_tables(
    factory: PageItemFactory,
    tables: list[SheetTable],
    rect: QRectF,
    max_size_pt: float,
    item_id: str = "",
    is_joined: bool = False,
) -> float:
    """Stack `tables` in `rect` at the largest font size that fits, and return their height.

    Args:
        max_size_pt: The largest font size, on A3.
        item_id: The id of the first table's frame.
        is_joined: Leave no gap between the tables.
    """
    for size_pt in iter_font_sizes(max_size_pt * factory.size_factor):
        layouts = [_TableLayout(table, rect.width(), size_pt) for table in tables]
        gap = -GRID_LINE_MM if is_joined else TABLE_GAP_MM_PER_PT * size_pt
        height = sum(layout.height + gap for layout in layouts) - gap
        if height <= rect.height() and not any(layout.wraps_numbers for layout in layouts):
            break
    top = rect.top()
    for index, layout in enumerate(layouts):
        # The first frame spans all of `rect`, so that a template saved from the sheet keeps it.
        frame_rect = QRectF(rect.left(), top, rect.width(), rect.bottom() - top + 1)
        _add_table(factory, layout, frame_rect, "" if index else item_id)
        _add_swatches(factory, layout, frame_rect)
        top += layout.height + gap
    return height


def _build_cells(layout: _TableLayout) -> list[list[QgsTableCell]]:
    table, swatch_column_count = layout.table, 1 if layout.swatch_width else 0
    alignments = ["left"] * swatch_column_count + table.alignments
    rows = []
    for row_index, (style, texts) in enumerate(zip(layout.row_styles, layout.wrapped_rows)):
        cells = [QgsTableCell(text) for text in [""] * swatch_column_count + texts]
        for column, (cell, alignment) in enumerate(zip(cells, alignments)):
            cell.setTextFormat(style.create_text_format())
            cell.setHorizontalAlignment(ALIGNMENTS[alignment])
            cell.setVerticalAlignment(Qt.AlignmentFlag.AlignVCenter)
            is_caption = bool(table.column_weights) and column == 0
            is_header = row_index < layout.header_row_count or is_caption
            cell.setBackgroundColor(QColor(HEADER_COLOUR if is_header else "white"))
        rows.append(cells)
    return rows


def _add_table(factory: PageItemFactory, layout: _TableLayout, rect: QRectF, item_id: str) -> None:
    is_form = bool(layout.table.column_weights)
    swatch_widths = [layout.swatch_width] if layout.swatch_width else []
    item = QgsLayoutItemManualTable.create(factory.layout)
    factory.layout.addMultiFrame(item)
    item.setCellMargin(layout.padding)
    item.setGridStrokeWidth(GRID_LINE_MM)
    item.setGridColor(QColor("#606060" if is_form else "#a0a0a0"))
    item.setVerticalGrid(is_form)
    item.setTableContents(_build_cells(layout))
    item.setColumnWidths(swatch_widths + layout.column_widths)
    item.setRowHeights(layout.row_heights)
    frame = QgsLayoutFrame(factory.layout, item)
    mark_as_generated(frame, item_id)
    frame.attemptSetSceneRect(factory.to_layout_rect(rect))
    item.addFrame(frame)


def _add_swatches(factory: PageItemFactory, layout: _TableLayout, rect: QRectF) -> None:
    height = 0.94 * layout.swatch_height
    for row_index, symbols in enumerate(layout.table.symbols, layout.header_row_count):
        top = rect.top() + layout.get_row_top(row_index) + layout.padding
        top += (layout.row_heights[row_index] - height) / 2
        for index, symbol in enumerate(symbols):
            stride = (layout.swatch_width + layout.padding) / len(symbols)
            left = rect.left() + layout.padding / 2 + index * stride
            factory.add_shape(symbol, QRectF(left, top, stride - layout.padding, height))
