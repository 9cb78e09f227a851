"""The command `mural motifs`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mural_core.api.motifs import detect_motifs
from mural_core.base.i18n import localize
from mural_core.cli.batch_runner import BatchPrinter, exit_on_failure
from mural_core.cli.options import (
    PATH_TYPE,
    catalog_option,
    cave_option,
    confidence_option,
    mosaic_date_option,
    scale_options,
    site_option,
)
from mural_core.cli.output import print_result
from mural_core.cli.path_arguments import expand_wildcards

if TYPE_CHECKING:
    from mural_core.workflows.motifs.detection import MotifDetectionResult


@click.command()
@click.argument("images", metavar="[IMAGE]...", nargs=-1, type=PATH_TYPE, callback=expand_wildcards)
@catalog_option
@site_option
@cave_option
@click.option("--wall", help="The wall's name.  [default: the image's, or all walls]")
@mosaic_date_option
@scale_options
@click.option("--model", type=PATH_TYPE, help="An ONNX motif model.  [default: DKR-YOLO]")
@confidence_option
@click.option(
    "--resolution",
    metavar="LENGTH",
    help="The pixel size of the finest scale: a length, 2px or native.  [default: 1mm]",
)
def motifs(images: tuple[Path, ...], **options: Any) -> None:
    """Detect faces, halos and other painted motifs, and store their boxes in a cave's catalog.

    With no IMAGE, the mosaics of the catalog's walls are used.
    """
    exit_on_failure(detect_motifs(*images, observer=BatchPrinter(_print_counts), **options))


def _print_counts(result: MotifDetectionResult) -> None:
    counts = ", ".join(f"{count} {class_key}" for class_key, count in result.counts.items())
    text = localize(
        "{wall}, {survey}: {counts}",
        wall=result.wall,
        survey=result.survey,
        counts=counts or localize("no motifs"),
    )
    print_result(
        text,
        wall=result.wall,
        survey=result.survey,
        catalog=str(result.catalog),
        counts=result.counts,
    )
