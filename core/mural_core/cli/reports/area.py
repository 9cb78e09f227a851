"""The command `mural area`."""

from pathlib import Path

import click

from mural_core.api.arguments import Filters, Language
from mural_core.api.reports import Grouping, calculate_area
from mural_core.cli.options import PATH_TYPE, filter_options, format_option, language_option
from mural_core.cli.output import print_rows
from mural_core.cli.path_arguments import expand_wildcards


@click.command()
@click.argument(
    "paths",
    metavar="CATALOG_OR_DIRECTORY...",
    nargs=-1,
    required=True,
    type=PATH_TYPE,
    callback=expand_wildcards,
)
@click.option(
    "--by",
    "group_by",
    type=click.Choice(["site", "cave", "wall"], case_sensitive=False),
    default="cave",
    show_default=True,
    help="The level at which walls are grouped.",
)
@click.option("--sizes", "by_size", is_flag=True, help="Split each class into size bands.")
@format_option
@language_option
@filter_options
def area(
    paths: tuple[Path, ...],
    group_by: Grouping,
    by_size: bool,
    output_format: str,
    language: Language,
    filters: Filters,
) -> None:
    """Print the damage area of caves, by class. The class "all" is the union of the others."""
    result = calculate_area(*paths, by=group_by, sizes=by_size, language=language, **filters)
    print_rows(output_format, result.columns, result.rows, result.table)
