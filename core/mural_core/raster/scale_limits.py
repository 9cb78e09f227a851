"""The pixel size of a georeference, and the range in which it can be that of a wall painting."""

import math

import numpy as np
import shapely

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.raster.georeferencing import Georeference
from mural_core.raster.mosaic import Mosaic

# Confusing metres with millimetres, or with degrees, takes any usual pixel size out of this range.
MIN_PIXEL_SIZE_M, MAX_PIXEL_SIZE_M, MAX_WALL_SIZE_M = 5e-6, 0.02, 500
MAX_PIXEL_ASPECT_RATIO = 1.005


def compute_pixel_size_m(georeference: Georeference) -> float:
    """Return the side of a square with the true area of one pixel, or NaN without a scale."""
    return math.sqrt(georeference.compute_area_m2(np.array([shapely.box(0, 0, 1, 1)]))[0])


def has_square_pixels(georeference: Georeference) -> bool:
    """Return whether a pixel is square in the coordinates of `georeference.crs`."""
    linear_part = np.reshape(georeference.pixel_to_crs[:6], (2, 3))[:, :2]
    major_axis, minor_axis = np.linalg.svd(linear_part)[1]
    return bool(major_axis <= MAX_PIXEL_ASPECT_RATIO * minor_axis)


def is_plausible_scale(georeference: Georeference, size_px: tuple[int, int]) -> bool:
    """Return whether a mosaic of `size_px` can be a wall. One without a scale can."""
    size_m = round(compute_pixel_size_m(georeference), 12)
    return not georeference.is_scaled or (
        MIN_PIXEL_SIZE_M <= size_m < MAX_PIXEL_SIZE_M and size_m * max(size_px) <= MAX_WALL_SIZE_M
    )


def check_plausible_scale(georeference: Georeference, mosaic: Mosaic) -> None:
    """Raise `MuralError` unless `is_plausible_scale` holds for `mosaic`."""
    if is_plausible_scale(georeference, (mosaic.width, mosaic.height)):
        return
    size_m = compute_pixel_size_m(georeference)
    raise MuralError(
        "implausible_scale",
        localize(
            "At {size_mm:.6g} mm per pixel, {path} would be a wall of {width_m:.6g} x "
            "{height_m:.6g} m. A pixel must measure from {min_mm:g} to under {max_mm:g} mm, and a "
            "wall at most {max_side_m} m. Check the unit of the scale, and the file's CRS.",
            path=mosaic.path,
            size_mm=size_m * 1000,
            width_m=size_m * mosaic.width,
            height_m=size_m * mosaic.height,
            min_mm=MIN_PIXEL_SIZE_M * 1000,
            max_mm=MAX_PIXEL_SIZE_M * 1000,
            max_side_m=MAX_WALL_SIZE_M,
        ),
        option_hint=localize("Set the true size of a pixel, such as --pixel-size 0.5mm."),
    )
