"""Detecting that two mosaics share pixels, as a converted, resized or cropped copy does.

Sizes, geotransforms and template matching each propose an alignment, which the pixels must confirm.
Coordinates alone prove nothing, since each wall may have its own.
"""

import math
from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np
from affine import Affine
from rasterio.windows import Window

from mural_core.raster.identity.signature import compute_correlation
from mural_core.raster.mosaic import ImageData, Mosaic

MIN_OVERLAP_FRACTION = 0.02  # of the smaller mosaic
GRID_SIZE, PATCH_SIZE_PX, BLOCKS_PER_PATCH_SIDE = 6, 48, 12
# Uniform areas and straight edges match in unrelated images, so most patches must have texture.
MIN_TEXTURE_STD, MIN_TEXTURED_FRACTION, MIN_TEXTURED_COUNT = 1.0, 0.6, 6
MIN_PATCH_CORRELATION, MAX_MISMATCH_FRACTION = 0.9, 0.2
# The search for a crop reads both mosaics in full, so their size is limited.
MAX_SEARCH_PIXEL_COUNT = 50 * 10**6
THUMBNAIL_SIZE_PX, MIN_TEMPLATE_SIZE_PX, REFINEMENT_SIZE_PX = 512, 12, 128
MIN_THUMBNAIL_CORRELATION = 0.7


def has_shared_pixels(first: Mosaic, second: Mosaic) -> bool:
    """Return whether the mosaics hold the same photograph of part of a wall."""
    small, large = sorted((first, second), key=lambda mosaic: mosaic.width * mosaic.height)
    return any(
        _confirm_alignment(small, large, small_to_large)
        for small_to_large in _propose_alignments(small, large)
    )


def _propose_alignments(small: Mosaic, large: Mosaic) -> Iterator[Affine]:
    """Yield transforms from the pixels of `small` to those of `large`, cheapest first."""
    x_ratio, y_ratio = large.width / small.width, large.height / small.height
    if math.isclose(x_ratio, y_ratio, rel_tol=0.01):
        yield Affine.scale(x_ratio, y_ratio)
    transforms = small.dataset.transform, large.dataset.transform
    if not any(transform.is_identity or transform.is_degenerate for transform in transforms):
        yield ~transforms[1] @ transforms[0]
    can_be_crop = min(x_ratio, y_ratio) >= 1 and max(x_ratio, y_ratio) > 1
    is_searchable = can_be_crop and large.width * large.height <= MAX_SEARCH_PIXEL_COUNT
    if is_searchable and (offset := _locate_crop(small, large)):
        yield Affine.translation(*offset)


def _convert_to_grey(image: ImageData) -> np.ndarray:
    return cv2.cvtColor(image.rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)


def _match_template(image: ImageData, template: ImageData) -> tuple[float, int, int]:
    """Return the highest correlation, and the column and row at which it occurs."""
    greys = _convert_to_grey(image), _convert_to_grey(template)
    _, score, _, (column, row) = cv2.minMaxLoc(cv2.matchTemplate(*greys, cv2.TM_CCOEFF_NORMED))
    return score, column, row


def _locate_crop(small: Mosaic, large: Mosaic) -> tuple[int, int] | None:
    """Return the (column, row) of `large` at which `small` fits best, if it fits anywhere."""
    factor = math.ceil(max(large.width, large.height) / THUMBNAIL_SIZE_PX)
    if min(small.width, small.height) < factor * MIN_TEMPLATE_SIZE_PX:
        return None
    thumbnails = (mosaic.downsample(factor).read_full_extent() for mosaic in (large, small))
    score, column, row = _match_template(*thumbnails)
    if score < MIN_THUMBNAIL_CORRELATION:
        return None
    size = min(REFINEMENT_SIZE_PX, small.width // 2, small.height // 2)
    left, top = (small.width - size) // 2, (small.height - size) // 2
    search_size = size + 2 * factor
    window = Window(
        (column - 1) * factor + left, (row - 1) * factor + top, search_size, search_size
    ).crop(large.height, large.width)
    template = small.read_window(Window(left, top, size, size))
    _, column, row = _match_template(large.read_window(window), template)
    return window.col_off + column - left, window.row_off + row - top


def _confirm_alignment(small: Mosaic, large: Mosaic, small_to_large: Affine) -> bool:
    """Compare a grid of patches in the overlap. A rotated or mirrored alignment is rejected."""
    a, b, _, d, e, _ = small_to_large[:6]
    if not (a > 0 and e > 0 and abs(b) + abs(d) < 1e-6):
        return False
    left, top = np.maximum(~small_to_large @ (0, 0), 0)
    right, bottom = np.minimum(
        ~small_to_large @ (large.width, large.height), (small.width, small.height)
    )
    overlap_area = max(right - left, 0) * max(bottom - top, 0)
    if not overlap_area >= MIN_OVERLAP_FRACTION * small.width * small.height:
        return False
    left, top, right, bottom = math.ceil(left), math.ceil(top), int(right), int(bottom)
    size = min(round(PATCH_SIZE_PX / min(a, 1)), right - left, bottom - top)
    if size * min(a, e, 1) < BLOCKS_PER_PATCH_SIDE:
        return False
    valid_count = match_count = mismatch_count = 0
    for y, x in product(
        np.linspace(top, bottom - size, GRID_SIZE, dtype=int).tolist(),
        np.linspace(left, right - size, GRID_SIZE, dtype=int).tolist(),
    ):
        first = _read_patch(small, (x, y), (x + size, y + size))
        second = _read_patch(large, small_to_large @ (x, y), small_to_large @ (x + size, y + size))
        if first is None or second is None:
            continue
        valid_count += 1
        if _has_texture(first) or _has_texture(second):
            is_match = compute_correlation(first, second) >= MIN_PATCH_CORRELATION
            match_count, mismatch_count = match_count + is_match, mismatch_count + (not is_match)
        if mismatch_count > MAX_MISMATCH_FRACTION * GRID_SIZE**2:
            return False
    textured_count = match_count + mismatch_count
    return (
        textured_count >= max(MIN_TEXTURED_FRACTION * valid_count, MIN_TEXTURED_COUNT)
        and mismatch_count <= MAX_MISMATCH_FRACTION * textured_count
    )


def _has_texture(blocks: np.ndarray) -> bool:
    return bool(blocks.std() >= MIN_TEXTURE_STD and np.median(np.abs(np.diff(blocks))) > 0.01)


def _read_patch(
    mosaic: Mosaic, top_left: tuple[float, float], bottom_right: tuple[float, float]
) -> np.ndarray | None:
    """Return the mean grey levels of a window's blocks, or None if it has invalid pixels."""
    left, top, right, bottom = map(round, (*top_left, *bottom_right))
    window = Window(left, top, right - left, bottom - top).crop(mosaic.height, mosaic.width)
    is_large = window.width > 8 * PATCH_SIZE_PX
    image = mosaic.read_window(window, (PATCH_SIZE_PX,) * 2 if is_large else None)
    if not image.valid_mask.all():
        return None
    shape = (BLOCKS_PER_PATCH_SIDE,) * 2
    return cv2.resize(_convert_to_grey(image), shape, interpolation=cv2.INTER_AREA).ravel()
