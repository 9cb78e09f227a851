"""`mural site`."""

from pathlib import Path
from typing import Any

import click

from mural_core.api.detection import survey_site
from mural_core.cli.batch_runner import BatchPrinter, exit_on_failure
from mural_core.cli.damage.detect import print_detection
from mural_core.cli.options import PATH_TYPE, model_options, scale_options, scheduler_option


@click.command()
@click.argument("source", type=PATH_TYPE)
@click.option("--out", required=True, type=PATH_TYPE, help="The directory for the catalogs.")
@click.option("--site", help="The site of entries that name none.")
@click.option(
    "--survey", metavar="DATE", help="The date of entries that have none.  [default: today]"
)
@scale_options
@model_options
@scheduler_option
def site(source: Path, out: Path, **options: Any) -> None:
    """Detect damage in every mosaic of a site, with one catalog per cave.

    SOURCE is a directory with one subdirectory per cave, or a CSV manifest with the columns site,
    cave, wall, mosaic, date and pixel size. A mosaic that fails does not stop the others, and
    walls whose run is already complete are skipped.
    """
    exit_on_failure(survey_site(source, out, observer=BatchPrinter(print_detection), **options))
