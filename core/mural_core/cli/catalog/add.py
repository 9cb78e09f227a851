"""`mural add`."""

from pathlib import Path
from typing import Any

import click

from mural_core.api.catalog import add_mosaic
from mural_core.cli.options import (
    PATH_TYPE,
    catalog_option,
    mosaic_date_option,
    scale_options,
    wall_name_option,
)
from mural_core.cli.output import print_result, show_progress


@click.command()
@click.argument("image", type=PATH_TYPE)
@catalog_option
@wall_name_option
@mosaic_date_option
@scale_options
@click.option("--replace", is_flag=True, help="Replace the mosaic of an existing survey.")
def add(image: Path, catalog: Path, **options: Any) -> None:
    """Add a mosaic to a cave as a new wall or survey, without running detection."""
    with show_progress(image.name) as progress:
        summary = add_mosaic(image, catalog, progress=progress, **options)
    print_result(f"{summary.wall}, {summary.survey}", **summary.to_json())
