"""The dock's Draw tab."""

from __future__ import annotations

from qgis.PyQt.QtWidgets import QAction, QDoubleSpinBox, QGridLayout, QVBoxLayout, QWidget

from ...base.resources import tr
from ...catalog.reader import ClassRecord, get_class_names
from ...session.survey_session import SurveySession
from ..actions.editing import EditingActions
from ..widgets import (
    create_button,
    create_class_icon,
    create_combo_box,
    create_label,
    create_row,
    set_combo_items,
)

BUTTON_ROWS = (
    ("add_to", "cut_out"),
    ("reshape", "split"),
    ("select", "merge"),
    ("undo", "classes"),
)


class DrawPanel(QWidget):
    def __init__(
        self, session: SurveySession, editing: EditingActions, actions: dict[str, QAction]
    ) -> None:
        super().__init__()
        self._session, self._editing = session, editing
        self._classes: list[ClassRecord] = []
        self.class_combo, self.width_spin_box = create_combo_box(), QDoubleSpinBox()
        self.width_spin_box.setRange(0.05, 1000)
        self.width_spin_box.setPrefix(tr("Width") + " ")
        self.width_spin_box.setValue(editing.crack_width)
        self.class_combo.currentIndexChanged.connect(self._apply_settings)
        self.width_spin_box.valueChanged.connect(self._apply_settings)
        grid = QGridLayout()
        fields = {"draw_area": self.class_combo, "draw_crack": self.width_spin_box}
        for row_index, (name, field) in enumerate(fields.items()):
            grid.addWidget(create_button(actions[name]), row_index, 0)
            grid.addWidget(field, row_index, 1)
        layout = QVBoxLayout(self)
        layout.addLayout(grid)
        for names in BUTTON_ROWS:
            layout.addLayout(create_row(*(actions[name] for name in names)))
        default_hint = tr(
            "QGIS's other editing tools work on the Damage layer too. Each edit is saved at "
            "once, and counts as accepted. Ctrl+Z undoes it."
        )
        layout.addWidget(hint_label := create_label(default_hint))
        layout.addStretch()
        editing.hintChanged.connect(lambda hint: hint_label.setText(hint or default_hint))
        session.changed.connect(self._sync_state)

    def _apply_settings(self) -> None:
        self._editing.class_key = self.class_combo.currentData()
        self._editing.crack_width = self.width_spin_box.value()

    def _sync_state(self) -> None:
        catalog, survey = self._session.catalog, self._session.survey
        self.width_spin_box.setSuffix(" mm" if survey and survey.is_scaled else " px")
        if catalog and catalog.contents.classes != self._classes:
            self._classes = catalog.contents.classes
            class_names = get_class_names(self._classes)
            set_combo_items(self.class_combo, class_names, self._editing.class_key)
            for index, record in enumerate(self._classes):
                self.class_combo.setItemIcon(index, create_class_icon(record))
            self._apply_settings()
