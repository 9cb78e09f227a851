"""`mural detect`."""

from pathlib import Path
from typing import Any

import click

from mural_core.api.detection import DetectionResult, detect_damage
from mural_core.base.i18n import localize
from mural_core.cli.batch_runner import BatchPrinter, exit_on_failure
from mural_core.cli.options import (
    PATH_TYPE,
    catalog_option,
    cave_option,
    model_options,
    mosaic_date_option,
    scale_options,
    scheduler_option,
    site_option,
    wall_name_option,
)
from mural_core.cli.output import format_counts, print_result
from mural_core.cli.path_arguments import expand_wildcards


def print_detection(result: DetectionResult) -> None:
    """Print the finding counts of one mosaic."""
    summary = result.summary
    counts = format_counts(summary.counts) or localize("no damage")
    if summary.box_count:
        counts = localize("{counts} (boxes, not outlines)", counts=counts)
    text = localize(
        "{cave}, {wall}, {date}, on the {device}: {counts}",
        cave=summary.cave,
        wall=summary.wall,
        date=summary.survey,
        device=result.device,
        counts=counts,
    )
    print_result(text, **summary.to_json())


@click.command()
@click.argument(
    "images", metavar="IMAGE...", nargs=-1, required=True, type=PATH_TYPE, callback=expand_wildcards
)
@catalog_option
@site_option
@cave_option
@wall_name_option
@mosaic_date_option
@scale_options
@model_options
@scheduler_option
def detect(images: tuple[Path, ...], **options: Any) -> None:
    """Detect cracks and losses in mosaics, and store them in a cave's catalog.

    Each mosaic is one wall. A mosaic that fails does not stop the others.
    """
    exit_on_failure(detect_damage(*images, observer=BatchPrinter(print_detection), **options))
