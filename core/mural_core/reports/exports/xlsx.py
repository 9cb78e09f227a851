"""The XLSX writer. Numbers are stored at full precision and displayed as in the terminal."""

import io
import traceback
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unicodedata import east_asian_width

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from mural_core.base.constants import SOFTWARE_NAME
from mural_core.base.paths import write_atomically
from mural_core.base.table_format import count_decimals
from mural_core.raster.rasterization import format_hex_colour
from mural_core.reports.exports.tables import TABLE_BUILDERS
from mural_core.reports.labels import HEADINGS
from mural_core.reports.report_data import ReportData
from mural_core.reports.report_table import ReportTable

MAX_ROWS_PER_SHEET = 1_000_000  # Excel's limit is 1,048,576
MAX_COLUMN_WIDTH = 50  # in characters
WIDTH_SAMPLE_ROW_COUNT = 200
A4_PAPER_INDEX = 9


def write_xlsx(report: ReportData, output_path: Path) -> list[Path]:
    """Write a worksheet for each of `TABLE_BUILDERS`, with a chart on the summary."""
    with write_atomically(output_path) as temporary_path, TemporaryDirectory() as directory:
        try:
            content = _build_workbook(report, directory)
        except FileCreateError as error:  # XlsxWriter wraps the OSError of its temporary files
            # Close its unfinished ZipFile now. That fails once the buffer is collected.
            traceback.clear_frames(error.args[0].__traceback__)
            raise error.args[0] from None
        temporary_path.write_bytes(content)
    return [output_path]


def _build_workbook(report: ReportData, temporary_directory: str) -> bytes:
    # A ZipFile on a full disk fails again in its destructor, which prints a traceback.
    buffer = io.BytesIO()
    options = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": temporary_directory}
    with Workbook(buffer, options) as workbook:
        workbook.set_properties({"title": report.cave, "comments": SOFTWARE_NAME})
        workbook.use_zip64()
        writer = _WorksheetWriter(workbook, report.language)
        for name, build_table in TABLE_BUILDERS.items():
            table = build_table(report)
            if table.is_optional and not (table.rows or table.notes):
                continue
            for row_offset in range(0, len(table.rows) or 1, MAX_ROWS_PER_SHEET):
                worksheet = writer.write_table(table, row_offset)
            if name == "summary" and len(table.rows) > 1:
                _add_chart(workbook, worksheet, table, report.language)
    return buffer.getvalue()


class _WorksheetWriter:
    def __init__(self, workbook: Workbook, language: str) -> None:
        self._workbook, self._language = workbook, language
        self._heading_format = workbook.add_format(
            {"bold": True, "bg_color": "#e8e8e8", "bottom": 1, "text_wrap": True, "valign": "top"}
        )
        self._get_format = cache(self._create_format)

    def _create_format(self, decimal_count: int | None, is_bold: bool) -> Format:
        # Text gets the text format "@", so that editing it cannot turn it into a formula.
        number_format = "@" if decimal_count is None else f"0.{'0' * decimal_count}".rstrip(".")
        return self._workbook.add_format({"num_format": number_format, "bold": is_bold})

    def write_table(self, table: ReportTable, row_offset: int) -> Worksheet:
        """Add a worksheet with the headings, the rows from `row_offset` on, and the notes."""
        rows = table.rows[row_offset : row_offset + MAX_ROWS_PER_SHEET]
        suffix = f" {row_offset // MAX_ROWS_PER_SHEET + 1}" if row_offset else ""
        worksheet = self._workbook.add_worksheet(table.title.render(self._language) + suffix)
        for column_index, name in enumerate(table.columns):
            heading = HEADINGS[name].render(self._language, "\n") if name in HEADINGS else name
            values = (row[name] for row in rows[:WIDTH_SAMPLE_ROW_COUNT])
            texts = [*heading.splitlines(), *(v for v in values if isinstance(v, str)), "0.000000"]
            width = min(max(map(_measure_display_width, texts)) + 4, MAX_COLUMN_WIDTH)
            worksheet.set_column(column_index, column_index, width)
            worksheet.write_string(0, column_index, heading, self._heading_format)
        for row_index, row in enumerate(rows, 1):
            is_total = row.get("class") == "all"
            for column_index, name in enumerate(table.columns):
                self._write_cell(worksheet, row_index, column_index, row[name], is_total)
        for row_index, note in enumerate(table.notes, len(rows) + 2):
            worksheet.write_string(row_index, 0, note.render(self._language))
        worksheet.freeze_panes(1, 0)
        worksheet.autofilter(0, 0, len(rows), len(table.columns) - 1)
        worksheet.set_landscape()
        worksheet.set_paper(A4_PAPER_INDEX)
        worksheet.fit_to_pages(1, 0)
        worksheet.repeat_rows(0)
        return worksheet

    def _write_cell(
        self, worksheet: Worksheet, row_index: int, column_index: int, value: Any, is_bold: bool
    ) -> None:
        if isinstance(value, int | float):
            decimal_count = count_decimals(value) if isinstance(value, float) else 0
            cell_format = self._get_format(decimal_count, is_bold)
            worksheet.write_number(row_index, column_index, value, cell_format)
        elif value and value.startswith("<r>"):  # write_string would treat it as rich-text XML
            worksheet.write_rich_string(row_index, column_index, value[0], value[1], value[2:])
        elif value:
            worksheet.write_string(row_index, column_index, value, self._get_format(None, is_bold))


def _measure_display_width(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def _add_chart(workbook: Workbook, worksheet: Worksheet, table: ReportTable, language: str) -> None:
    value_column = "area_m2" if "area_m2" in table.columns else "percent"
    class_rows = table.rows[:-1]

    def get_cell_range(column: str) -> list[Any]:
        column_index = table.columns.index(column)
        return [worksheet.name, 1, column_index, len(class_rows), column_index]

    chart = workbook.add_chart({"type": "bar"})
    chart.add_series(
        {
            "categories": get_cell_range("name"),
            "values": get_cell_range(value_column),
            "points": [{"fill": {"color": format_hex_colour(row["colour"])}} for row in class_rows],
        }
    )
    chart.set_title({"name": HEADINGS[value_column].render(language)})
    chart.set_y_axis({"reverse": True})
    chart.set_legend({"none": True})
    chart.set_size({"width": 720, "height": 140 + 32 * len(class_rows)})
    worksheet.insert_chart(len(table.rows) + len(table.notes) + 3, 0, chart)
