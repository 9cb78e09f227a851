"""`mural clean`."""

from pathlib import Path

import click

from mural_core.api.catalog import clean_catalog
from mural_core.base.i18n import localize
from mural_core.cli.options import PATH_TYPE
from mural_core.cli.output import print_result


@click.command()
@click.argument("catalog", type=PATH_TYPE)
def clean(catalog: Path) -> None:
    """Delete the proposals that later runs have superseded. Save any edits in a GIS first."""
    count = clean_catalog(catalog)
    print_result(localize("{count} superseded finding(s) deleted.", count=count), count=count)
