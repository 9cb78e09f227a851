"""Input widgets of the report dialogs. Each supplies one Processing parameter."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import QgsProcessingException
from qgis.gui import QgsCheckableComboBox, QgsFileWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QLineEdit,
    QListWidget,
    QWidget,
)

from ...algorithms.report_algorithm import LANGUAGE_LABELS, LANGUAGES, get_status_filter_labels
from ...base.resources import get_language, tr
from ...catalog.portable.discovery import find_catalogs
from ...catalog.reader import CatalogContents, get_class_name, load_contents


class ParameterField(NamedTuple):
    parameter: str
    label: str
    widget: QWidget


def create_enum_box(labels: list[str], selected_index: int = 0) -> QComboBox:
    box = QComboBox()
    box.addItems(labels)
    box.setCurrentIndex(selected_index)
    return box


def create_language_field() -> ParameterField:
    box = create_enum_box(LANGUAGE_LABELS, LANGUAGES.index(get_language()))
    return ParameterField("LANGUAGE", tr("Language"), box)


def create_line_edit(placeholder: str = "") -> QLineEdit:
    line_edit = QLineEdit()
    line_edit.setPlaceholderText(placeholder)
    return line_edit


def create_file_widget(file_filter: str, is_output: bool = False) -> QgsFileWidget:
    widget = QgsFileWidget()
    widget.setFilter(file_filter)
    if is_output:
        widget.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        widget.setConfirmOverwrite(False)  # the dialog confirms, also for a typed path
    return widget


def create_check_list(labels: list[str], checked_indices: list[int]) -> QListWidget:
    widget = QListWidget()
    widget.addItems(labels)
    for index in range(len(labels)):
        state = Qt.CheckState.Checked if index in checked_indices else Qt.CheckState.Unchecked
        widget.item(index).setCheckState(state)
    widget.setFixedHeight(widget.sizeHintForRow(0) * len(labels) + 4 * widget.frameWidth() + 4)
    return widget


def set_text_items(box: QComboBox, values: list[str], empty_label: str = "") -> None:
    """List `values` and keep the selection. `empty_label` adds a first item with the value ""."""
    selected_value = box.currentData()
    box.clear()
    if empty_label:
        box.addItem(empty_label, "")
    for value in values:
        box.addItem(value, value)
    box.setCurrentIndex(max(box.findData(selected_value), 0))


def get_widget_value(widget: QWidget) -> Any:
    """Return the widget's value in the form that its Processing parameter takes."""
    if isinstance(widget, QgsCheckableComboBox):
        return ",".join(widget.checkedItemsData())
    if isinstance(widget, QComboBox):
        return widget.currentIndex() if widget.currentData() is None else widget.currentData()
    if isinstance(widget, QListWidget):
        states = [widget.item(index).checkState() for index in range(widget.count())]
        return [index for index, state in enumerate(states) if state == Qt.CheckState.Checked]
    if isinstance(widget, QgsFileWidget):
        return widget.filePath()
    if isinstance(widget, QCheckBox):
        return widget.isChecked()
    return widget.text() if isinstance(widget, QLineEdit) else widget.value()


def load_first_contents(source: str) -> CatalogContents | None:
    """Return the contents of a catalog, or of the first readable catalog in a directory.

    An invalid `source` gives None. The algorithm reports the error when it runs.
    """
    for catalog in find_catalogs([Path(source)] if source else []):
        with suppress(QgsProcessingException):
            return load_contents(catalog)
    return None


class FilterFields:
    """The `fields` for the parameters of `ReportAlgorithm.add_filter_parameters`."""

    def __init__(self) -> None:
        self._wall_box, self._class_box = QComboBox(), QgsCheckableComboBox()
        self._class_box.setDefaultText(tr("All classes"))
        confidence_box = QDoubleSpinBox()
        confidence_box.setRange(0, 1)
        confidence_box.setSingleStep(0.05)
        self.fields = [
            ParameterField("WALL", tr("Wall"), self._wall_box),
            ParameterField("CLASSES", tr("Class"), self._class_box),
            ParameterField("STATUS", tr("Findings"), create_enum_box(get_status_filter_labels())),
            ParameterField("CONFIDENCE", tr("Minimum confidence"), confidence_box),
            ParameterField("SINCE", tr("Surveys from"), create_line_edit(tr("A date or a year"))),
            ParameterField("UNTIL", tr("Surveys up to"), create_line_edit(tr("A date or a year"))),
        ]
        self.load_choices("")

    def load_choices(self, source: str) -> None:
        """List a catalog's walls and classes, or the classes of a directory's first catalog."""
        contents = load_first_contents(source)
        surveys = contents.surveys if contents and not Path(source).is_dir() else []
        walls = list(dict.fromkeys(survey.wall for survey in surveys))
        set_text_items(self._wall_box, walls, tr("All walls"))
        checked_names = self._class_box.checkedItems()
        self._class_box.clear()
        for record in contents.classes if contents else ():
            self._class_box.addItem(get_class_name(record), record["class"])
        self._class_box.deselectAllOptions()
        self._class_box.setCheckedItems(checked_names)
