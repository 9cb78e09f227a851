"""`mural scale`."""

from pathlib import Path

import click

from mural_core.api.catalog import set_scale
from mural_core.base.i18n import localize
from mural_core.cli.options import PATH_TYPE, scale_options, survey_date_option
from mural_core.cli.output import print_result


@click.command()
@click.argument("catalog", type=PATH_TYPE)
@click.option("--wall", help="The wall. Required if the cave has several.")
@survey_date_option
@scale_options
@click.option("--points", metavar="X1,Y1,X2,Y2", help="Two points, in the catalog's coordinates.")
@click.option("--distance", metavar="LENGTH", help="Their measured distance, such as 1.25m.")
def scale(catalog: Path, **options: str | None) -> None:
    """Set or correct a wall's scale. Its findings are transformed and measured again."""
    summary = set_scale(catalog, **options)
    text = localize(
        "The scale of wall '{wall}' on {date} is set.", wall=summary.wall, date=summary.survey
    )
    print_result(text, **summary.to_json())
