"""The dialog that edits the names and symbols of a catalog's classes."""

from __future__ import annotations

from functools import partial

from qgis.gui import QgsColorButton
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QHeaderView,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ...base.resources import tr
from ...catalog.portable.editing import EDITABLE_CLASS_COLUMNS, MODEL_CLASSES, check_class_names
from ...catalog.portable.errors import CatalogError
from ...catalog.reader import ClassRecord, get_class_names
from ...catalog.writer import format_error
from ...layers.symbols import DEFAULT_COLOUR
from ...session.catalog_session import CatalogSession
from ..widgets import create_class_icon, create_label, set_combo_items

COLUMN_COUNT = 6
ENGLISH, CHINESE, CODE, MODEL_CLASS, COLOUR, SYMBOL = range(COLUMN_COUNT)
TEXT_COLUMNS = {ENGLISH: "name_en", CHINESE: "name_zh", CODE: "code"}


def _get_symbol_names() -> dict[str, str]:
    return {
        "outline": tr("Plain outline"),
        "ticks": tr("Line with ticks"),
        "edge_band": tr("Band along the edge"),
        "dots": tr("Dots"),
        "triangles": tr("Triangles"),
        "chevrons": tr("Chevrons"),
        "circles": tr("Circles"),
        "crosses": tr("Crosses"),
        "squares": tr("Squares"),
        "horizontal": tr("Horizontal lines"),
        "vertical": tr("Vertical lines"),
        "diagonal": tr("Diagonal lines"),
        "grid": tr("Grid"),
    }


def _create_symbol_combo(selected_symbol: str | None) -> QComboBox:
    combo_box, names = QComboBox(), _get_symbol_names()
    set_combo_items(combo_box, names, selected_symbol)
    for index, symbol in enumerate(names):
        combo_box.setItemIcon(index, create_class_icon({"symbol": symbol, "colour": "#202020"}))
    return combo_box


class ClassesDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Classes"))
        self.resize(780, 560)
        self._records: list[ClassRecord] = []
        self._removed_records: list[ClassRecord] = []
        self.table, self.error_label = QTableWidget(0, COLUMN_COUNT), create_label()
        self.table.setHorizontalHeaderLabels(
            [tr("English"), tr("Chinese"), tr("Code"), tr("Refines"), tr("Colour"), tr("Symbol")]
        )
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        header = self.table.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        for column in (CODE, SYMBOL):
            header.setSectionResizeMode(column, QHeaderView.ResizeMode.ResizeToContents)
        standard = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(standard.Save | standard.Cancel)
        self.add_button = buttons.addButton(tr("Add"), QDialogButtonBox.ButtonRole.ResetRole)
        self.remove_button = buttons.addButton(tr("Remove"), QDialogButtonBox.ButtonRole.ResetRole)
        self.save_button = buttons.button(standard.Save)
        self.add_button.clicked.connect(self._add_class)
        self.remove_button.clicked.connect(self._remove_class)
        buttons.accepted.connect(self._save_classes)
        buttons.rejected.connect(self.reject)
        description = tr(
            "Keys 1 to 9 assign the first nine classes. If a class refines a model class, new "
            "runs propose nothing on its findings. A class that refines Crack has a length."
        )
        layout = QVBoxLayout(self)
        for widget in (self.table, create_label(description), self.error_label, buttons):
            layout.addWidget(widget)

    def edit_classes(self, catalog: CatalogSession) -> None:
        """Open the dialog on the classes of `catalog`."""
        self._catalog, self._records, self._removed_records = catalog, [], []
        self.table.setRowCount(0)
        self.error_label.clear()
        for record in catalog.contents.classes:
            self._append_row(record)
        self.open()

    def _create_model_class_combo(self, record: ClassRecord) -> QComboBox:
        combo_box, names = QComboBox(), get_class_names(self._catalog.contents.classes)
        keys = filter(None, (*MODEL_CLASSES, record["model_class"]))
        items = {"": "", **{key: names.get(key, key) for key in keys}}
        set_combo_items(combo_box, items, record["model_class"])
        combo_box.setEnabled(not record["class"] or record["class"] != record["model_class"])
        return combo_box

    def _append_row(self, record: ClassRecord) -> None:
        row_index = len(self._records)
        self._records.append(record)
        self.table.insertRow(row_index)
        for column, field in TEXT_COLUMNS.items():
            self.table.setItem(row_index, column, QTableWidgetItem(record[field] or ""))
        colour_button = QgsColorButton()
        colour_button.setColor(QColor(record["colour"] or DEFAULT_COLOUR))
        self.table.setCellWidget(row_index, MODEL_CLASS, self._create_model_class_combo(record))
        self.table.setCellWidget(row_index, COLOUR, colour_button)
        self.table.setCellWidget(row_index, SYMBOL, _create_symbol_combo(record["symbol"]))

    def _add_class(self) -> None:
        self._append_row(dict.fromkeys(("class", *EDITABLE_CLASS_COLUMNS)))
        self.table.setCurrentCell(len(self._records) - 1, ENGLISH)
        self.table.editItem(self.table.currentItem())

    def _remove_class(self) -> None:
        if (row_index := self.table.currentRow()) < 0:
            return
        try:
            self._catalog.check_class_unused(self._records[row_index])
        except CatalogError as error:
            self.error_label.setText(format_error(error))
            return
        self._removed_records.append(self._records.pop(row_index))
        self.table.removeRow(row_index)

    def _read_row(self, row_index: int) -> ClassRecord:
        get_widget = partial(self.table.cellWidget, row_index)
        texts = {
            field: self.table.item(row_index, column).text().strip() or None
            for column, field in TEXT_COLUMNS.items()
        }
        return {
            **self._records[row_index],
            **texts,
            "model_class": get_widget(MODEL_CLASS).currentData() or None,
            "colour": get_widget(COLOUR).color().name(),
            "symbol": get_widget(SYMBOL).currentData(),
        }

    def _save_classes(self) -> None:
        self.table.setCurrentItem(None)  # commits the open cell editor
        records = [self._read_row(row_index) for row_index in range(len(self._records))]
        try:
            check_class_names(records)
        except CatalogError as error:
            self.error_label.setText(format_error(error))
            return
        self._catalog.store_classes(records, self._removed_records)
        self.accept()
