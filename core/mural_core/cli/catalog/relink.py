"""`mural relink`."""

from pathlib import Path

import click

from mural_core.api.catalog import relink_mosaics
from mural_core.base.i18n import localize
from mural_core.cli.options import PATH_TYPE
from mural_core.cli.output import print_result


@click.command()
@click.argument("catalog", type=PATH_TYPE)
@click.argument("search_path", metavar="[FILE_OR_DIRECTORY]", type=PATH_TYPE, required=False)
def relink(catalog: Path, search_path: Path | None) -> None:
    """Locate a cave's missing mosaics, by default under the catalog's directory."""
    mosaics = relink_mosaics(catalog, search_path)
    text = "\n".join(
        f"{relinked.wall}, {relinked.survey}: {relinked.mosaic}" for relinked in mosaics
    )
    print_result(text or localize("No mosaic is missing."), count=len(mosaics))
