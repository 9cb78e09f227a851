"""The hidden command `mural draft`, which the plugin's algorithm `mural:sheets` runs."""

from pathlib import Path

import click

from mural_core.api.arguments import Filters, Language
from mural_core.api.reports import draft_sheets
from mural_core.base.i18n import localize
from mural_core.base.table_format import format_json
from mural_core.cli.options import PATH_TYPE, filter_options, language_option
from mural_core.cli.output import print_result, show_progress

FRAME_SIZE_TYPE = click.FloatRange(40, 5000)


@click.command(hidden=True)
@click.argument("catalog", type=PATH_TYPE)
@click.option(
    "--into",
    "output_directory",
    required=True,
    type=PATH_TYPE,
    help="A new directory for the layer files.",
)
@click.option(
    "--frame",
    "frame_sizes_mm",
    type=(FRAME_SIZE_TYPE, FRAME_SIZE_TYPE),
    multiple=True,
    required=True,
    help="The width and height of an available map frame, in mm. Repeatable.",
)
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    default=["summary", "condition"],
    help="A kind of sheet. Repeatable.",
)
@click.option("--scale", default="", help="A scale such as 1:20.  [default: one sheet per wall]")
@language_option
@filter_options
def draft(
    catalog: Path,
    output_directory: Path,
    frame_sizes_mm: tuple[tuple[float, float], ...],
    kinds: tuple[str, ...],
    scale: str,
    language: Language,
    filters: Filters,
) -> None:
    """Write the layers of a cave's map sheets, and print the content of their pages."""
    with show_progress(localize("Preparing sheets")) as progress:
        specification = draft_sheets(
            catalog,
            output_directory,
            frame_sizes_mm=frame_sizes_mm,
            kinds=kinds,
            scale=scale,
            language=language,
            progress=progress,
            **filters,
        ).to_json()
    print_result(format_json(specification["pages"]), draft=specification)
