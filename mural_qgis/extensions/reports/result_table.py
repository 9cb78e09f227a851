"""A sortable view of a `TableOutput`, with its notes below."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtCore import QAbstractTableModel, QModelIndex, Qt, pyqtSignal
from qgis.PyQt.QtGui import QFont
from qgis.PyQt.QtWidgets import QAbstractItemView, QPlainTextEdit, QTableView, QVBoxLayout, QWidget

from ...base.resources import tr
from ...ui.table_query import Row, TableOutput

Role = Qt.ItemDataRole
MAX_COLUMN_WIDTH_PX = 320
# For a column of keys, the field of each row that holds the key's display name.
DISPLAY_NAME_FIELDS = {"class": "name", "change": "change_name"}


def get_column_labels() -> dict[str, str]:
    return {
        "site": tr("Site"),
        "cave": tr("Cave"),
        "wall": tr("Wall"),
        "earlier": tr("Earlier survey"),
        "survey": tr("Survey"),
        "class": tr("Class"),
        "size": tr("Size"),
        "change": tr("Change"),
        "count": tr("Count"),
        "unreviewed": tr("Unreviewed"),
        "area_m2": tr("Area (m²)"),
        "accepted_m2": tr("Accepted (m²)"),
        "length_m": tr("Length (m)"),
        "area_px": tr("Area (px)"),
        "length_px": tr("Length (px)"),
        "percent": tr("Percent"),
        "note": tr("Note"),
    }


class _ResultModel(QAbstractTableModel):
    """A sortable table model. `records` pairs each raw row with its cells, in sort order."""

    def __init__(self, uses_display_names: bool) -> None:
        super().__init__()
        self._uses_display_names = uses_display_names
        self._alignments: list[str] = []
        self.columns: list[str] = []
        self.records: list[tuple[Row, list[str]]] = []

    def set_result(self, result: TableOutput) -> None:
        self.beginResetModel()
        self.columns, self._alignments = result.columns, result.alignments
        self.records = list(zip(result.rows, result.cells))
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.records)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.columns)

    def headerData(
        self, section: int, orientation: Any, role: int = Role.DisplayRole
    ) -> str | None:
        if role != Role.DisplayRole or orientation != Qt.Orientation.Horizontal:
            return None
        column = self.columns[section]
        return get_column_labels()[column] if self._uses_display_names else column

    def data(self, index: QModelIndex, role: int = Role.DisplayRole) -> Any:
        (row, cells), column = self.records[index.row()], self.columns[index.column()]
        if role == Role.DisplayRole:
            if self._uses_display_names and column in DISPLAY_NAME_FIELDS:
                return row[DISPLAY_NAME_FIELDS[column]]
            return cells[index.column()]
        if role == Role.TextAlignmentRole and self._alignments[index.column()] == "right":
            return int(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        if role == Role.FontRole and self._uses_display_names and row["class"] == "all":
            font = QFont()
            font.setBold(True)
            return font
        return None

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        def get_sort_key(record: tuple[Row, list[str]]) -> tuple:
            # SQLite's order, since a column may mix types: NULL, then numbers, then text.
            value = record[0][self.columns[column]]
            return value is not None, isinstance(value, str), 0 if value is None else value

        if 0 <= column < self.columnCount():
            self.beginResetModel()
            self.records.sort(key=get_sort_key, reverse=order == Qt.SortOrder.DescendingOrder)
            self.endResetModel()


class ResultTable(QWidget):
    """A table view with notes.

    With `uses_display_names`, translated names replace column names and class keys.
    """

    rowActivated = pyqtSignal(object)  # a Row, on a double click or Enter
    resultChanged = pyqtSignal()

    def __init__(self, uses_display_names: bool) -> None:
        super().__init__()
        self._model = _ResultModel(uses_display_names)
        self.view, self.notes_box = QTableView(), QPlainTextEdit()
        self.view.setModel(self._model)
        self.view.setSortingEnabled(True)
        self.view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.view.verticalHeader().hide()
        self.view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.view.horizontalHeader().setMaximumSectionSize(MAX_COLUMN_WIDTH_PX)
        self.view.activated.connect(lambda index: self.rowActivated.emit(self.rows[index.row()]))
        self.notes_box.setReadOnly(True)
        self.notes_box.setMaximumHeight(self.fontMetrics().lineSpacing() * 6)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.view, 1)
        layout.addWidget(self.notes_box)
        self.show_result(TableOutput())

    @property
    def rows(self) -> list[Row]:
        return [row for row, _ in self._model.records]

    @property
    def formatted_rows(self) -> list[dict[str, str]]:
        return [dict(zip(self._model.columns, cells)) for _, cells in self._model.records]

    def show_message(self, text: str) -> None:
        """Clear the table and show `text` below it."""
        self.show_result(TableOutput(task_notes=[text]))

    def show_result(self, result: TableOutput) -> None:
        self._model.set_result(result)
        self.view.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.view.resizeColumnsToContents()
        messages = result.format_messages()
        self.notes_box.setPlainText(messages)
        self.notes_box.setVisible(bool(messages))
        self.resultChanged.emit()
