"""The footprint of a mosaic: the outline of its valid pixels, without the surround."""

import numpy as np
import shapely
from rasterio.enums import ColorInterp, MaskFlags

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.progress import ProgressCallback
from mural_core.geometry.polygonization import polygonize_union
from mural_core.geometry.run_length import encode_runs, merge_runs
from mural_core.raster.mosaic import Mosaic
from mural_core.raster.surround import iter_read_windows


def compute_footprint_px(
    mosaic: Mosaic, progress: ProgressCallback | None = None
) -> shapely.Geometry:
    """Return the footprint without running a model.

    Raises:
        MuralError: The file is truncated, or has no valid pixel.
    """
    dataset = mosaic.dataset
    if (
        all(flags == [MaskFlags.all_valid] for flags in dataset.mask_flag_enums)
        and not {ColorInterp.alpha, ColorInterp.palette} & set(dataset.colorinterp)
        and "int" in dataset.dtypes[0]
        and mosaic.reader.header.source_bounds_px is None
        and not len(mosaic.surround.find_runs())  # this also detects truncation
    ):
        return shapely.box(0, 0, mosaic.width, mosaic.height)
    view, windows = mosaic.remove_surround(), list(iter_read_windows(mosaic.reader))
    valid_runs = []
    for completed_count, window in enumerate(windows, 1):
        left, top = window.col_off, window.row_off
        valid_runs.append(encode_runs(view.read_window(window).valid_mask, left, top))
        if progress:
            progress(completed_count, len(windows))
    return build_footprint_px(mosaic, valid_runs)


def build_footprint_px(mosaic: Mosaic, valid_runs: list[np.ndarray]) -> shapely.Geometry:
    """Polygonize the runs of a mosaic's valid pixels, or raise `MuralError` if there are none."""
    footprint_px = polygonize_union(merge_runs(valid_runs))
    if footprint_px.is_empty:
        raise MuralError(
            "mosaic_empty",
            localize(
                "Every pixel of {path} is transparent, nodata or blank, so there is nothing to "
                "survey.",
                path=mosaic.path,
            ),
        )
    return footprint_px
