"""The command `mural query`."""

from pathlib import Path

import click

from mural_core.api.reports import query_rows
from mural_core.cli.options import PATH_TYPE, format_option
from mural_core.cli.output import print_rows


@click.command(context_settings={"ignore_unknown_options": True})  # SQL may begin with "--"
@click.argument("catalog", type=PATH_TYPE)
@click.argument("sql")
@format_option
def query(catalog: Path, sql: str, output_format: str) -> None:
    """Run one read-only SpatiaLite SELECT on a catalog. Geometry is printed as WKT."""
    result = query_rows(catalog, sql)
    print_rows(output_format, result.columns, result.rows, result.table)
