"""The quantities of every survey of a cave, including those that its total excludes."""

from pathlib import Path

from mural_core.base.parsing import check_language
from mural_core.base.table_format import Row, build_table, format_number
from mural_core.catalog.derived.refresh import open_refreshed
from mural_core.catalog.derived.wall_totals import read_wall_totals
from mural_core.catalog.filters import DEFAULT_FILTER
from mural_core.reports.quantities import QUANTITY_COLUMNS, build_group_rows


def calculate_survey_quantities(catalog: Path, language: str) -> tuple[list[Row], list[Row]]:
    """Return the quantity rows of each survey and those of the cave, read in one transaction."""
    check_language(language)
    with open_refreshed(catalog) as (db, _):
        keys = db.execute("SELECT wall, survey FROM surveys ORDER BY wall, survey").fetchall()
        surveys = [read_wall_totals(db, catalog, DEFAULT_FILTER.with_survey(*key)) for key in keys]
        walls = read_wall_totals(db, catalog, DEFAULT_FILTER)
    survey_rows = [
        row
        for totals in surveys
        for row in build_group_rows(totals, "wall", DEFAULT_FILTER, language)
    ]
    cave_rows = build_group_rows(walls, "cave", DEFAULT_FILTER, language) if walls else []
    return survey_rows, cave_rows


def add_formatted_values(rows: list[Row]) -> list[Row]:
    """Return `rows` with an extra key `written`: their values as `mural area` prints them."""
    table = build_table(list(QUANTITY_COLUMNS), rows, format_number)
    return [
        row | {"written": dict(zip(QUANTITY_COLUMNS, cells, strict=True))}
        for row, cells in zip(rows, table.cells, strict=True)
    ]
