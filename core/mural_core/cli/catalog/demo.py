"""The command `mural demo`."""

from pathlib import Path

import click

from mural_core.api.demo import create_demo
from mural_core.base.i18n import localize
from mural_core.cli.options import PATH_TYPE
from mural_core.cli.output import join_lines, print_result, show_progress


@click.command()
@click.argument("output_directory", metavar="[DIR]", type=PATH_TYPE, default="mural-demo")
def demo(output_directory: Path) -> None:
    """Generate three synthetic caves in DIR (mural-demo), survey them and print their damage."""
    result = create_demo(output_directory, track_progress=show_progress)
    overlays = [str(path) for path in result.overlays]
    text = join_lines(
        [
            localize(
                "These caves are synthetic: painted by this program, not photographs of the sites."
            ),
            "",
            str(result.quantities.table),
            "",
            localize("Overlays to look at:"),
            *(f"  {path}" for path in overlays),
        ]
    )
    print_result(text, rows=result.quantities.rows, overlays=overlays)
