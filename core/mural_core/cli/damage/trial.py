"""`mural trial`."""

from pathlib import Path
from typing import Any

import click

from mural_core.api.detection import preview_detection
from mural_core.base.i18n import localize
from mural_core.cli.options import PATH_TYPE, model_options, survey_date_option
from mural_core.cli.output import format_counts, print_result, show_progress


@click.command()
@click.argument("catalog", type=PATH_TYPE)
@click.option("--extent", required=True, metavar="X1,Y1,X2,Y2", help="Two opposite corners.")
@click.option("--out", required=True, type=PATH_TYPE, help="A new .gpkg file for the findings.")
@click.option("--wall", help="The wall. Required if the cave has several.")
@survey_date_option
@model_options
def trial(catalog: Path, out: Path, **options: Any) -> None:
    """Run a model on part of a wall, without changing the catalog."""
    with show_progress(options["wall"] or catalog.name) as progress:
        result = preview_detection(catalog, out, progress=progress, **options)
    counts = format_counts(dict(sorted(result.counts.items()))) or localize("no damage")
    text = localize("{path}: {counts}", path=out, counts=counts)
    print_result(text, path=str(result.path), counts=result.counts)
