"""The dock's first tab: a wall's scale, its surveyed area, and detection."""

from __future__ import annotations

from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFileWidget
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QFormLayout,
    QLabel,
    QLineEdit,
    QVBoxLayout,
    QWidget,
)

from ...algorithms.engine_algorithm import FAST_MODEL_NAME
from ...base.resources import tr
from ...catalog.reader import SurveyRecord
from ...session.plugin_context import PluginContext
from ..actions.editing import EditingActions
from ..actions.wall import WallActions
from ..widgets import NoticeBanner, create_label, create_row

SCALE_ACTIONS = ("measure_scale", "pixel_size")
AREA_ACTIONS = ("outline", "exclude", "extend", "reset_area")
DETECTION_ACTIONS = ("detect_wall", "detect_cave")


def _create_heading(text: str) -> QLabel:
    label = QLabel(text)
    label.setStyleSheet("font-weight: bold")
    return label


def _describe_scale(survey: SurveyRecord) -> str:
    if survey.has_real_crs:
        return tr("From the mosaic's CRS")
    if survey.is_scaled:
        text = tr("{:.4g} mm a pixel")
        if survey.measured_distance_m:
            text = tr("{:.4g} mm a pixel, from {:g} m")
        return text.format(1000 * survey.pixel_size, survey.measured_distance_m)
    return tr("None yet: sizes are in pixels")


class SurveyPanel(QWidget):
    heightChanged = pyqtSignal()

    def __init__(
        self, context: PluginContext, editing: EditingActions, wall_actions: WallActions
    ) -> None:
        super().__init__()
        self._context, self._session = context, context.session
        self._actions = editing.actions | wall_actions.actions
        self.scale_label, self._area_label = create_label(), create_label()
        self.preview_banner = NoticeBanner(tr("Close trial"), context.close_preview)
        self.complete_check = QCheckBox(tr("Complete: count it in the cave's totals"))
        self.complete_check.setToolTip(
            tr("Detection marks the survey complete. Select this for a manually mapped survey.")
        )
        self.complete_check.clicked.connect(wall_actions.set_complete)
        layout = QVBoxLayout(self)
        layout.setSpacing(4)
        for heading, status_label, action_names in (
            (tr("1. Scale"), self.scale_label, SCALE_ACTIONS),
            (tr("2. Surveyed area"), self._area_label, AREA_ACTIONS),
            (tr("3. Detect"), create_label(), ("preview", *DETECTION_ACTIONS)),
        ):
            heading_row = create_row(status_label)
            heading_row.insertWidget(0, _create_heading(heading))
            heading_row.setSpacing(10)
            layout.addLayout(heading_row)
            layout.addLayout(create_row(*(self._actions[name] for name in action_names)))
            layout.addSpacing(4)
        layout.addWidget(self.preview_banner)
        layout.addWidget(self.complete_check)
        layout.addWidget(self._create_settings_group())
        layout.addWidget(hint_label := create_label())
        layout.addStretch()
        editing.hintChanged.connect(hint_label.setText)
        self._session.changed.connect(self._sync_state)
        self._session.layers.previewChanged.connect(self._sync_state)
        context.tasks.runningChanged.connect(self._update_enabled_actions)

    def _create_settings_group(self) -> QWidget:
        self.confidence_spin_box = QDoubleSpinBox()
        self.confidence_spin_box.setMaximum(1)
        self.confidence_spin_box.setSingleStep(0.05)
        self.confidence_spin_box.setSpecialValueText(tr("Model default"))
        self.confidence_spin_box.valueChanged.connect(self._apply_settings)
        self.model_file = QgsFileWidget()
        self.model_file.setFilter("ONNX (*.onnx)")
        self.model_file.fileChanged.connect(self._apply_settings)
        self.fast_check = QCheckBox(tr("Use the fast model, which is less accurate"))
        self.fast_check.toggled.connect(self.model_file.setDisabled)
        self.fast_check.toggled.connect(self._apply_settings)
        self.resolution_edit = QLineEdit()
        self.resolution_edit.setPlaceholderText(tr("As in 0.5mm, 2px or native"))
        self.resolution_edit.textChanged.connect(self._apply_settings)
        group_box = QgsCollapsibleGroupBoxBasic(tr("Detection settings"))
        form = QFormLayout(group_box)
        form.addRow(tr("Minimum confidence"), self.confidence_spin_box)
        form.addRow(tr("Model"), self.model_file)
        form.addRow(self.fast_check)
        form.addRow(tr("Resolution"), self.resolution_edit)
        group_box.setCollapsed(True)
        group_box.collapsedStateChanged.connect(self._update_minimum_height)
        return group_box

    def _update_minimum_height(self) -> None:
        """Resize explicitly, because Qt does not grow a tab that contains word-wrapped text."""
        self.layout().invalidate()
        self.setMinimumHeight(self.layout().totalHeightForWidth(self.width()))
        self.heightChanged.emit()

    def _apply_settings(self) -> None:
        self._context.model_parameters = {
            "CONFIDENCE": self.confidence_spin_box.value() or None,
            "MODEL": FAST_MODEL_NAME if self.fast_check.isChecked() else self.model_file.filePath(),
            "RESOLUTION": self.resolution_edit.text().strip(),
        }

    def _sync_state(self) -> None:
        catalog, survey = self._session.catalog, self._session.survey
        if not catalog or not survey:
            return
        self.scale_label.setText(_describe_scale(survey))
        is_drawn = survey.area_source == "manual"
        self._area_label.setText(tr("As drawn") if is_drawn else tr("The whole mosaic"))
        count = self._session.layers.get_preview_count()
        self.preview_banner.set_message(
            "" if count is None else tr("Trial findings: {:,}. None is stored.").format(count)
        )
        self.complete_check.setChecked(survey.complete)
        model = catalog.contents.model
        self.model_file.lineEdit().setPlaceholderText(model.name if model else "YOLO Mural")
        self._update_enabled_actions()

    def _update_enabled_actions(self) -> None:
        if not (survey := self._session.survey):
            return
        is_running = self._context.tasks.is_running
        # Points clicked during a rescale would be interpreted at the new scale.
        can_rescale = not is_running("mural:scale")
        self._actions["measure_scale"].setEnabled(can_rescale and not survey.has_real_crs)
        self._actions["pixel_size"].setEnabled(can_rescale)  # it can replace a wrong CRS
        for name in DETECTION_ACTIONS:
            self._actions[name].setEnabled(not is_running("mural:survey"))
        self._actions["preview"].setEnabled(not is_running("mural:trial"))
        self._actions["reset_area"].setEnabled(survey.area_source == "manual")
