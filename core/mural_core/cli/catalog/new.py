"""`mural new`."""

from pathlib import Path

import click

from mural_core.api.catalog import create_catalog
from mural_core.base.i18n import localize
from mural_core.cli.options import PATH_TYPE, site_option
from mural_core.cli.output import print_result


@click.command()
@click.argument("catalog", type=PATH_TYPE)
@site_option
@click.option("--cave", help="The cave's name.  [default: the catalog's file name]")
def new(catalog: Path, site: str | None, cave: str | None) -> None:
    """Create a cave's catalog, without walls."""
    path = create_catalog(catalog, site=site, cave=cave)
    print_result(localize("Created catalog {path}.", path=catalog), catalog=str(path))
