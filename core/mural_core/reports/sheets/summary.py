"""The pages without maps: the cave's summary with its charts, and the quantities by wall."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mural_core.base.i18n import localize
from mural_core.base.table_format import Row, format_number, select_quantity_columns
from mural_core.raster.rasterization import format_hex_colour
from mural_core.reports.exports.tables import build_walls_table
from mural_core.reports.labels import UNION_NOTE
from mural_core.reports.report_data import ReportData
from mural_core.reports.sheets.condition import add_row_symbols
from mural_core.reports.sheets.layers import LayerWriter
from mural_core.reports.sheets.pages import Page, PageTable, build_page_table

ROWS_PER_PAGE, MAX_BAR_COUNT, TOTAL_COLOUR = 28, 8, "#8a8a8a"
# The title block names the cave, `name` replaces the class key, and notes go below the table.
_OMITTED_COLUMNS = ("site", "cave", "class", "note")


def build_summary_pages(report: ReportData, layer_writer: LayerWriter) -> list[Page]:
    """Return the summary page, followed by the quantities by wall if there are several walls."""
    rows = report.get_quantities()
    symbol_keys = [add_row_symbols(report, layer_writer, row) for row in rows]
    columns = ["name", *select_quantity_columns(rows)]
    notes = [UNION_NOTE]
    if surveyed_m2 := rows[-1]["surveyed_m2"]:
        notes.insert(0, localize("Surveyed area: {area} m².", area=format_number(surveyed_m2)))
    charts = [
        _build_class_chart(report, rows[:-1], "area_m2" in columns),
        _build_wall_chart(report),
    ]
    summary_page = Page(
        localize("Summary of damage"),
        warnings=report.get_warnings(),
        notes=notes,
        table=build_page_table(columns, rows, report.language, symbol_keys),
        charts=[chart for chart in charts if chart["bars"]],
    )
    return [summary_page, *_iter_wall_table_pages(report)]


def _build_class_chart(report: ReportData, rows: list[Row], is_scaled: bool) -> dict[str, Any]:
    if is_scaled:
        title, value_column = localize("Area by class (m²)"), "area_m2"
    else:
        title, value_column = localize("Proportion of the surveyed area by class (%)"), "percent"
    return _build_chart(title.render(report.language), rows, "name", value_column)


def _build_wall_chart(report: ReportData) -> dict[str, Any]:
    """Return a chart of the most damaged walls. It has no bars for a cave with one wall."""
    rows = [report.get_quantities(wall)[-1] for wall in report.walls]
    rows = sorted(rows, key=lambda row: -(row["percent"] or 0)) if len(rows) > 1 else []
    if len(rows) <= MAX_BAR_COUNT:
        title = localize("Damaged proportion of each wall (%)")
    else:
        title = localize("Damaged proportion of the {count} worst walls (%)", count=MAX_BAR_COUNT)
    return _build_chart(title.render(report.language), rows[:MAX_BAR_COUNT], "wall", "percent")


def _build_chart(
    title: str, rows: list[Row], label_column: str, value_column: str
) -> dict[str, Any]:
    bars = [
        {
            "label": row[label_column],
            "value": row[value_column],
            "text": format_number(row[value_column]),
            "colour": TOTAL_COLOUR if row["class"] == "all" else format_hex_colour(row["colour"]),
        }
        for row in rows
        if row[value_column] is not None
    ]
    return {"title": title, "bars": bars}


def _iter_wall_table_pages(report: ReportData) -> Iterator[Page]:
    if len(report.wall_totals) <= 1:  # the summary already has the quantities of a single wall
        return
    table = build_walls_table(report)
    columns = [name for name in table.columns if name not in _OMITTED_COLUMNS]
    for offset in range(0, len(table.rows), ROWS_PER_PAGE):
        rows = table.rows[offset : offset + ROWS_PER_PAGE]
        yield Page(
            localize("Quantities by wall"),
            warnings=report.get_warnings(),
            notes=table.notes,
            table=build_page_table(columns, rows, report.language),
        )


def build_contents_table(pages: list[Page], language: str) -> PageTable:
    """Return the range of sheet numbers of each wall. Sheets are numbered from 1."""
    numbers_by_wall: dict[str, list[int]] = {}
    for number, page in enumerate(pages, 1):
        if page.maps:
            numbers_by_wall.setdefault(page.fields["wall"], []).append(number)
    rows = [
        {
            "wall": wall,
            # A change sheet has "earlier → later", so only the trailing ISO date is taken.
            "survey": pages[numbers[0] - 1].fields["survey"][-10:],
            "sheet": "–".join(map(str, dict.fromkeys((numbers[0], numbers[-1])))),
        }
        for wall, numbers in numbers_by_wall.items()
    ]
    table = build_page_table(["wall", "survey", "sheet"], rows, language)
    return replace(table, alignments=["left", "left", "right"])
