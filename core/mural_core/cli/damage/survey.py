"""`mural survey`."""

from pathlib import Path
from typing import Any

import click

from mural_core.api.detection import survey_walls
from mural_core.base.i18n import localize
from mural_core.cli.options import PATH_TYPE, model_options, survey_date_option
from mural_core.cli.output import join_lines, print_result, show_progress


@click.command()
@click.argument("catalog", type=PATH_TYPE)
@click.option("--wall", help="Only this wall.  [default: all]")
@survey_date_option
@model_options
def survey(catalog: Path, **options: Any) -> None:
    """Detect cracks and losses on the walls that a cave already has, in one run per wall."""
    with show_progress(catalog.name) as progress:
        summaries = survey_walls(catalog, progress=progress, **options)
    counts = [sum(summary.counts.values()) for summary in summaries]
    lines = [
        localize(
            "{wall}, {date}: {count} finding(s)",
            wall=summary.wall,
            date=summary.survey,
            count=count,
        )
        for summary, count in zip(summaries, counts, strict=True)
    ]
    print_result(join_lines(lines), catalog=str(catalog.resolve()), count=sum(counts))
