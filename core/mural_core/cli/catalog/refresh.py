"""`mural refresh`."""

from pathlib import Path

import click

from mural_core.api.catalog import refresh_catalog
from mural_core.base.i18n import localize
from mural_core.cli.options import PATH_TYPE
from mural_core.cli.output import print_result


@click.command()
@click.argument("catalog", type=PATH_TYPE)
def refresh(catalog: Path) -> None:
    """Recompute every measurement and total from the findings. Reports do so when needed."""
    path = refresh_catalog(catalog)
    print_result(localize("{path} is up to date.", path=catalog), catalog=str(path))
