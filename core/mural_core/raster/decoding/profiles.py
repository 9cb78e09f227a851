"""ICC profiles, applied by Little CMS. Pillow's binding is not used: it has only 8 bits."""

from base64 import b64decode
from functools import lru_cache

import imagecodecs
import numpy as np
from rasterio.io import DatasetReader

from mural_core.base.thread_pool import map_parallel

PIXELS_PER_CALL = 2**18
SRGB_GAMMA = 2.2
# The x, y and Y of the white point and of the red, green and blue primaries.
SRGB_CHROMATICITIES = {
    "SOURCE_WHITEPOINT": "0.3127, 0.329, 1",
    "SOURCE_PRIMARIES_RED": "0.64, 0.33, 1",
    "SOURCE_PRIMARIES_GREEN": "0.3, 0.6, 1",
    "SOURCE_PRIMARIES_BLUE": "0.15, 0.06, 1",
}


class InvalidProfileError(ValueError):
    """Little CMS cannot convert with a profile."""


def read_icc_profile(dataset: DatasetReader) -> bytes | None:
    """Return the embedded profile, or one for the colour space that EXIF or PNG chunks declare."""
    tags = dataset.tags(ns="COLOR_PROFILE")
    if "SOURCE_ICC_PROFILE" in tags:
        return b64decode(tags["SOURCE_ICC_PROFILE"])
    if dataset.driver == "JPEG" and dataset.tags().get("EXIF_Interoperability_Index") == "R03":
        return create_profile("adobergb")  # a camera marks Adobe RGB thus, with no profile
    if float(tags.get("PNG_GAMMA", 0)) <= 0:
        return None
    gamma = 1 / float(tags["PNG_GAMMA"])
    actual, standard = (
        np.array([values[key].split(",") for key in SRGB_CHROMATICITIES], float)
        for values in (SRGB_CHROMATICITIES | tags, SRGB_CHROMATICITIES)
    )
    if abs(gamma - SRGB_GAMMA) < 0.05 and np.allclose(actual, standard, atol=0.002):
        return None  # the PNG specification's own approximation of sRGB
    if dataset.count < 3 and dataset.colorinterp[0].name != "palette":
        return imagecodecs.cms_profile("gray", gamma=gamma)
    white_point, primaries = actual[0].tolist(), actual[1:].ravel().tolist()
    return imagecodecs.cms_profile("rgb", gamma=gamma, whitepoint=white_point, primaries=primaries)


@lru_cache
def create_profile(name: str) -> bytes:
    """Return the built-in profile `srgb`, `adobergb` or `lab4`."""
    return imagecodecs.cms_profile(name)


def get_colour_space(profile: bytes) -> str:
    """Return `rgb`, `gray`, `cmyk` or `lab`, or another signature from the profile's header."""
    return profile[16:20].decode("latin-1").strip().lower()


@lru_cache(16)
def needs_conversion(profile: bytes) -> bool:
    """Return whether converting to sRGB changes any colour by more than rounding does.

    Raises:
        InvalidProfileError: The profile is corrupt.
    """
    band_count = {"gray": 1, "cmyk": 4}.get(get_colour_space(profile), 3)
    levels = np.array([0, 16, 64, 128, 192, 255], np.uint8)
    samples = levels[np.indices([len(levels)] * band_count).reshape(band_count, -1).T]
    rgb = convert_colours(samples, profile, create_profile("srgb"), np.uint8)
    return band_count == 4 or bool(np.abs(rgb.astype(int) - samples).max() > 1)


def convert_colours(samples: np.ndarray, source: bytes, target: bytes, dtype: type) -> np.ndarray:
    """Convert (N, bands) uint8 or uint16 `samples` between profiles, relative colorimetric.

    Raises:
        InvalidProfileError: A profile is corrupt, or does not define this direction.
    """
    spaces = get_colour_space(source), get_colour_space(target)
    flags = imagecodecs.CMS.FLAGS
    # The optimizations interpolate in a coarse table, which is wrong by up to 8 levels. Only the
    # one for 8-bit RGB is exact.
    is_8_bit_rgb = samples.dtype == dtype == np.uint8 and spaces[0] == "rgb"
    options = (0 if is_8_bit_rgb else flags.NOOPTIMIZE) | (
        flags.BLACKPOINTCOMPENSATION if "cmyk" in spaces else 0
    )

    def convert_chunk(start: int) -> np.ndarray:
        chunk = np.ascontiguousarray(samples[None, start : start + PIXELS_PER_CALL])
        return imagecodecs.cms_transform(
            chunk[..., 0] if spaces[0] == "gray" else chunk,
            source,
            target,
            colorspace=spaces[0],
            outcolorspace=spaces[1],
            outdtype=dtype,
            intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
            flags=options,
        ).reshape(chunk.shape[1], -1)

    try:
        starts = range(0, len(samples), PIXELS_PER_CALL)
        return np.concatenate(list(map_parallel(convert_chunk, starts)))
    except imagecodecs.CmsError as error:
        raise InvalidProfileError(str(error)) from error
