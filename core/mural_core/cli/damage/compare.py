"""The command `mural compare`."""

from pathlib import Path
from typing import Any

import click

from mural_core.api.change import compare_surveys
from mural_core.base.i18n import localize
from mural_core.cli.options import PATH_TYPE, format_option, language_option
from mural_core.cli.output import print_rows, show_progress


@click.command()
@click.argument("catalog", type=PATH_TYPE)
@click.option("--wall", help="The wall. Required if several walls have two surveys.")
@click.option("--before", metavar="DATE", help="The earlier survey.  [default: the second latest]")
@click.option("--after", metavar="DATE", help="The later survey.  [default: the latest]")
@format_option
@language_option
def compare(catalog: Path, output_format: str, **options: Any) -> None:
    """Find the damage that is new, has grown or is no longer seen, and store it in the catalog."""
    with show_progress(localize("Comparing")) as progress:
        result = compare_surveys(catalog, progress=progress, **options)
    print_rows(
        output_format, result.columns, result.rows, result.table, comparison=result.attributes
    )
