"""The command `mural priorities`."""

from pathlib import Path

import click

from mural_core.api.arguments import Filters, Language
from mural_core.api.motifs import prioritize_motifs
from mural_core.cli.options import PATH_TYPE, filter_options, format_option, language_option
from mural_core.cli.output import print_rows


@click.command()
@click.argument("catalog", type=PATH_TYPE)
@click.option(
    "--set-weight",
    "weights",
    multiple=True,
    metavar="CLASS=N",
    help="Store a motif class's weight in the catalog first. Repeatable.",
)
@format_option
@language_option
@filter_options
def priorities(
    catalog: Path,
    weights: tuple[str, ...],
    output_format: str,
    language: Language,
    filters: Filters,
) -> None:
    """Rank a cave's motifs by the damage within them, highest priority first.

    The filters select the damage. --status accepted also excludes unreviewed motifs.
    """
    result = prioritize_motifs(catalog, weights=weights, language=language, **filters)
    print_rows(output_format, result.columns, result.rows, result.table)
