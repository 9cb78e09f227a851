"""`mural restore`."""

from pathlib import Path
from typing import Any

import click

from mural_core.api.restoration import (
    MAX_GROW_PX,
    build_mask_options_error,
    find_restoration,
    restore_mosaics,
)
from mural_core.base.i18n import localize
from mural_core.cli.options import PATH_TYPE
from mural_core.cli.output import print_result, show_progress


@click.command("restore")
@click.argument("source", metavar="CATALOG_OR_IMAGE", type=PATH_TYPE)
@click.option("--mask", type=PATH_TYPE, help="For an image: a raster that is non-zero in holes.")
@click.option("--wall", help="One wall.  [default: all]")
@click.option("--survey", metavar="DATE", help="One survey.  [default: each wall's latest]")
@click.option(
    "--class",
    "classes",
    multiple=True,
    help="Fill this class. It may be repeated.  [default: cracks, scratches and losses]",
)
@click.option("--except", "excluded_classes", multiple=True, help="Leave this class unfilled.")
@click.option("--accepted-only", is_flag=True, help="Leave the proposed findings unfilled.")
@click.option("--confidence", type=float, help="Leave proposals of lower confidence unfilled.")
@click.option("--uid", "uids", multiple=True, help="Fill only this finding. It may be repeated.")
@click.option("--uid-file", type=PATH_TYPE, help="Fill only these findings, one uid per line.")
@click.option("--extent", metavar="X1,Y1,X2,Y2", help="Preview this part of one wall.")
@click.option(
    "--grow",
    type=click.IntRange(0, MAX_GROW_PX),
    metavar="PIXELS",
    help="Dilate each hole by this radius.  [default: 3 detection pixels; 0 for a mask]",
)
@click.option("--model", type=PATH_TYPE, help="An ONNX model from mural-train restoration.")
@click.option("--out", type=PATH_TYPE, help="The output directory.  [default: the mosaic's]")
@click.option("--existing", is_flag=True, help="Only rewrite the VRTs of an earlier restoration.")
def restore(source: Path, existing: bool, **options: Any) -> None:
    """Write NAME.restored.tif beside each mosaic: a virtual reconstruction, with its mask."""
    if existing:
        if options["mask"]:
            raise build_mask_options_error()
        restoration = find_restoration(
            source, wall=options["wall"], survey=options["survey"], out=options["out"]
        )
        print_result(str(restoration.layers.restored), restorations=[restoration.to_json()])
        return
    with show_progress(localize("Restoring")) as progress:
        results = restore_mosaics(source, progress=progress, **options)
    print_result(
        "\n".join(result.format_summary().render() for result in results),
        restorations=[result.to_json() for result in results],
    )
