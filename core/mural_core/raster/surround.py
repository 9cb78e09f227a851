"""The surround of a mosaic: uniform white or black that fills the canvas around the wall.

A surround is connected to the image's edge and has no texture. Clipped highlights and shadows
have none either, but they fade into the paint along an intricate boundary.
"""

from collections.abc import Iterator

import cv2
import numpy as np
import shapely
from rasterio.windows import Window, subdivide

from mural_core.geometry.operations import label_components
from mural_core.geometry.run_length import (
    EMPTY_RUNS,
    END,
    ROW,
    SCORE,
    START,
    encode_runs,
    find_adjacent_runs,
    get_run_lengths,
    merge_runs,
)
from mural_core.geometry.scanlines import extract_edges, rasterize_edges
from mural_core.raster.decoding.reader import RasterReader
from mural_core.raster.image import ImageData

BLACK, WHITE = 0, 255
# Deviations are in 8-bit levels from the surround's colour.
MAX_BLANK_DEVIATION = 2
MAX_FRINGE_DEVIATION = 12
MIN_EDGE_DEVIATION = 32
FRINGE_WIDTH_PX = 16  # JPEG ringing fills the blocks that the wall's edge crosses
MARGIN_PX = FRINGE_WIDTH_PX + 24  # of context for the fringe and the smoothing
MIN_CONTACT_FRACTION = 0.05  # of the image's perimeter, in total for a colour
MIN_CLEAN_FRACTION = 0.85  # of a region's boundary with the wall
# A frame needs no clean boundary. It has this much of the perimeter, and a boundary that is at most
# this many times as long.
MIN_FRAME_FRACTION, MAX_FRAME_BOUNDARY_RATIO = 0.25, 2
MIN_FRINGE_FRACTION = 0.2  # of the pixels adjacent to nodata
MIN_NODATA_HOLE_PX = 1024
MIN_CROSSING_PX = 8
PIXELS_PER_READ = 2**22
_KERNEL_3, _KERNEL_5 = np.ones((3, 3), np.uint8), np.ones((5, 5), np.uint8)
_SMOOTHING_KERNEL = np.ones((17, 17), np.uint8)


class Surround:
    """Removes the surround from windows of a file.

    Finding it takes a pass over the file, which starts only once a window may contain it. A file
    with a stored mask has no surround: the mask is taken to be exact.
    """

    def __init__(self, reader: RasterReader, runs: np.ndarray | None = None) -> None:
        self._reader = reader
        self._runs = EMPTY_RUNS if reader.has_stored_mask else runs

    def find_runs(self) -> np.ndarray:
        """Return the surround's runs in the file's pixels, ordered by row."""
        if self._runs is None:
            self._runs = _find_surround_runs(self._reader)
        return self._runs

    def compute_mask(self, image: ImageData, window: Window) -> np.ndarray | None:
        """Return the surround pixels of `image`, the content of `window`, or None for none."""
        if self._runs is None and not _may_contain_surround(image, self._reader):
            return None
        left, top, width, height = window.flatten()
        runs = self.find_runs()
        runs = runs[slice(*np.searchsorted(runs[:, ROW], (top, top + height)))]
        runs = runs[(runs[:, END] > left) & (runs[:, START] < left + width)]
        if not len(runs):
            return None
        mask = np.zeros((height, width), bool)
        for row, start, end in (runs[:, [ROW, START, END]] - (top, left, left)).tolist():
            mask[row, max(start, 0) : end] = True
        return mask


def encode_exterior(footprint_px: shapely.Geometry, window: Window) -> np.ndarray:
    """Return the runs of the pixels of `window` outside a stored footprint, ordered by row."""
    left, top, width, height = window.flatten()
    exterior = shapely.box(left, top, left + width, top + height) - footprint_px
    if not exterior.area:
        return EMPTY_RUNS
    _, *columns = rasterize_edges(*extract_edges(np.array([exterior])))
    return np.column_stack(columns)


def _may_contain_surround(image: ImageData, reader: RasterReader) -> bool:
    """Test the boundary of a window, which a surround must cross in order to be within it."""
    rgb = image.rgb
    if reader.dataset.nodata is not None and not image.valid_mask.all():
        return any(_find_blank_pixels(rgb, colour).any() for colour in (BLACK, WHITE))
    boundary = np.concatenate([rgb[0], rgb[:, -1], rgb[-1, ::-1], rgb[::-1, 0]])[None]
    kernel = np.ones((1, MIN_CROSSING_PX), np.uint8)
    masks = (_find_blank_pixels(boundary, colour) for colour in (BLACK, WHITE))
    return any(cv2.erode(mask, kernel).any() for mask in masks)


def _find_blank_pixels(rgb: np.ndarray, colour: int) -> np.ndarray:
    """Return a uint8 mask that is 255 where `rgb` is `colour`, within the tolerance."""
    low, high = (np.full(3, colour + sign * MAX_BLANK_DEVIATION, float) for sign in (-1, 1))
    return cv2.inRange(rgb, low, high)


