"""The adaptation panel: mark examples, teach, preview, keep or discard the model, and detect."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import QgsGeometry, QgsProcessing
from qgis.PyQt.QtGui import QColor, QIcon, QPixmap
from qgis.PyQt.QtWidgets import QFileDialog, QVBoxLayout, QWidget

from ...algorithms.engine_algorithm import FAST_MODEL_NAME
from ...base.resources import load_icon, tr
from ...base.survey_ref import SurveyRef
from ...base.tasks import TaskResult
from ...catalog.reader import load_contents
from ...session.context_protocol import ExtensionContext
from ...ui.widgets import (
    create_action,
    create_combo_box,
    create_label,
    create_row,
    set_combo_items,
)
from .algorithms import MODEL_FILTER
from .brush import BrushTool
from .marks import MarkLayers, count_marks, load_mark_classes


class PendingModel(NamedTuple):
    """A taught model that the user has neither kept nor discarded, and its cave's catalog."""

    catalog: Path
    path: Path


class AdaptationPanel(QWidget):
    def __init__(self, canvas: Any, context: ExtensionContext) -> None:
        super().__init__()
        self._canvas, self._context = canvas, context
        self._pending_model: PendingModel | None = None
        self.marks = MarkLayers(canvas, context)
        self.brush = BrushTool(canvas, self._add_mark, self._erase_mark)
        self.class_box = create_combo_box()
        self.mark_count_label = create_label()
        self.report_label = create_label()
        self.model_label = create_label()
        self.commands = {
            "brush": create_action(self, tr("Brush"), self._activate_brush, "mActionToggleEditing"),
            "teach": create_action(self, tr("Teach"), self._teach_model),
            "keep": create_action(self, tr("Keep"), self._keep_pending_model),
            "discard": create_action(self, tr("Discard"), self._discard_pending_model),
            "choose_model": create_action(self, tr("Use another model…"), self._choose_model),
            "reset_model": create_action(
                self, tr("Use YOLO Mural"), lambda: self._set_cave_model(None)
            ),
            "use_fast_model": create_action(
                self, tr("Use the fast model"), lambda: self._set_cave_model(Path(FAST_MODEL_NAME))
            ),
            "detect": create_action(self, tr("Detect on all walls"), self._detect_on_all_walls),
        }
        self.commands["teach"].setIcon(load_icon("teach"))
        self.commands["brush"].setCheckable(True)
        self.brush.setAction(self.commands["brush"])
        self.class_box.activated.connect(lambda _: self._activate_brush())
        self._build_layout()

    def _build_layout(self) -> None:
        layout, commands = QVBoxLayout(self), self.commands
        layout.addLayout(create_row(tr("This is"), self.class_box, commands["brush"]))
        instructions = tr(
            "Mark where the model is wrong, and some regions where it is right. Click for a point, "
            "drag for a stroke, or drag round an area. A right click erases a mark."
        )
        layout.addWidget(create_label(instructions))
        layout.addWidget(self.mark_count_label)
        layout.addLayout(create_row(commands["teach"]))
        layout.addWidget(self.report_label)
        layout.addLayout(create_row(commands["keep"], commands["discard"]))
        layout.addSpacing(12)
        layout.addWidget(self.model_label)
        layout.addLayout(create_row(commands["reset_model"], commands["use_fast_model"]))
        layout.addLayout(create_row(commands["choose_model"]))
        layout.addLayout(create_row(commands["detect"]))
        layout.addStretch()

    def sync_state(self) -> None:
        """Update the widgets and the mark layers for the survey on the map."""
        survey_ref = self._get_survey_ref()
        if self._pending_model and not self._is_current_catalog(self._pending_model.catalog):
            self._pending_model = None
        if not self._pending_model:
            self.report_label.clear()
        for name, command in self.commands.items():
            requirement = self._pending_model if name in ("keep", "discard") else survey_ref
            command.setEnabled(requirement is not None)
        if not survey_ref:
            self._canvas.unsetMapTool(self.brush)
            self.mark_count_label.setText(tr("Open a cave and add a wall first."))
            self.model_label.clear()
            return
        self._show_classes(survey_ref.catalog)
        cave_model = load_contents(survey_ref.catalog).model
        model_name = cave_model.name if cave_model else "YOLO Mural"
        self.model_label.setText(tr("This cave's model: {}").format(model_name))
        self.commands["reset_model"].setEnabled(bool(cave_model))
        self.marks.load_layers()

    def _show_classes(self, catalog: Path) -> None:
        classes = load_mark_classes(catalog)
        names = {key: mark_class.name for key, mark_class in classes.items()}
        set_combo_items(self.class_box, names, self.class_box.currentData())
        for index, mark_class in enumerate(classes.values()):
            swatch = QPixmap(12, 12)
            swatch.fill(QColor(mark_class.colour))
            self.class_box.setItemIcon(index, QIcon(swatch))
        counts = count_marks(catalog).most_common()
        summary = ", ".join(f"{names.get(key, key)} {count}" for key, count in counts)
        self.mark_count_label.setText(tr("Marks in this cave: {}").format(summary or 0))

    def _get_survey_ref(self) -> SurveyRef | None:
        """Return the survey on the map, or None if no cave is open or it has no wall."""
        survey_ref = self._context.get_survey_ref()
        return survey_ref if survey_ref and survey_ref.wall else None

    def _is_current_catalog(self, catalog: Path) -> bool:
        survey_ref = self._get_survey_ref()
        return survey_ref is not None and survey_ref.catalog == catalog

    def _activate_brush(self) -> None:
        self._canvas.setMapTool(self.brush)
        self.commands["brush"].setChecked(True)

    def _add_mark(self, geometry: QgsGeometry) -> None:
        self.marks.add_mark(geometry, self.class_box.currentData())
        self.sync_state()

    def _erase_mark(self, region: QgsGeometry) -> None:
        self.marks.erase_mark(region)
        self.sync_state()

    def _run_on_catalog(
        self,
        title: str,
        algorithm_id: str,
        parameters: dict[str, Any],
        on_success: Callable[[TaskResult], None],
    ) -> None:
        if (survey_ref := self._get_survey_ref()) and self._context.require_engine():
            parameters = parameters | {"CATALOG": str(survey_ref.catalog)}
            self._context.tasks.run(title, algorithm_id, parameters, on_success)

    def _teach_model(self) -> None:
        survey_ref = self._get_survey_ref()

        def preview_model(result: TaskResult) -> None:
            if survey_ref and self._is_current_catalog(survey_ref.catalog):
                model_path = Path(result.outputs["OUTPUT"])
                self._pending_model = PendingModel(survey_ref.catalog, model_path)
                lines = [result.outputs["VERDICT"], *result.notes]
                self.report_label.setText("\n".join(lines))
                self._context.run_preview(model_path)
                self.sync_state()

        parameters = {"OUTPUT": QgsProcessing.TEMPORARY_OUTPUT}
        self._run_on_catalog(tr("Teach"), "mural:teach", parameters, preview_model)

    def _keep_pending_model(self) -> None:
        if self._pending_model:
            self._set_cave_model(self._pending_model.path)

    def _discard_pending_model(self) -> None:
        self._pending_model = None
        self._context.close_preview()
        self.sync_state()

    def _set_cave_model(self, model_path: Path | None) -> None:
        """Make `model_path` the cave's default model. None selects the bundled model."""

        def report_success(_: TaskResult) -> None:
            self._pending_model = None
            self.sync_state()
            text = tr("The cave's model has changed. Run detection again to apply it.")
            self._context.messages.show_success(text)

        parameters = {"MODEL": model_path and str(model_path)}
        self._run_on_catalog(tr("Model"), "mural:remember", parameters, report_success)

    def _choose_model(self) -> None:
        if survey_ref := self._get_survey_ref():
            directory = str(survey_ref.catalog.parent)
            path, _ = QFileDialog.getOpenFileName(self, tr("Model"), directory, MODEL_FILTER)
            if path:
                self._set_cave_model(Path(path))

    def _detect_on_all_walls(self) -> None:
        def report_count(result: TaskResult) -> None:
            self._context.close_preview()
            text = tr("Findings in the cave: {:,}").format(result.outputs["COUNT"])
            self._context.messages.show_success(text)

        if self._pending_model:
            self._context.messages.show_warning(tr("Keep or discard the result first."))
        else:
            self._run_on_catalog(tr("Detect on all walls"), "mural:survey", {}, report_count)
