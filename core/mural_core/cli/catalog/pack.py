"""`mural pack`."""

from pathlib import Path

import click

from mural_core.api.catalog import pack_catalog
from mural_core.cli.options import PATH_TYPE
from mural_core.cli.output import print_result, show_progress


@click.command()
@click.argument("catalog", type=PATH_TYPE)
@click.option("--out", required=True, type=PATH_TYPE, help="A new or empty output directory.")
def pack(catalog: Path, out: Path) -> None:
    """Copy a catalog into one directory, with its mosaics, photos and model."""
    with show_progress(catalog.name) as progress:
        packed_catalog = pack_catalog(catalog, out, progress=progress)
    print_result(str(packed_catalog), catalog=str(packed_catalog))
