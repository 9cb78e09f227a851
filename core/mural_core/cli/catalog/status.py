"""`mural status`."""

from pathlib import Path

import click

from mural_core.api.arguments import Language
from mural_core.api.catalog import get_status
from mural_core.base.i18n import localize
from mural_core.base.table_format import build_area_table
from mural_core.cli.options import PATH_TYPE, language_option
from mural_core.cli.output import print_result


@click.command()
@click.argument("catalog", type=PATH_TYPE)
@language_option
def status(catalog: Path, language: Language) -> None:
    """Print the quantities of every survey, complete or not, and then those of the cave."""
    from mural_core.reports.survey_status import add_formatted_values

    result = get_status(catalog, language=language)
    tables = [build_area_table(rows) for rows in (result.survey_rows, result.cave_rows) if rows]
    print_result(
        "\n\n".join(map(str, tables)) or localize("The cave has no walls yet."),
        surveys=add_formatted_values(result.survey_rows),
        cave=add_formatted_values(result.cave_rows),
    )
