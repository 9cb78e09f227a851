"""The bar chart beside the table of quantities, by cave or wall in descending order of damage."""

from __future__ import annotations

from typing import Any, NamedTuple

from qgis.PyQt.QtCore import QRectF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QFont, QPainter
from qgis.PyQt.QtWidgets import QWidget

from ...ui.table_query import Row
from .result_table import get_column_labels

LOCATION_COLUMNS = ("site", "cave", "wall")
TOTAL_COLOUR = "#6b6b6b"


class ChartRow(NamedTuple):
    """A bar, or a heading if `value_text` is empty. A double click activates `row`, if any."""

    label: str
    row: Row
    value_text: str = ""


class BarChart(QWidget):
    rowActivated = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self.chart_rows: list[ChartRow] = []
        self._column, self._max_value = "percent", 1.0
        self.setMinimumWidth(260)

    @property
    def _line_height_px(self) -> int:
        return self.fontMetrics().height() + 4

    def show_rows(self, rows: list[Row], formatted_rows: list[dict[str, str]]) -> None:
        """Chart the areas if every row has one, and otherwise the percentages."""
        records = [
            record for record in zip(rows, formatted_rows) if record[0]["percent"] is not None
        ]
        has_areas = all(row["area_m2"] is not None for row, _ in records)
        column = "area_m2" if has_areas else "percent"
        bars_by_location: dict[tuple, list[ChartRow]] = {}
        for row, texts in records:
            label = " ".join(filter(None, (row["name"], row["size"])))
            location = (row["catalog"], *map(row.get, LOCATION_COLUMNS))
            bars_by_location.setdefault(location, []).append(ChartRow(label, row, texts[column]))
        self.chart_rows = [ChartRow(get_column_labels()[column], {})] if records else []
        # The last bar of each location is its total.
        groups = sorted(bars_by_location.items(), key=lambda group: -group[1][-1].row[column])
        for location, bars in groups:
            self.chart_rows += [
                ChartRow(" / ".join(filter(None, location[1:])), bars[-1].row),
                *bars,
            ]
        self._column = column
        self._max_value = max((row[column] for row, _ in records), default=0) or 1
        self.setMinimumHeight(len(self.chart_rows) * self._line_height_px)
        self.update()

    def paintEvent(self, event: Any) -> None:
        painter, height, metrics = QPainter(self), self._line_height_px, self.fontMetrics()
        alignment, bold_font = Qt.AlignmentFlag.AlignVCenter, QFont(self.font())
        bold_font.setBold(True)
        bar_left, value_width = int(self.width() * 0.36), metrics.horizontalAdvance("00.0000000")
        max_length = self.width() - bar_left - value_width
        start, stop = event.rect().top() // height, event.rect().bottom() // height + 1
        for index, chart_row in enumerate(self.chart_rows[start:stop], start):
            top, is_bar = index * height, bool(chart_row.value_text)
            painter.setFont(self.font() if is_bar else bold_font)
            left, width = (14, bar_left - 18) if is_bar else (4, self.width())
            label = metrics.elidedText(chart_row.label, Qt.TextElideMode.ElideMiddle, width)
            painter.drawText(QRectF(left, top, width, height), alignment, label)
            if is_bar:
                length = max(max_length * chart_row.row[self._column] / self._max_value, 1)
                colour = QColor(chart_row.row["colour"] or TOTAL_COLOUR)
                painter.fillRect(QRectF(bar_left, top + 3, length, height - 6), colour)
                value_rect = QRectF(bar_left + length + 4, top, value_width, height)
                painter.drawText(value_rect, alignment, chart_row.value_text)

    def mouseDoubleClickEvent(self, event: Any) -> None:
        index = event.pos().y() // self._line_height_px
        if index < len(self.chart_rows) and self.chart_rows[index].row:
            self.rowActivated.emit(self.chart_rows[index].row)
