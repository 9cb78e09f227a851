"""The working resolution: the factor by which a mosaic is downsampled for inference."""

import math
import re

import numpy as np
import shapely

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.parsing import parse_pixel_size_m
from mural_core.raster.georeferencing import Georeference

DEFAULT_RESOLUTION_M = 0.0005
MAX_DOWNSAMPLE_FACTOR = 32
# A factor this close to an integer is that integer. The difference in scale does not matter to a
# model, and whole blocks are faster to average and stay sharper.
INTEGER_TOLERANCE = 0.01


def compute_downsample_factor(georeference: Georeference, resolution: str | None = None) -> float:
    """Return the factor, at least 1, that gives the mosaic a pixel size of `resolution`.

    Args:
        georeference: Gives the mosaic's pixel size.
        resolution: A length, a pixel count such as `2px`, or `native`. The default is
            `DEFAULT_RESOLUTION_M`, or `native` for a mosaic without a scale.

    Raises:
        MuralError: `resolution` is invalid, or is a length and the mosaic has no scale.
    """
    text = (resolution or "").strip().casefold()
    if text == "native" or not (text or georeference.is_scaled):
        return 1
    if match := re.fullmatch(r"(\d+(?:\.\d+)?)\s*(px|pixels?)", text):
        factor = float(match[1])
    else:
        resolution_m = parse_pixel_size_m(text) if text else DEFAULT_RESOLUTION_M
        if not georeference.is_scaled:
            raise MuralError(
                "resolution_needs_scale",
                localize(
                    "A resolution of {resolution} needs a wall with a scale. Set the scale, or "
                    "use a pixel count such as 2px.",
                    resolution=resolution,
                ),
                option_hint=localize("Set --pixel-size."),
            )
        pixel_area_m2 = georeference.compute_area_m2(np.array([shapely.box(0, 0, 1, 1)]))[0]
        factor = resolution_m / math.sqrt(pixel_area_m2)
    factor = min(max(factor, 1), MAX_DOWNSAMPLE_FACTOR)
    is_integer = math.isclose(factor, round(factor), rel_tol=INTEGER_TOLERANCE)
    return round(factor) if is_integer else round(factor, 4)
