"""The parameter dialogs of the Map sheets, Export and Compare actions."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLabel,
    QLayout,
    QMessageBox,
    QSpinBox,
    QWidget,
)

from ...algorithms.engine_algorithm import CATALOG_FILTER
from ...base.resources import tr
from ...base.survey_ref import SurveyRef
from .algorithms import EXPORT_FILTER
from .form_fields import (
    FilterFields,
    ParameterField,
    create_check_list,
    create_enum_box,
    create_file_widget,
    create_language_field,
    create_line_edit,
    get_widget_value,
    load_first_contents,
    set_text_items,
)
from .sheets.algorithm import (
    DEFAULT_FADE_PERCENT,
    DEFAULT_PAPER_INDEX,
    DEFAULT_SHEET_KIND_INDICES,
    SHEET_FILE_FILTER,
    get_sheet_kind_labels,
    get_signer_labels,
)
from .sheets.page_geometry import PAPER_SIZES_MM


class ParameterDialog(QDialog):
    """A form for an algorithm that takes a catalog. `widgets` are keyed by parameter name."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        fields: Sequence[ParameterField],
        filter_fields: Sequence[ParameterField] = (),
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.catalog_field = create_file_widget(CATALOG_FILTER)
        self.catalog_field.setMinimumWidth(420)
        fields = [ParameterField("CATALOG", tr("Cave catalog"), self.catalog_field), *fields]
        self.widgets: dict[str, Any] = {
            field.parameter: field.widget for field in (*fields, *filter_fields)
        }
        layout = QFormLayout(self)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        for field in fields:
            layout.addRow(field.label, field.widget)
        if filter_fields:
            group = QgsCollapsibleGroupBoxBasic(tr("Filters"))
            group_layout = QFormLayout(group)
            for field in filter_fields:
                group_layout.addRow(field.label, field.widget)
            group.setCollapsed(True)
            layout.addRow(group)
        Button = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(Button.Ok | Button.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout.addRow(buttons)
        self.ok_button = buttons.button(Button.Ok)
        self.catalog_field.fileChanged.connect(self.load_choices)

    def load_choices(self, catalog: str) -> None:
        """Update the widgets for the contents of `catalog`. Subclasses override this."""

    def open_for_survey(self, survey_ref: SurveyRef | None) -> None:
        """Open the dialog. With None, it keeps the catalog that it has."""
        if survey_ref:
            self.catalog_field.setFilePath(str(survey_ref.catalog))
        self.load_choices(self.catalog_field.filePath())
        self.open()

    def get_parameters(self) -> dict[str, Any]:
        return {name: get_widget_value(widget) for name, widget in self.widgets.items()}


class FileOutputDialog(ParameterDialog):
    """A form for an algorithm that writes a file, by default beside the catalog with its stem.

    Without filters the catalog is fixed too, and `fixed_parameters` select the survey.
    """

    def __init__(
        self,
        parent: QWidget,
        title: str,
        fields: Sequence[ParameterField],
        file_filter: str,
        has_filters: bool = True,
    ) -> None:
        self.output_field = create_file_widget(file_filter, is_output=True)
        self.fixed_parameters: dict[str, Any] = {}
        self._filters = FilterFields() if has_filters else None
        self._default_suffix = file_filter.split("*")[1].split(")")[0]
        self._default_path = ""
        fields = [*fields, ParameterField("OUTPUT", tr("File"), self.output_field)]
        super().__init__(parent, title, fields, self._filters.fields if self._filters else ())
        self.catalog_field.setEnabled(has_filters)
        self.output_field.fileChanged.connect(self._update_ok_button)

    def load_choices(self, catalog: str) -> None:
        if self._filters:
            self._filters.load_choices(catalog)
        path, date = Path(catalog), self.fixed_parameters.get("SURVEY")
        name = "-".join(filter(None, (path.stem, date))) + self._default_suffix
        # A path that the user typed is kept until the default changes.
        if path.is_file() and (default_path := str(path.with_name(name))) != self._default_path:
            self._default_path = default_path
            self.output_field.setFilePath(default_path)
        self._update_ok_button()

    def _update_ok_button(self) -> None:
        has_paths = self.catalog_field.filePath() and self.output_field.filePath()
        self.ok_button.setEnabled(bool(has_paths))

    def get_parameters(self) -> dict[str, Any]:
        # Relative to the catalog, since users do not know QGIS's working directory.
        path = Path(self.catalog_field.filePath()).parent / self.output_field.filePath()
        output_path = str(path) if path.suffix else f"{path}{self._default_suffix}"
        return super().get_parameters() | self.fixed_parameters | {"OUTPUT": output_path}

    def accept(self) -> None:
        path = Path(self.get_parameters()["OUTPUT"])
        question = tr("{} exists already. Replace it?").format(path.name)
        yes = QMessageBox.StandardButton.Yes
        if not path.exists() or QMessageBox.question(self, self.windowTitle(), question) == yes:
            super().accept()


def create_export_dialog(parent: QWidget) -> FileOutputDialog:
    dialog = FileOutputDialog(parent, tr("Export"), [create_language_field()], EXPORT_FILTER)
    dialog.fixed_parameters["OVERWRITE"] = True  # the dialog asks before it replaces a file
    return dialog


def create_sheets_dialog(parent: QWidget) -> FileOutputDialog:
    page_list = create_check_list(get_sheet_kind_labels(), DEFAULT_SHEET_KIND_INDICES)
    fields = [ParameterField("PAGES", tr("Pages"), page_list), *_create_sheet_fields()]
    return FileOutputDialog(parent, tr("Map sheets"), fields, SHEET_FILE_FILTER)


def create_change_sheet_dialog(parent: QWidget) -> FileOutputDialog:
    return FileOutputDialog(
        parent, tr("Change sheet"), _create_sheet_fields(), SHEET_FILE_FILTER, has_filters=False
    )


def _create_sheet_fields() -> list[ParameterField]:
    fade_box = QSpinBox()
    fade_box.setRange(0, 100)
    fade_box.setSingleStep(10)
    fade_box.setValue(DEFAULT_FADE_PERCENT)
    keep_box = QCheckBox(tr("Keep the layout in the project"))
    keep_box.setChecked(True)
    paper_box = create_enum_box(list(PAPER_SIZES_MM), DEFAULT_PAPER_INDEX)
    template_field = create_file_widget("QGIS (*.qpt)")
    template_field.fileChanged.connect(lambda path: paper_box.setEnabled(not path))
    scale_field = create_line_edit(tr("Each wall on one sheet, or as in 1:20"))
    return [
        ParameterField("PAPER", tr("Paper"), paper_box),
        ParameterField("SCALE", tr("Scale"), scale_field),
        create_language_field(),
        ParameterField("FADE", tr("Fade the mosaic (%)"), fade_box),
        *(
            ParameterField(parameter, label, create_line_edit())
            for parameter, label in get_signer_labels().items()
        ),
        ParameterField("TEMPLATE", tr("Custom layout template"), template_field),
        ParameterField("KEEP", "", keep_box),
    ]


class CompareDialog(ParameterDialog):
    def __init__(self, parent: QWidget) -> None:
        self._wall_box, self._before_box, self._after_box = QComboBox(), QComboBox(), QComboBox()
        self._dates_by_wall: dict[str, list[str]] = {}
        fields = [
            ParameterField("WALL", tr("Wall"), self._wall_box),
            ParameterField("BEFORE", tr("Earlier survey"), self._before_box),
            ParameterField("AFTER", tr("Later survey"), self._after_box),
        ]
        super().__init__(parent, tr("Compare surveys"), fields)
        self._empty_label = QLabel(tr("No wall of this cave has two complete surveys."))
        self.layout().insertRow(len(self.widgets), self._empty_label)
        self._wall_box.currentIndexChanged.connect(self._update_date_boxes)

    def open_for_survey(self, survey_ref: SurveyRef | None) -> None:
        super().open_for_survey(survey_ref)
        if survey_ref and survey_ref.wall in self._dates_by_wall:
            self._wall_box.setCurrentIndex(self._wall_box.findData(survey_ref.wall))

    def load_choices(self, catalog: str) -> None:
        contents = load_first_contents(catalog) if Path(catalog).is_file() else None
        complete_dates: dict[str, list[str]] = {}
        for survey in contents.surveys if contents else ():
            if survey.complete:
                complete_dates.setdefault(survey.wall, []).append(survey.survey)
        self._dates_by_wall = {
            wall: dates for wall, dates in complete_dates.items() if len(dates) > 1
        }
        set_text_items(self._wall_box, list(self._dates_by_wall))
        self._update_date_boxes()
        self._empty_label.setVisible(not self._dates_by_wall)
        self.ok_button.setEnabled(bool(self._dates_by_wall))

    def _update_date_boxes(self) -> None:
        dates = self._dates_by_wall.get(self._wall_box.currentData(), [])
        for box, choices in ((self._before_box, dates[:-1]), (self._after_box, dates[1:])):
            set_text_items(box, choices)
            box.setCurrentIndex(len(choices) - 1)
