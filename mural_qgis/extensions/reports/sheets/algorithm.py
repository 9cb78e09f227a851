"""`mural:sheets`: the engine specifies the sheets, and QGIS builds and exports their layout."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from uuid import uuid4

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingMultiStepFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProject,
)

from ....algorithms.engine_algorithm import Values
from ....algorithms.report_algorithm import ReportAlgorithm
from ....base.main_thread import call_on_main_thread
from ....base.resources import tr
from ....engine.client import run_engine
from .layers import Spec
from .layout_builder import LayoutBuilder
from .layout_exporter import SUPPORTED_SUFFIXES, LayoutExporter, check_replaceable, get_page_paths
from .page_geometry import PAPER_SIZES_MM, PageGeometry, build_default_geometry
from .template import read_template
from .text_metrics import has_chinese_font

# The values of `mural draft --kind`. Their indices are the values of the parameter PAGES.
SHEET_KINDS = ("summary", "condition", "density", "change", "plate", "motifs")
DEFAULT_SHEET_KIND_INDICES = [0, 1, 3, 5]
DEFAULT_PAPER_INDEX = list(PAPER_SIZES_MM).index("A3")
DEFAULT_FADE_PERCENT = 50
SHEET_FILE_FILTER = "PDF (*.pdf);;PNG (*.png);;SVG (*.svg)"
SIGNER_FIELD_BY_PARAMETER = {"DRAWN": "drawn", "CHECKED": "checked", "APPROVED": "approved"}


def get_sheet_kind_labels() -> list[str]:
    return [
        tr("Summary and chart"),
        tr("Condition survey"),
        tr("Damage density"),
        tr("Change, where surveys were compared"),
        tr("Before and after, where a wall was restored"),
        tr("Motif priorities, where a wall has motifs"),
    ]


def get_signer_labels() -> dict[str, str]:
    return {"DRAWN": tr("Drawn by"), "CHECKED": tr("Checked by"), "APPROVED": tr("Approved by")}


class SheetsAlgorithm(ReportAlgorithm):
    icon_name = "sheets"

    def name(self) -> str:
        return "sheets"

    def displayName(self) -> str:
        return tr("Map sheets")

    def shortHelpString(self) -> str:
        return tr(
            "Prints a cave's condition survey: a summary, and then each wall at a round scale. "
            "With no scale given, each wall fills one sheet. At a given scale, a wall that is too "
            "large is split over several, with a key plan.\n\n"
            "A kept layout can be edited in QGIS. Its layers are a snapshot, in a directory beside "
            "the output."
        )

    def initAlgorithm(self, config: Values | None = None) -> None:
        self.add_catalog_parameter()
        self.addParameter(
            QgsProcessingParameterEnum(
                "PAGES",
                tr("Pages"),
                get_sheet_kind_labels(),
                allowMultiple=True,
                defaultValue=DEFAULT_SHEET_KIND_INDICES,
            )
        )
        self.addParameter(
            QgsProcessingParameterEnum(
                "PAPER", tr("Paper"), list(PAPER_SIZES_MM), defaultValue=DEFAULT_PAPER_INDEX
            )
        )
        self.add_text_parameter("SCALE", tr("Scale, as in 1:20"))
        self.add_language_parameter()
        self.addParameter(
            QgsProcessingParameterNumber(
                "FADE",
                tr("Fade the mosaic (%)"),
                QgsProcessingParameterNumber.Type.Integer,
                defaultValue=DEFAULT_FADE_PERCENT,
                optional=True,
                minValue=0,
                maxValue=100,
            )
        )
        for name, label in get_signer_labels().items():
            self.add_text_parameter(name, label)
        self.addParameter(
            QgsProcessingParameterFile(
                "TEMPLATE", tr("Custom layout template"), extension="qpt", optional=True
            )
        )
        self.addParameter(
            QgsProcessingParameterBoolean("KEEP", tr("Keep the layout in the project"), True)
        )
        self.add_filter_parameters()
        self.addParameter(
            QgsProcessingParameterFileDestination("OUTPUT", tr("Sheets"), SHEET_FILE_FILTER)
        )
        self.addOutput(QgsProcessingOutputNumber("COUNT", tr("Number of pages")))
        self.addOutput(QgsProcessingOutputString("LAYOUT", tr("Name of the layout")))

    def processAlgorithm(
        self, parameters: Values, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Values:
        output_path = Path(self.parameterAsFileOutput(parameters, "OUTPUT", context)).resolve()
        _check_output_path(output_path)
        _require_font(self.get_report_language(parameters, context))
        project = context.project() or QgsProject.instance()
        keep_layout = self.parameterAsBool(parameters, "KEEP", context) and bool(context.project())
        geometries = call_on_main_thread(self._build_geometries, parameters, context, project)
        # Pages are written beside their targets, and moved only when all of them are complete.
        with _create_work_directory(output_path) as work_directory, ExitStack() as rollback:
            layer_directory = work_directory / "layers"
            if keep_layout:
                layer_directory = _choose_layer_directory(output_path, rollback)
            arguments = self._build_draft_arguments(
                parameters, context, layer_directory, geometries
            )
            if not (result := run_engine(arguments, QgsProcessingMultiStepFeedback(2, feedback))):
                return {}
            sheet_spec, page_count = result["draft"], len(result["draft"]["pages"])
            signers = self._get_signers(parameters, context)
            fade = self.parameterAsInt(parameters, "FADE", context) / 100
            builder = call_on_main_thread(
                LayoutBuilder, project, sheet_spec, layer_directory, geometries, signers, fade
            )
            rollback.callback(call_on_main_thread, builder.delete_layout)
            target_paths = get_page_paths(output_path, page_count)
            check_replaceable(target_paths)
            temporary_paths = [work_directory / path.name for path in target_paths]
            if not _export_pages(builder, temporary_paths, sheet_spec, feedback):
                return {}
            _move_files(temporary_paths, target_paths)
            layout_name = f"{sheet_spec['name']} {layer_directory.name}" if keep_layout else ""
            if keep_layout:
                call_on_main_thread(builder.add_to_project, layout_name)
                rollback.pop_all()
        return {"OUTPUT": str(output_path), "COUNT": page_count, "LAYOUT": layout_name}

    def _get_signers(self, parameters: Values, context: QgsProcessingContext) -> dict[str, str]:
        return {
            field: self.parameterAsString(parameters, parameter, context)
            for parameter, field in SIGNER_FIELD_BY_PARAMETER.items()
        }

    def _build_geometries(
        self, parameters: Values, context: QgsProcessingContext, project: QgsProject
    ) -> list[PageGeometry]:
        """Return the page geometries among which the engine chooses for each wall."""
        if template_path := self.parameterAsFile(parameters, "TEMPLATE", context):
            return [read_template(Path(template_path), project)]
        paper_size = list(PAPER_SIZES_MM)[self.parameterAsEnum(parameters, "PAPER", context)]
        return [build_default_geometry(paper_size, is_portrait) for is_portrait in (False, True)]

    def _build_draft_arguments(
        self,
        parameters: Values,
        context: QgsProcessingContext,
        layer_directory: Path,
        geometries: list[PageGeometry],
    ) -> list[str]:
        arguments = ["draft", str(self.catalog_path), f"--into={layer_directory}"]
        for frame in (geometry.item_rects["map"] for geometry in geometries):
            arguments += ["--frame", repr(frame.width()), repr(frame.height())]
        for index in self.parameterAsEnums(parameters, "PAGES", context):
            arguments.append(f"--kind={SHEET_KINDS[index]}")
        arguments += self.build_options(parameters, context, "SCALE")
        return arguments + self.build_report_options(parameters, context)


def _check_output_path(path: Path) -> None:
    if path.suffix.lower() not in SUPPORTED_SUFFIXES:
        message = tr("The output file {} must have the extension .pdf, .png or .svg.")
        raise QgsProcessingException(message.format(path))
    if path.is_dir():
        raise _create_unwritable_error(path)


def _create_unwritable_error(output_path: Path) -> QgsProcessingException:
    message = tr("The output file {} cannot be written. Choose a writable directory.")
    return QgsProcessingException(message.format(output_path))


@contextmanager
def _create_work_directory(output_path: Path) -> Iterator[Path]:
    """Yield a temporary directory beside `output_path`.

    On Windows `os.access` ignores ACLs, so `tempfile` retries a denied `mkdir` billions of times.
    """
    directory = output_path.with_name(f".{uuid4().hex[:12]}.part")
    try:
        directory.mkdir()
    except OSError as error:
        raise _create_unwritable_error(output_path) from error
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _require_font(language: str) -> None:
    if language != "en" and not call_on_main_thread(has_chinese_font):
        raise QgsProcessingException(
            tr("This computer has no Chinese font. Install one, such as Noto Sans CJK SC.")
        )


def _choose_layer_directory(output_path: Path, rollback: ExitStack) -> Path:
    """Return an unused directory, since an earlier layout may still use the layers in its own."""
    parent, timestamp = output_path.with_suffix(".layers"), f"{datetime.now():%Y-%m-%d %H.%M.%S}"
    candidates = (parent / (timestamp + "+" * attempt) for attempt in count())
    directory = next(candidate for candidate in candidates if not candidate.exists())
    rollback.callback(shutil.rmtree, directory if parent.exists() else parent, ignore_errors=True)
    return directory


def _export_pages(
    builder: LayoutBuilder, paths: list[Path], sheet_spec: Spec, feedback: QgsProcessingFeedback
) -> bool:
    """Build and export every page. Return False if the user cancels."""
    exporter = call_on_main_thread(LayoutExporter, builder.layout, paths, sheet_spec["name"])
    page_count = len(sheet_spec["pages"])
    try:
        for index in range(page_count):
            if feedback.isCanceled():
                return False
            call_on_main_thread(builder.add_page, index)
            call_on_main_thread(exporter.export_page, index)
            feedback.setProgress(50 + 50 * (index + 1) / page_count)
    finally:
        call_on_main_thread(exporter.close)
    return True


def _move_files(sources: list[Path], targets: list[Path]) -> None:
    for source, target in zip(sources, targets):
        try:
            source.replace(target)
        except OSError as error:
            message = tr(
                "{} cannot be replaced. Close it in other programs, or choose another name."
            )
            raise QgsProcessingException(message.format(target)) from error
