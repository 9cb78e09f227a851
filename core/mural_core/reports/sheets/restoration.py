"""The before-and-after sheet: a wall as surveyed, beside its virtual reconstruction."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes as polygonize_mask
from rasterio.windows import Window

from mural_core.base.errors import MuralError, log_note
from mural_core.base.i18n import localize
from mural_core.catalog.surveys import open_surveyed_mosaic, resolve_stored_path
from mural_core.raster.mosaic import open_mosaic
from mural_core.reports.sheets.map_scale import MapLayout, choose_map_layout
from mural_core.reports.sheets.pages import Page, PageMap
from mural_core.reports.sheets.wall_context import WallContext
from mural_core.workflows.change.alignment import calculate_reduced_shape
from mural_core.workflows.restoration.output_paths import FINGERPRINT_TAG, RestorationPaths

logger = logging.getLogger(__name__)

CAPTION_HEIGHT_MM = 9  # above each map
MASK_RESOLUTION_MM = 0.12  # on paper
# Finer than the standard scales, because this sheet is seldom measured with a scale rule.
SCALE_STEPS = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)
_BEFORE_CAPTION = localize("As surveyed")
_AFTER_CAPTION = localize("Virtual reconstruction")


def build_restoration_pages(context: WallContext) -> Iterator[Page]:
    """Yield one page, or log a note if the wall has not been restored.

    Raises:
        MuralError: The restored raster was made from another mosaic.
    """
    survey, catalog = context.wall.survey, context.report.catalog
    paths = RestorationPaths.from_source(resolve_stored_path(catalog, survey.mosaic))
    if not (paths.restored.exists() and paths.mask.exists()):
        note = localize(
            "{path} or its mask does not exist, so {survey} has no before-and-after sheet.",
            path=paths.restored,
            survey=survey.label,
        )
        log_note(logger, "restoration_missing", note)
        return
    # Each frame gives two candidates: side by side (even index) and stacked (odd index).
    half_frame_sizes = [
        size
        for width, height in context.frame_sizes
        for size in (
            (width / 2, height - CAPTION_HEIGHT_MM),
            (width, height / 2 - CAPTION_HEIGHT_MM),
        )
    ]
    layout = choose_map_layout(
        context.region, half_frame_sizes, None, context.transform.is_true_scale, SCALE_STEPS
    )
    with open_surveyed_mosaic(catalog, survey) as original, open_mosaic(paths.restored) as restored:
        tags = restored.dataset.tags()
        if tags.get(FINGERPRINT_TAG) != original.compute_fingerprint():
            raise MuralError(
                "restoration_of_other_mosaic",
                localize(
                    "{path} was restored from another mosaic. Restore the wall again.",
                    path=paths.restored,
                ),
            )
        before_keys = [
            *_write_mask_outlines(context, paths.mask, layout),
            context.write_mosaic_layer(_BEFORE_CAPTION, original, layout, is_fade_enabled=False),
        ]
        after_keys = [
            context.write_mosaic_layer(_AFTER_CAPTION, restored, layout, is_fade_enabled=False)
        ]
    warnings = [
        localize(
            "The virtual reconstruction shows paint that a model has invented. It is not evidence."
        )
    ]
    if re.search(r"[( ]\d+ proposed ", tags["MURAL_SURVEY_HOLES"]):
        warnings.append(localize("Some filled regions are a model's proposals, not reviewed."))
    notes = [localize("The filled regions are outlined on the wall as surveyed.")]
    page = context.create_page(localize("Before and after"), layout, warnings, notes)
    model = f"{tags['MURAL_SURVEY_MODEL']} ({tags['MURAL_SURVEY_MODEL_SHA256'][:8]})"
    extent = context.region.bounds
    yield replace(
        page,
        fields=page.fields | {"model": model},
        frame_index=layout.frame_index // 2,
        is_stacked=bool(layout.frame_index % 2),
        maps=[
            PageMap(before_keys, extent, context.render_text(_BEFORE_CAPTION)),
            PageMap(after_keys, extent, context.render_text(_AFTER_CAPTION)),
        ],
    )


def _write_mask_outlines(context: WallContext, mask_path: Path, layout: MapLayout) -> list[str]:
    """Write the outlines of the inpainted regions, and return the layer's key unless it is empty.

    They come from the mask, because the findings may have been edited since the restoration.
    """
    resolution = layout.convert_paper_mm(MASK_RESOLUTION_MM)
    with open_mosaic(mask_path) as mask:
        window = Window(0, 0, mask.width, mask.height)
        shape = calculate_reduced_shape(window, resolution / context.transform.pixel_size)
        image = mask.read_window(window, shape)
    hole_mask = (image.rgb[..., 0] > 0) & image.valid_mask
    to_mosaic = Affine.scale(window.width / hole_mask.shape[1], window.height / hole_mask.shape[0])
    features = polygonize_mask(hole_mask.view(np.uint8), hole_mask, transform=to_mosaic)
    outlines_px = [shapely.geometry.shape(geometry) for geometry, _ in features]
    if not outlines_px:
        return []
    outlines = shapely.simplify(
        context.transform.project_geometries(np.array(outlines_px)), resolution
    )
    title = localize("Filled in")
    symbol_keys = [context.layer_writer.add_symbol("filled", context.render_text(title))]
    layer_key = context.layer_writer.write_vector_layer(
        context.format_layer_title(title), outlines, symbol_keys * len(outlines)
    )
    return [layer_key]
