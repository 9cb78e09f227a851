"""Quantities, queries, exports and map sheets.

`area`, `query` and `export` are convenient views of `calculate_area`, `query_rows` and
`export_files`, which return everything that the commands print.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from mural_core.api.arguments import AnyPath, Filters, Language, build_filter, build_frame
from mural_core.base.progress import ProgressCallback
from mural_core.base.table_format import Row, TextTable, build_area_table, build_table

if TYPE_CHECKING:
    from pandas import DataFrame

    from mural_core.reports.sheets.builder import SheetSpecification

Grouping = Literal["site", "cave", "wall"]


@dataclass(frozen=True)
class TableResult:
    """A tabular result.

    Attributes:
        columns: The column names, in order.
        rows: JSON-serializable values by column name.
        table: The main columns formatted for display, with the notes.
    """

    columns: list[str]
    rows: list[Row]
    table: TextTable

    def to_frame(self) -> DataFrame:
        return build_frame(self.rows, self.columns)


def calculate_area(
    *catalogs: AnyPath,
    by: Grouping = "cave",
    sizes: bool = False,
    language: Language = "en",
    **filters: Unpack[Filters],
) -> TableResult:
    """Total the damage by class. Each group ends with the union of its classes, `all`.

    Args:
        *catalogs: Catalogs, or directories to search for catalogs.
        by: The level at which walls are grouped.
        sizes: Add a row for each size band of each class.
        language: The language of the columns `name` and `note`.
        **filters: Which walls, surveys and findings to include.

    Raises:
        MuralError: There is no catalog, a filter is invalid, or a site has one cave twice.
    """
    from mural_core.reports.quantities import QUANTITY_COLUMNS, calculate_quantities

    paths = [Path(path) for path in catalogs]
    rows = calculate_quantities(paths, by, build_filter(filters), sizes, language)
    return TableResult(list(QUANTITY_COLUMNS), rows, build_area_table(rows))


def area(
    *catalogs: AnyPath,
    by: Grouping = "cave",
    sizes: bool = False,
    language: Language = "en",
    **filters: Unpack[Filters],
) -> DataFrame:
    """Return the rows of `mural area` as a DataFrame. See `calculate_area` for the arguments."""
    return calculate_area(*catalogs, by=by, sizes=sizes, language=language, **filters).to_frame()


def query(catalog: AnyPath, sql: str) -> DataFrame:
    """Run one read-only SpatiaLite SELECT.

    Returns:
        A GeoDataFrame if the result has a geometry column, otherwise a DataFrame.

    Raises:
        MuralError: `sql` is not a single valid SELECT statement.
    """
    from mural_core.catalog.queries import run_query

    return run_query(Path(catalog), sql)


def query_rows(catalog: AnyPath, sql: str) -> TableResult:
    """Return the result of `query` as JSON-serializable rows, with geometry as WKT."""
    from mural_core.catalog.queries import to_json_rows

    frame = query(catalog, sql)
    columns, rows = list(frame.columns), to_json_rows(frame)
    return TableResult(columns, rows, build_table(columns, rows, "{:.10g}".format))


def export_files(
    catalog: AnyPath,
    out: AnyPath,
    *,
    table: str | None = None,
    language: Language = "en",
    overwrite: bool = False,
    **filters: Unpack[Filters],
) -> list[Path]:
    """Export a catalog.

    Args:
        catalog: The cave's GeoPackage.
        out: The file to write. Its extension selects the format: .xlsx, .csv, .geojson, .dxf or
            .png.
        table: The table that a .csv file holds: findings (the default), summary, walls, sizes,
            change, priorities or provenance.
        language: The language of names, headings and notes.
        overwrite: Replace `out` even if it is not an earlier export.
        **filters: Which walls, surveys and findings to include.

    Returns:
        The files written. DXF has one per wall.

    Raises:
        MuralError: An argument is invalid, or `out` is a file that must not be overwritten.
    """
    from mural_core.reports.exports.registry import export_report

    return export_report(
        Path(catalog), Path(out), build_filter(filters), language, table, overwrite
    )


def export(
    catalog: AnyPath,
    out: AnyPath,
    *,
    table: str | None = None,
    language: Language = "en",
    overwrite: bool = False,
    **filters: Unpack[Filters],
) -> Path:
    """Call `export_files`, and return the first file written."""
    return export_files(
        catalog, out, table=table, language=language, overwrite=overwrite, **filters
    )[0]


def draft_sheets(
    catalog: AnyPath,
    output_directory: AnyPath,
    *,
    frame_sizes_mm: Sequence[tuple[float, float]],
    kinds: Sequence[str] = ("summary", "condition"),
    scale: str = "",
    language: Language = "en",
    progress: ProgressCallback | None = None,
    **filters: Unpack[Filters],
) -> SheetSpecification:
    """Prepare the content of a cave's map sheets, which the plugin lays out and prints.

    Args:
        catalog: The cave's GeoPackage.
        output_directory: A new directory for the layer files.
        frame_sizes_mm: The (width, height) of each available map frame.
        kinds: Any of summary, condition, density, change, plate and motifs.
        scale: A scale such as `1:20`. By default each wall is fitted on one sheet.
        language: The language of all text.
        progress: Called with the completed and the total number of steps.
        **filters: Which walls, surveys and findings to include.

    Raises:
        MuralError: An argument is invalid, or none of `kinds` applies to the cave.
        FileExistsError: `output_directory` exists.
    """
    from mural_core.reports.report_data import read_report_data
    from mural_core.reports.sheets.builder import build_sheet_specification
    from mural_core.reports.sheets.map_scale import parse_scale

    denominator = parse_scale(scale)
    report = read_report_data(Path(catalog), build_filter(filters), language)
    Path(output_directory).mkdir(parents=True)
    return build_sheet_specification(
        report, Path(output_directory), list(frame_sizes_mm), kinds, denominator, progress
    )
