"""The tab that lists a cave's motifs by priority, and the dialog for the class weights."""

from __future__ import annotations

from pathlib import Path

from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QGridLayout,
    QPlainTextEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ...base.resources import tr
from ...base.survey_ref import SurveyRef
from ...catalog.reader import ClassRecord, get_class_name
from ...layers.attribute_form import get_status_names
from ...session.context_protocol import ExtensionContext
from ...ui.table_query import Row, TableOutput, TableQuery
from ...ui.widgets import create_action, create_label, create_row
from .layer import read_motif_classes

MAX_MOTIF_WEIGHT = 1000
WEIGHT_COLUMN_COUNT = 3


def _get_column_labels() -> dict[str, str]:
    """Return the labels in display order. A narrow dock shows only the first few."""
    return {
        "motif": tr("Motif"),
        "priority": tr("Priority"),
        "lost_percent": tr("% lost"),
        "wall": tr("Wall"),
        "status": tr("Status"),
        "lost_m2": tr("Lost (m²)"),
        "crack_m": tr("Cracks (m)"),
        "lost_px": tr("Lost (px)"),
        "crack_px": tr("Cracks (px)"),
    }


class WeightsDialog(QDialog):
    def __init__(self, parent: QWidget, classes: list[ClassRecord]) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Weights of motifs"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.fields: dict[str, QDoubleSpinBox] = {}
        grid = QGridLayout()
        for index, record in enumerate(classes):
            field = self.fields[record["class"]] = QDoubleSpinBox()
            field.setRange(0, MAX_MOTIF_WEIGHT)
            field.setValue(record["weight"])
            row, column = divmod(index, WEIGHT_COLUMN_COUNT)
            grid.addWidget(create_label(get_class_name(record)), row, 2 * column)
            grid.addWidget(field, row, 2 * column + 1)
        self._initial_weights = {key: field.value() for key, field in self.fields.items()}
        Button = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(Button.Ok | Button.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.addLayout(grid)
        layout.addWidget(buttons)

    def format_changed_weights(self) -> str:
        """Return the edited weights as the `WEIGHTS` parameter of `mural:priorities`."""
        return ";".join(
            f"{key}={field.value()}"
            for key, field in self.fields.items()
            if field.value() != self._initial_weights[key]
        )


class PriorityPanel(QWidget):
    """The rows are recomputed each time that the panel becomes visible."""

    motifActivated = pyqtSignal(object, str)  # a SurveyRef and a uid

    def __init__(self, context: ExtensionContext) -> None:
        super().__init__()
        self._context = context
        self._query = TableQuery(context.tasks, self._show_result)
        self._catalog: Path | None = None
        self.rows: list[Row] = []
        self.view, self.notes_box = QTreeWidget(), QPlainTextEdit()
        self.view.setRootIsDecorated(False)
        self.view.itemActivated.connect(self._on_item_activated)
        self.notes_box.setReadOnly(True)
        self.notes_box.setMaximumHeight(self.fontMetrics().lineSpacing() * 8)
        refresh_action = create_action(self, tr("Refresh"), self.refresh_rows)
        self.weights_action = create_action(self, tr("Weights…"), self._open_weights_dialog)
        layout = QVBoxLayout(self)
        layout.addLayout(create_row(refresh_action, self.weights_action))
        layout.addWidget(self.view, 1)
        layout.addWidget(self.notes_box)

    def _get_current_catalog(self) -> Path | None:
        survey_ref = self._context.get_survey_ref()
        return survey_ref.catalog if survey_ref else None

    def sync_catalog(self) -> None:
        """Refresh the rows if another cave is open. All the walls of a cave share one list."""
        if self._get_current_catalog() != self._catalog:
            self.refresh_rows()

    def refresh_rows(self) -> None:
        self._query.discard()
        self._catalog = self._get_current_catalog()
        self._show_result(TableOutput())
        self.weights_action.setEnabled(self._catalog is not None)
        if self._catalog and self.isVisible() and not self.visibleRegion().isEmpty():
            self.notes_box.setPlainText(tr("Working…"))
            self._query.start("mural:priorities", {"CATALOG": str(self._catalog)})

    def _open_weights_dialog(self) -> None:
        if catalog := self._get_current_catalog():
            self.weights_dialog = dialog = WeightsDialog(self, read_motif_classes(catalog))
            dialog.accepted.connect(
                lambda: self._store_weights(catalog, dialog.format_changed_weights())
            )
            dialog.open()

    def _store_weights(self, catalog: Path, weights: str) -> None:
        self._context.tasks.run(
            tr("Weights of motifs"),
            "mural:priorities",
            {"CATALOG": str(catalog), "WEIGHTS": weights},
            lambda result: self._show_result(TableOutput.from_task_result(result)),
        )

    def _show_result(self, result: TableOutput) -> None:
        self.rows = result.rows
        labels = {
            name: label for name, label in _get_column_labels().items() if name in result.columns
        }
        self.view.clear()
        self.view.setColumnCount(len(labels))
        self.view.setHeaderLabels(list(labels.values()))
        for cells in result.cells:
            texts = dict(zip(result.columns, cells))
            texts["status"] = get_status_names()[texts["status"]]
            self.view.addTopLevelItem(QTreeWidgetItem([texts[name] for name in labels]))
        for column in range(len(labels)):
            self.view.resizeColumnToContents(column)
        self.notes_box.setPlainText(result.format_messages())

    def _on_item_activated(self, item: QTreeWidgetItem) -> None:
        row = self.rows[self.view.indexOfTopLevelItem(item)]
        if self._catalog:
            survey_ref = SurveyRef(self._catalog, row["wall"], row["survey"])
            self.motifActivated.emit(survey_ref, row["uid"])
