"""Decoded images, their downsampling by area averaging, and their temporary storage on disk."""

import math
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from tempfile import TemporaryFile

import cv2
import numpy as np
from rasterio.windows import Window

FILL_VALUE = 114  # the padding grey that YOLO networks are trained with
# Edges are rounded to this many steps per pixel. All sums are then integers, exact in float32, so
# the value of a pixel does not depend on the window in which it is read.
EDGE_STEPS_PER_PX = 256
ROWS_PER_PRODUCT = 24  # of the source, per matrix product; the weights are a band matrix
SPOOL_TILE_PX = 256


@dataclass(frozen=True)
class ImageData:
    """`rgb` is (H, W, 3) uint8, and equals `FILL_VALUE` where the (H, W) `valid_mask` is false."""

    rgb: np.ndarray
    valid_mask: np.ndarray


def create_image(rgb: np.ndarray, valid_mask: np.ndarray) -> ImageData:
    """Set the invalid pixels of `rgb` to `FILL_VALUE` in place, and return the image."""
    if not valid_mask.all():
        rgb[~valid_mask] = FILL_VALUE
    return ImageData(rgb, valid_mask)


def compute_downsampled_length(length_px: int, factor: float) -> int:
    """Return the pixel count of an axis after downsampling. The last pixel may be partial."""
    return max(math.ceil((length_px - 0.5) / factor), 1)


def downsample_image(image: ImageData, factor: int) -> ImageData:
    """Average `factor` x `factor` blocks. A block is valid only if all its pixels are.

    `image.rgb` may be padded beyond the shape of `image.valid_mask`.
    """
    height, width = image.valid_mask.shape

    def average_blocks(array: np.ndarray) -> np.ndarray:
        padding = (0, -height % factor, 0, -width % factor)
        if any(padding):
            array = cv2.copyMakeBorder(array, *padding, cv2.BORDER_REPLICATE)
        return cv2.resize(array, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)

    rgb = average_blocks(image.rgb[:height, :width])
    if image.valid_mask.all():
        return ImageData(rgb, np.ones(rgb.shape[:2], bool))
    return create_image(rgb, average_blocks((~image.valid_mask).astype(np.float32)) == 0)


def resample_image(image: ImageData, row_edges: np.ndarray, column_edges: np.ndarray) -> ImageData:
    """Average `image` over each cell of a grid, whose edges are at real pixel coordinates.

    A cell is valid only if all the pixels that it overlaps are. OpenCV's area interpolation cannot
    start at a fractional coordinate, which any window but the first needs.
    """
    row_steps, column_steps = (
        np.rint(edges * EDGE_STEPS_PER_PX).astype(np.int64) for edges in (row_edges, column_edges)
    )
    columns = _average_rows(cv2.transpose(_average_rows(image.rgb, row_steps)), column_steps)
    rgb = cv2.transpose(columns)
    if image.valid_mask.all():
        return ImageData(rgb, np.ones(rgb.shape[:2], bool))
    valid_mask = _reduce_valid_rows(_reduce_valid_rows(image.valid_mask, row_steps).T, column_steps)
    return create_image(rgb, np.ascontiguousarray(valid_mask.T))


def _average_rows(array: np.ndarray, edge_steps: np.ndarray) -> np.ndarray:
    result = np.empty((len(edge_steps) - 1, *array.shape[1:]), np.uint8)
    row_count = max(ROWS_PER_PRODUCT * len(result) // len(array), 1)
    for start in range(0, len(result), row_count):
        edges = edge_steps[start : start + row_count + 1]
        first, end = edges[0] // EDGE_STEPS_PER_PX, -(-edges[-1] // EDGE_STEPS_PER_PX)
        offsets = edges[:, None] - np.arange(first, end) * EDGE_STEPS_PER_PX
        weights = np.diff(offsets.clip(0, EDGE_STEPS_PER_PX), axis=0).astype(np.float32)
        sums = weights @ array[first:end].reshape(end - first, -1).astype(np.float32)
        sums /= weights.sum(1, keepdims=True)
        result[start : start + row_count] = cv2.convertScaleAbs(sums).reshape(-1, *array.shape[1:])
    return result


def _reduce_valid_rows(valid_mask: np.ndarray, edge_steps: np.ndarray) -> np.ndarray:
    first_rows = edge_steps[:-1] // EDGE_STEPS_PER_PX
    last_rows = (edge_steps[1:] - 1) // EDGE_STEPS_PER_PX
    result = valid_mask[first_rows]
    for offset in range(1, (last_rows - first_rows).max() + 1):
        result &= valid_mask[np.minimum(first_rows + offset, last_rows)]
    return result


class ImageSpool:
    """Random access to an image that decodes only from the top, through a temporary file.

    Args:
        strips: The image's full-width strips, each `SPOOL_TILE_PX` high except the last.
    """

    def __init__(self, strips: Iterable[ImageData]) -> None:
        self._file = TemporaryFile()  # noqa: SIM115  closed with this object
        weakref.finalize(self, self._file.close)
        size = SPOOL_TILE_PX
        for row_count, strip in enumerate(strips, 1):
            height, width = strip.valid_mask.shape
            padding = (0, size - height), (0, -width % size), (0, 0)
            rgba = np.pad(np.dstack([strip.rgb, strip.valid_mask]), padding)
            tiles = rgba.reshape(size, -1, size, 4).swapaxes(0, 1)
            self._file.write(tiles.tobytes())
            self._shape = row_count, *tiles.shape
        self._file.flush()

    def read_window(self, window: Window) -> ImageData:
        left, top, width, height = window.flatten()
        size = SPOOL_TILE_PX
        # The mapping ends with this call, so that its pages do not accumulate in the process.
        tiles = np.asarray(np.memmap(self._file, np.uint8, "r", shape=self._shape))
        tiles = tiles[top // size : -(-(top + height) // size)]
        tiles = tiles[:, left // size : -(-(left + width) // size)]
        rgba = tiles.swapaxes(1, 2).reshape(len(tiles) * size, -1, 4)
        rgba = rgba[top % size :, left % size :][:height, :width]
        return ImageData(rgba[..., :3].copy(), rgba[..., 3] > 0)
