"""The restoration dialog. It is modeless, so that the map can be moved between previews."""

from __future__ import annotations

from typing import Any

from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QDialogButtonBox,
    QListWidget,
    QListWidgetItem,
    QSpinBox,
    QWidget,
)

from ...base.resources import tr
from ...catalog.reader import ClassRecord, get_class_name
from ...ui.dialogs.form_dialog import FormDialog
from ...ui.widgets import create_class_icon, create_combo_box, create_label, set_combo_items
from .algorithm import MAX_GROW_PX

CLASS_KEY_ROLE = Qt.ItemDataRole.UserRole
AUTOMATIC_GROW = -1


class RestoreDialog(FormDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, tr("Restore virtually"), tr("Restore"))
        description = tr("Fills damage with invented paint, in a new file beside the mosaic.")
        self.add_field("", create_label(description))
        self.scope_box = self.add_field(tr("Fill"), create_combo_box())
        self.class_list = self.add_field(tr("Classes"), QListWidget())
        self.class_list.setMaximumHeight(150)
        self.accepted_only_box = self.add_field("", QCheckBox(tr("Accepted findings only")))
        self.grow_box = self.add_field(tr("Widen each hole by (pixels)"), QSpinBox())
        self.grow_box.setRange(AUTOMATIC_GROW, MAX_GROW_PX)
        self.grow_box.setSpecialValueText(tr("Automatic"))
        self.grow_box.setValue(AUTOMATIC_GROW)
        self.directory_field = self.add_field(tr("Output directory"), QgsFileWidget())
        self.directory_field.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.directory_field.lineEdit().setPlaceholderText(tr("Beside the mosaic"))
        self.preview_button = self.findChild(QDialogButtonBox).addButton(
            tr("Preview the visible extent"), QDialogButtonBox.ButtonRole.ActionRole
        )
        self._model_class_by_key: dict[str, str | None] = {}
        self.scope_box.currentIndexChanged.connect(self._update_enabled_state)
        self.class_list.itemChanged.connect(self._update_enabled_state)

    def load_choices(self, wall: str, classes: list[ClassRecord]) -> None:
        """List the scopes and `classes` of `wall`, and keep the user's earlier selection."""
        scopes = {
            "wall": tr("The findings of {}").format(wall),
            "selection": tr("The selected findings"),
            "cave": tr("The findings of every wall"),
        }
        set_combo_items(self.scope_box, scopes, self.scope_box.currentData())
        previous_states = self._get_check_states()
        self._model_class_by_key = {record["class"]: record["model_class"] for record in classes}
        self.class_list.clear()
        for record in classes:
            item = QListWidgetItem(create_class_icon(record), get_class_name(record))
            is_loss = record["model_class"] or record["class"] == "scratch"
            default_state = Qt.CheckState.Checked if is_loss else Qt.CheckState.Unchecked
            item.setData(CLASS_KEY_ROLE, record["class"])
            item.setCheckState(previous_states.get(record["class"], default_state))
            self.class_list.addItem(item)
        self._update_enabled_state()

    def _get_check_states(self) -> dict[str, Any]:
        items = map(self.class_list.item, range(self.class_list.count()))
        return {item.data(CLASS_KEY_ROLE): item.checkState() for item in items}

    def _get_checked_keys(self) -> list[str]:
        states = self._get_check_states()
        return [key for key, state in states.items() if state == Qt.CheckState.Checked]

    def _update_enabled_state(self) -> None:
        is_by_class = self.scope_box.currentData() != "selection"
        for field in (self.class_list, self.accepted_only_box):
            field.setEnabled(is_by_class)
        for button in (self.accept_button, self.preview_button):
            button.setEnabled(not is_by_class or bool(self._get_checked_keys()))

    def get_parameters(self) -> dict[str, Any]:
        """Return the parameters of `mural:restore` other than the survey and the uids."""
        grow_px = self.grow_box.value()
        parameters = {"GROW": None if grow_px == AUTOMATIC_GROW else grow_px}
        if self.scope_box.currentData() == "selection":
            return parameters
        checked_keys = self._get_checked_keys()
        # A class includes the classes that refine it, so unchecked ones must be excluded.
        excluded_keys = [
            key
            for key, model_class in self._model_class_by_key.items()
            if model_class in checked_keys and key not in checked_keys
        ]
        return parameters | {
            "CLASSES": ",".join(checked_keys),
            "EXCEPT": ",".join(excluded_keys),
            "ACCEPTED_ONLY": self.accepted_only_box.isChecked(),
        }
