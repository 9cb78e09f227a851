"""The search for a motif class across caves, with the matches as a thumbnail gallery."""

from __future__ import annotations

import base64
from pathlib import Path

from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QSize, pyqtSignal
from qgis.PyQt.QtGui import QIcon, QPixmap
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QDialog,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QWidget,
)

from ...base.resources import tr
from ...base.survey_ref import SurveyRef
from ...layers.attribute_form import get_status_names
from ...session.context_protocol import ExtensionContext
from ...ui.table_query import Row, TableOutput, TableQuery
from ...ui.widgets import create_combo_box, create_label, create_row, set_combo_items
from .layer import get_names_by_key, read_motif_classes

THUMBNAIL_PX = 128


class MotifSearchDialog(QDialog):
    motifActivated = pyqtSignal(object, str)  # a SurveyRef and a uid

    def __init__(self, parent: QWidget, context: ExtensionContext) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Search motifs"))
        self.resize(760, 600)
        self._context = context
        self._query = TableQuery(context.tasks, self._show_result)
        self._rows: list[Row] = []
        self.directory_field = QgsFileWidget()
        self.directory_field.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.class_box = create_combo_box()
        self.class_box.setEditable(True)
        self.site_field = QLineEdit()
        self.site_field.setPlaceholderText(tr("Any site"))
        self.accepted_only_box = QCheckBox(tr("Accepted motifs only"))
        self.search_button = QPushButton(tr("Search"))
        self.search_button.setDefault(True)
        self.search_button.clicked.connect(self._start_search)
        self.gallery, self.status_label = QListWidget(), create_label()
        self.gallery.setViewMode(QListWidget.ViewMode.IconMode)
        self.gallery.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.gallery.setMovement(QListWidget.Movement.Static)
        self.gallery.setIconSize(QSize(THUMBNAIL_PX, THUMBNAIL_PX))
        caption_height_px = 3 * self.fontMetrics().lineSpacing()
        self.gallery.setGridSize(QSize(THUMBNAIL_PX + 40, THUMBNAIL_PX + caption_height_px))
        self.gallery.itemActivated.connect(self._on_item_activated)
        self.rejected.connect(self._query.discard)
        layout = QFormLayout(self)
        layout.addRow(tr("Directory of catalogs"), self.directory_field)
        layout.addRow(
            tr("Motif"),
            create_row(self.class_box, self.site_field, self.accepted_only_box, self.search_button),
        )
        layout.addRow(self.gallery)
        layout.addRow(self.status_label)

    def show_for_current_cave(self) -> None:
        """Show the dialog, with the classes and the directory of the open cave if there is one."""
        if survey_ref := self._context.get_survey_ref():
            names = get_names_by_key(read_motif_classes(survey_ref.catalog))
            set_combo_items(self.class_box, names, self.class_box.currentData())
            if not self.directory_field.filePath():
                self.directory_field.setFilePath(str(survey_ref.catalog.parent))
        self.show()
        self.raise_()

    def _start_search(self) -> None:
        self._query.discard()
        if not (self.directory_field.filePath() and self.class_box.currentText().strip()):
            self.status_label.setText(tr("Choose a directory and a motif."))
            return
        self.gallery.clear()
        self.status_label.setText(tr("Working…"))
        parameters = {
            "MOTIF": self.class_box.currentText(),
            "CATALOG": self.directory_field.filePath(),
            "SITE": self.site_field.text(),
            "ACCEPTED_ONLY": self.accepted_only_box.isChecked(),
            "THUMBNAILS": True,
        }
        self._query.start("mural:search", parameters)

    def _show_result(self, result: TableOutput) -> None:
        self._rows = result.rows
        self.gallery.clear()
        for row in result.rows:
            thumbnail = QPixmap()
            thumbnail.loadFromData(base64.b64decode(row.get("thumbnail", "")))
            caption = f"{row['cave']} / {row['wall']}\n{get_status_names()[row['status']]}"
            self.gallery.addItem(QListWidgetItem(QIcon(thumbnail), caption))
        summary = tr("Found: {:,}. Double-click one to see it on its wall.").format(len(self._rows))
        self.status_label.setText(" ".join([result.error or summary, *result.task_notes]))

    def _on_item_activated(self, item: QListWidgetItem) -> None:
        row = self._rows[self.gallery.row(item)]
        survey_ref = SurveyRef(Path(row["catalog"]), row["wall"], row["survey"])
        self.motifActivated.emit(survey_ref, row["uid"])
