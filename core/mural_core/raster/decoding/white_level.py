"""The sample value that represents white. Cameras store 10 to 14 bits in 16-bit samples."""

from pathlib import Path

import numpy as np

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize

MAX_LEVEL = 65535
INTEGER_LEVELS = (255, 1023, 4095, 16383, MAX_LEVEL)
FLOAT_LEVELS = (100, *INTEGER_LEVELS)  # 100 is reflectance in percent
MAX_OVERSHOOT = 1.05  # sharpening and resampling exceed the level by a few percent
OUTLIER_FRACTION = 0.001


def estimate_white_level(path: Path, samples: np.ndarray, has_profile: bool) -> float:
    """Return the lowest standard level that holds the image, except for its outliers.

    Args:
        path: The file's name in messages.
        samples: The (bands, N) values of valid pixels from all over the image.
        has_profile: Whether the colour profile is not sRGB. A dark image with a linear tone curve
            uses only a quarter of the range, and must not be read as 14 bits.

    Raises:
        MuralError: The values cannot be colours.
    """
    is_float = samples.dtype.kind == "f"
    if not samples.size:
        return 1 if is_float else MAX_LEVEL
    quantiles = [OUTLIER_FRACTION, 1 - OUTLIER_FRACTION]
    minimum, maximum = np.quantile(samples, quantiles, method="nearest").astype(float).tolist()
    if minimum < -0.1 * abs(maximum) or maximum > MAX_LEVEL * MAX_OVERSHOOT:
        raise MuralError(
            "mosaic_not_colour",
            localize(
                "{path} contains values from {minimum:g} to {maximum:g}, which are "
                "measurements and not colours. Use the photograph.",
                path=path,
                minimum=minimum,
                maximum=maximum,
            ),
        )
    values = samples.max(0).astype(float)
    # A black or white surround can be most of the image, and does not indicate its bit depth.
    values = values[(values > 0) & (values < MAX_LEVEL)]
    if not values.size:
        return 1 if is_float and maximum <= 1 else MAX_LEVEL
    median = np.median(values)
    if is_float and median <= 1:
        return 1
    for level in FLOAT_LEVELS if is_float else INTEGER_LEVELS:
        # An image with more bits continues just above the level. A glint or a label is far above.
        is_just_above = (values > level * MAX_OVERSHOOT) & (values <= level * 4)
        is_ambiguous = has_profile and level == 16383
        if median <= level and is_just_above.mean() <= OUTLIER_FRACTION and not is_ambiguous:
            return level
    return MAX_LEVEL