def _find_surround_runs(reader: RasterReader) -> np.ndarray:
    height, width = reader.dataset.shape
    has_cheap_columns = reader.is_tiled or reader.dataset.driver == "VRT"
    if has_cheap_columns and reader.dataset.nodata is None:
        edges = [Window(0, row, width, 1) for row in (0, height - 1)]
        edges += [Window(column, 0, 1, height) for column in (0, width - 1)]
        if not any(_may_contain_surround(reader.read_window(edge), reader) for edge in edges):
            return EMPTY_RUNS
    runs_by_colour: dict[int, list[list[np.ndarray]]] = {BLACK: [], WHITE: []}
    fringed_colours = set()
    for window in iter_read_windows(reader):
        left, top = max(window.col_off - MARGIN_PX, 0), max(window.row_off - MARGIN_PX, 0)
        padded = Window(left, top, window.width + 2 * MARGIN_PX, window.height + 2 * MARGIN_PX)
        image = reader.read_window(padded.crop(height, width))
        inner = Window(window.col_off - left, window.row_off - top, window.width, window.height)
        for colour, runs in runs_by_colour.items():
            blank = _find_blank_pixels(image.rgb, colour)
            if not blank.any():
                continue
            if reader.dataset.nodata is not None and _has_nodata_fringe(image, blank):
                blank[~image.valid_mask] = 255
                fringed_colours.add(colour)
            mask, *boundaries = (
                array[inner.toslices()] for array in _segment_blank_regions(image, blank, colour)
            )
            origin = window.col_off, window.row_off
            runs.append([encode_runs(mask, *origin, item) for item in boundaries])
    selected_runs = [EMPTY_RUNS]
    for colour, runs in runs_by_colour.items():
        if runs:
            boundary_runs, clean_runs = (merge_runs(list(part)) for part in zip(*runs, strict=True))
            is_nodata = colour in fringed_colours
            selected_runs.append(
                _select_surround_runs(boundary_runs, clean_runs[:, SCORE], width, height, is_nodata)
            )
    result = np.concatenate(selected_runs)
    return result[np.argsort(result[:, ROW], kind="stable")]


def iter_read_windows(reader: RasterReader) -> Iterator[Window]:
    """Yield windows of bounded size that cover the file, in whole blocks from the top.

    PNG and JPEG decoders restart in order to seek backwards.
    """
    dataset = reader.dataset
    block_height, block_width = dataset.block_shapes[0]
    width = block_width * max(2048 // block_width, 1)
    max_height = PIXELS_PER_READ // width
    height = max(max_height // block_height * block_height, max_height // 2, 1)
    yield from subdivide(Window(0, 0, dataset.width, dataset.height), height, width)


def _has_nodata_fringe(image: ImageData, blank: np.ndarray) -> bool:
    """Return whether lossy compression has left nearly blank values along the nodata pixels."""
    is_adjacent = cv2.dilate((~image.valid_mask).view(np.uint8), _KERNEL_3) > ~image.valid_mask
    return bool(is_adjacent.any() and (blank[is_adjacent] > 0).mean() >= MIN_FRINGE_FRACTION)


def _segment_blank_regions(
    image: ImageData, blank: np.ndarray, colour: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Grow the regions of `blank`, which is 255 or 0, over their fringe.

    Returns:
        The masks of the regions, of their boundary, and of its clean part: that which has no
        fringe, or is both sharp and smooth.
    """
    core = cv2.morphologyEx(blank, cv2.MORPH_OPEN, _KERNEL_3)
    if core.min() == core.max():
        no_boundary = np.zeros(core.shape, bool)
        return core > 0, no_boundary, no_boundary
    deviation = cv2.cvtColor(image.rgb, cv2.COLOR_RGB2GRAY) ^ np.uint8(colour)
    is_near = cv2.compare(deviation, MAX_FRINGE_DEVIATION, cv2.CMP_LE) | blank
    region = core
    for _ in range(FRINGE_WIDTH_PX):
        region = cv2.dilate(region, _KERNEL_3) & is_near
    # Remove the peaks of the ringing, and its last two pixels. A clean edge stays exact.
    region = region | cv2.dilate(region & ~core, _KERNEL_5)
    region = cv2.morphologyEx(region, cv2.MORPH_CLOSE, _KERNEL_3)
    closed = cv2.morphologyEx(region, cv2.MORPH_CLOSE, _SMOOTHING_KERNEL)
    is_boundary, is_smooth = (
        (region & ~cv2.erode(item, _KERNEL_3)) > 0 for item in (region, closed)
    )
    is_sharp = cv2.dilate(deviation, _KERNEL_3) >= MIN_EDGE_DEVIATION
    return region > 0, is_boundary, (is_boundary & (core > 0)) | (is_smooth & is_sharp)


def _select_surround_runs(
    runs: np.ndarray, clean_counts: np.ndarray, width: int, height: int, is_nodata: bool
) -> np.ndarray:
    """Return the runs of the connected regions that are surround rather than paint.

    Args:
        runs: Their `SCORE` is the number of boundary pixels.
        clean_counts: The number of clean boundary pixels of each run.
        is_nodata: Whether the colour is the nodata value, so that it also marks holes in the wall.
    """
    if not len(runs):
        return runs
    labels = label_components(len(runs), find_adjacent_runs(runs, 0, 1))
    is_edge_row = (runs[:, ROW] == 0) | (runs[:, ROW] == height - 1)
    side_counts = (runs[:, START] == 0).astype(int) + (runs[:, END] == width)
    contact_px = np.bincount(labels, side_counts + is_edge_row * get_run_lengths(runs))
    contact_fractions = contact_px / (2 * (width + height))
    has_corner = np.bincount(labels, is_edge_row * side_counts) > 0
    boundary_px = np.bincount(labels, runs[:, SCORE])
    is_clean = np.bincount(labels, clean_counts) >= MIN_CLEAN_FRACTION * boundary_px
    is_frame = contact_fractions >= MIN_FRAME_FRACTION
    is_frame &= boundary_px <= MAX_FRAME_BOUNDARY_RATIO * contact_px
    is_surround = is_frame | (is_clean & (contact_px >= MIN_CROSSING_PX))
    if contact_fractions[is_surround].sum() < MIN_CONTACT_FRACTION:
        is_surround &= has_corner
    if is_nodata:
        is_surround |= np.bincount(labels, get_run_lengths(runs)) >= MIN_NODATA_HOLE_PX
    return runs[is_surround[labels]]
