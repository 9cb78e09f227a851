"""Virtual restoration: the functions behind `mural restore`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mural_core.api.arguments import (
    AnyPath,
    Date,
    build_filter,
    to_date_text,
    to_path,
)
from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.progress import ProgressCallback

if TYPE_CHECKING:
    from mural_core.workflows.restoration.results import ExistingRestoration, RestorationResult

MAX_GROW_PX = 100


def restore_mosaics(
    source: AnyPath,
    *,
    mask: AnyPath | None = None,
    wall: str | None = None,
    survey: Date = None,
    classes: str | Sequence[str] = (),
    excluded_classes: str | Sequence[str] = (),
    accepted_only: bool = False,
    confidence: float | None = None,
    uids: str | Sequence[str] = (),
    uid_file: AnyPath | None = None,
    extent: str | None = None,
    grow: int | None = None,
    model: AnyPath | None = None,
    out: AnyPath | None = None,
    progress: ProgressCallback | None = None,
) -> list[RestorationResult]:
    """Write NAME.restored.tif and its mask for a catalog's mosaics, or for one image.

    Args:
        source: A cave's catalog, which is only read, or an image with `mask`.
        mask: A raster of the image's size whose non-zero pixels are the holes. Of the other
            options it allows only `grow`, `model` and `out`.
        wall: By default, every wall.
        survey: By default, each wall's latest complete survey.
        classes: The classes to fill, by default cracks, scratches and losses.
        excluded_classes: Classes to leave unfilled.
        accepted_only: Leave all proposals unfilled.
        confidence: Leave proposals of lower confidence unfilled.
        uids: Fill only these findings.
        uid_file: A text file of more `uids`, one per line.
        extent: "X1,Y1,X2,Y2" in the catalog's coordinates, to preview part of one wall.
        grow: The dilation of each hole in pixels, from 0 to 100. By default 3 pixels at the
            resolution of the detection, and 0 for a mask.
        model: An ONNX file from `mural-train restoration`, by default the bundled model.
        out: The output directory, by default that of each mosaic.
        progress: Called with the completed and the total tile count. An exception from it stops
            the run and leaves the current mosaic's earlier outputs unchanged.

    Returns:
        One result for each restored mosaic.

    Raises:
        MuralError: An input is invalid, or an output cannot be written.
    """
    from mural_core.catalog.filters import DEFAULT_FILTER
    from mural_core.workflows.restoration.catalog_restoration import restore_surveys
    from mural_core.workflows.restoration.finding_filter import HoleFilter, read_uid_file
    from mural_core.workflows.restoration.model import BUNDLED_MODEL_PATH, InpaintingModel
    from mural_core.workflows.restoration.pipeline import restore_image

    included = build_filter(
        {
            "wall": wall,
            "survey": survey,
            "classes": classes,
            "status": "accepted" if accepted_only else None,
            "confidence": confidence,
        }
    )
    _check_source(Path(source), has_mask=bool(mask))
    if mask and (included != DEFAULT_FILTER or excluded_classes or uids or uid_file or extent):
        raise build_mask_options_error()
    if grow is not None and not 0 <= grow <= MAX_GROW_PX:
        raise MuralError(
            "grow_out_of_range",
            localize("grow must be from 0 to {limit}, not {grow}.", limit=MAX_GROW_PX, grow=grow),
        )
    inpainting_model = InpaintingModel(to_path(model) or BUNDLED_MODEL_PATH)
    if mask:
        dilation_px = grow or 0
        return [
            restore_image(
                Path(source), Path(mask), inpainting_model, to_path(out), dilation_px, progress
            )
        ]
    selected_uids = frozenset([uids] if isinstance(uids, str) else uids)
    if uid_file:
        selected_uids |= read_uid_file(Path(uid_file))
    excluded = build_filter({"classes": excluded_classes})
    hole_filter = HoleFilter(included, selected_uids, excluded, grow)
    return restore_surveys(
        Path(source), hole_filter, inpainting_model, to_path(out), extent, progress
    )


def find_restoration(
    catalog: AnyPath, *, wall: str | None = None, survey: Date = None, out: AnyPath | None = None
) -> ExistingRestoration:
    """Return a survey's earlier restoration, and rewrite its VRTs for the survey's current scale.

    Args:
        out: The directory that it was written to, by default the mosaic's.

    Raises:
        MuralError: There is no restoration, or it was made from another mosaic.
    """
    from mural_core.workflows.restoration.catalog_restoration import locate_restoration

    _check_source(Path(catalog), has_mask=False)
    return locate_restoration(Path(catalog), wall, to_date_text(survey), to_path(out))


def build_mask_options_error() -> MuralError:
    """Return the error for an option that applies to a catalog, given together with a mask."""
    return MuralError(
        "catalog_option_with_mask",
        localize("A mask has no walls or findings to select."),
        option_hint=localize("With --mask, set only --grow, --model and --out."),
    )


def _check_source(source: Path, has_mask: bool) -> None:
    if (source.suffix.lower() == ".gpkg") == has_mask:
        raise MuralError(
            "invalid_restoration_source",
            localize(
                "{source} must be a .gpkg catalog without a mask, or an image with a mask.",
                source=source,
            ),
            option_hint=localize("Set --mask if, and only if, the source is an image."),
        )
