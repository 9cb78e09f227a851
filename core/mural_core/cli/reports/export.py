"""The command `mural export`."""

from pathlib import Path

import click

from mural_core.api.arguments import Filters, Language
from mural_core.api.reports import export_files
from mural_core.cli.options import PATH_TYPE, filter_options, language_option
from mural_core.cli.output import print_result
from mural_core.reports.exports.registry import TABLE_NAMES, WRITER_LOADERS


@click.command()
@click.argument("catalog", type=PATH_TYPE)
@click.option(
    "--out",
    "output_path",
    required=True,
    type=PATH_TYPE,
    help=f"The file to write: {', '.join(WRITER_LOADERS)}.",
)
@click.option(
    "--table",
    type=click.Choice(TABLE_NAMES, case_sensitive=False),
    help="The table that a .csv file holds.  [default: findings]",
)
@click.option("--overwrite", is_flag=True, help="Replace a file that is not an earlier export.")
@language_option
@filter_options
def export(
    catalog: Path,
    output_path: Path,
    table: str | None,
    overwrite: bool,
    language: Language,
    filters: Filters,
) -> None:
    """Write a workbook, CSV, GeoJSON, a DXF of each wall, or the findings on their mosaics."""
    files = export_files(
        catalog, output_path, table=table, language=language, overwrite=overwrite, **filters
    )
    paths = [str(path) for path in files]
    print_result("\n".join(paths), path=paths[0], paths=paths)
