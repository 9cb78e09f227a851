"""The Damage area dialog: quantities across caves, and an SQL editor."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import Qt, QTimer, pyqtSignal
from qgis.PyQt.QtGui import QFontDatabase, QKeySequence
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QDialog,
    QFileDialog,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QSplitter,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from ...algorithms.engine_algorithm import CATALOG_FILTER
from ...algorithms.table_algorithm import CSV_FILTER
from ...base.resources import tr
from ...base.survey_ref import SurveyRef
from ...session.context_protocol import ExtensionContext
from ...ui.table_query import Row, TableQuery
from .algorithms import GROUPINGS, get_grouping_labels
from .bar_chart import BarChart
from .form_fields import (
    FilterFields,
    ParameterField,
    create_enum_box,
    create_line_edit,
    get_widget_value,
)
from .result_table import ResultTable

DEFAULT_SQL = """SELECT wall, survey, uid, class, area_m2, length_m
FROM damage
WHERE status IN ('proposed', 'accepted')
ORDER BY area_m2 DESC
LIMIT 20"""
DEBOUNCE_MS = 250
# A widget reports an edit through the first of these signals that it has.
EDIT_SIGNALS = ("checkedItemsChanged", "activated", "valueChanged", "toggled", "editingFinished")


def _create_push_button(text: str, callback: Callable[[], Any]) -> QPushButton:
    button = QPushButton(text)
    button.setAutoDefault(False)  # Enter in a filter or on a row must not trigger it
    button.clicked.connect(lambda: callback())
    return button


def _create_stretched_row(stretched: QWidget, *others: QWidget) -> QHBoxLayout:
    layout = QHBoxLayout()
    layout.addWidget(stretched, 1)
    for widget in others:
        layout.addWidget(widget)
    return layout


class AreaDialog(QDialog):
    locationActivated = pyqtSignal(object, str)  # a SurveyRef, and a finding's uid or ""

    def __init__(self, parent: QWidget, context: ExtensionContext) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Damage area"))
        self.resize(1240, 620)
        self._filters = FilterFields()
        self._debounce_timer = QTimer(self)
        self._debounce_timer.setSingleShot(True)
        self._debounce_timer.timeout.connect(self.refresh_quantities)
        self.source_field = create_line_edit(tr("Choose a catalog, or a directory of catalogs"))
        self.source_field.setReadOnly(True)
        self.quantity_table, self.chart = ResultTable(uses_display_names=True), BarChart()
        self.sql_table = ResultTable(uses_display_names=False)
        self._quantity_query = TableQuery(context.tasks, self.quantity_table.show_result)
        self._sql_query = TableQuery(context.tasks, self.sql_table.show_result)
        self._queried_catalog = Path()
        self.tabs = QTabWidget()
        self.tabs.addTab(self._create_quantities_tab(), tr("Quantities"))
        self.tabs.addTab(self._create_sql_tab(), "SQL")
        catalog_button = _create_push_button(
            tr("Cave…"),
            lambda: self.set_source(QFileDialog.getOpenFileName(self, filter=CATALOG_FILTER)[0]),
        )
        directory_button = _create_push_button(
            tr("Directory…"), lambda: self.set_source(QFileDialog.getExistingDirectory(self))
        )
        layout = QVBoxLayout(self)
        layout.addLayout(_create_stretched_row(self.source_field, catalog_button, directory_button))
        layout.addWidget(self.tabs)

    def _create_quantities_tab(self) -> QWidget:
        fields = [
            ParameterField("BY", tr("Group by"), create_enum_box(get_grouping_labels())),
            *self._filters.fields,
            ParameterField("SIZES", "", QCheckBox(tr("Split by size"))),
        ]
        self.widgets: dict[str, Any] = {field.parameter: field.widget for field in fields}
        grid = QGridLayout()
        for column, (_, label, widget) in enumerate(fields):
            grid.addWidget(QLabel(label), 0, column)
            grid.addWidget(widget, 1, column)
            grid.setColumnStretch(column, 1)
            signal = next(getattr(widget, name) for name in EDIT_SIGNALS if hasattr(widget, name))
            signal.connect(lambda: self._debounce_timer.start(DEBOUNCE_MS))
        table, scroll_area, splitter = self.quantity_table, QScrollArea(), QSplitter()
        scroll_area.setWidget(self.chart)
        scroll_area.setWidgetResizable(True)
        splitter.addWidget(table)
        splitter.addWidget(scroll_area)
        splitter.setSizes([920, 320])
        table.resultChanged.connect(lambda: self.chart.show_rows(table.rows, table.formatted_rows))
        table.rowActivated.connect(self._on_quantity_row_activated)
        self.chart.rowActivated.connect(self._on_quantity_row_activated)
        footer = _create_stretched_row(
            QLabel(tr("Double-click a row to go to its wall.")),
            _create_push_button(tr("Refresh"), self.refresh_quantities),
            self._create_save_button(self.refresh_quantities),
        )
        tab = QWidget()
        layout = QVBoxLayout(tab)
        layout.addLayout(grid)
        layout.addWidget(splitter, 1)
        layout.addLayout(footer)
        return tab

    def _create_sql_tab(self) -> QWidget:
        self.sql_editor = QPlainTextEdit(DEFAULT_SQL)
        self.sql_editor.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        splitter = QSplitter(Qt.Orientation.Vertical)
        splitter.addWidget(self.sql_editor)
        splitter.addWidget(self.sql_table)
        splitter.setSizes([160, 400])
        self.sql_table.rowActivated.connect(self._on_sql_row_activated)
        self.run_button = _create_push_button(tr("Run"), self.run_sql)
        self.run_button.setShortcut(QKeySequence("Ctrl+Return"))
        footer = _create_stretched_row(
            QLabel(
                tr("One SpatiaLite SELECT. Double-click a row with a wall and a uid to see it.")
            ),
            self.run_button,
            _create_push_button(tr("Stop"), self._sql_query.cancel),
            self._create_save_button(self.run_sql),
        )
        tab = QWidget()
        layout = QVBoxLayout(tab)
        layout.addWidget(splitter, 1)
        layout.addLayout(footer)
        return tab

    def _create_save_button(self, run_with_output: Callable[[str], None]) -> QPushButton:
        def save_csv() -> None:
            if path := QFileDialog.getSaveFileName(self, filter=CSV_FILTER)[0]:
                run_with_output(path if Path(path).suffix else f"{path}.csv")

        return _create_push_button(tr("Save as CSV…"), save_csv)

    def set_source(self, source: str) -> None:
        """Show the quantities of a catalog, or of a directory of catalogs. "" is ignored."""
        if source:
            self.source_field.setText(source)
            self._filters.load_choices(source)
            self.refresh_quantities()

    def refresh_quantities(self, output_path: str | None = None) -> None:
        self._debounce_timer.stop()
        if source := self.source_field.text():
            parameters = {name: get_widget_value(widget) for name, widget in self.widgets.items()}
            parameters |= {"CATALOG": source, "OUTPUT": output_path}
            self.quantity_table.show_message(tr("Working…"))
            self._quantity_query.start("mural:area", parameters)

    def run_sql(self, output_path: str | None = None) -> None:
        self._queried_catalog = Path(self.source_field.text())
        if not self._queried_catalog.is_file():
            self.sql_table.show_message(tr("A query reads one cave. Choose its catalog above."))
            return
        sql = self.sql_editor.toPlainText() or " "  # so that the engine reports an empty query
        parameters = {"CATALOG": str(self._queried_catalog), "SQL": sql, "OUTPUT": output_path}
        self.sql_table.show_message(tr("Working…"))
        self._sql_query.start("mural:query", parameters)

    def _on_quantity_row_activated(self, row: Row) -> None:
        if row["catalog"]:
            survey_ref = SurveyRef(Path(row["catalog"]), row["wall"] or "", row["survey"] or "")
            self.locationActivated.emit(survey_ref, "")
        else:  # a site's row, so list its caves
            self.widgets["BY"].setCurrentIndex(GROUPINGS.index("cave"))
            self.refresh_quantities()

    def _on_sql_row_activated(self, row: Row) -> None:
        wall, survey, uid = (str(row.get(name) or "") for name in ("wall", "survey", "uid"))
        if wall:
            self.locationActivated.emit(SurveyRef(self._queried_catalog, wall, survey), uid)
