"""Tiled motif detection on an image pyramid, from the finest level to the whole wall."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from rasterio.windows import Window

from mural_core.base.progress import ProgressCallback
from mural_core.base.thread_pool import map_parallel
from mural_core.geometry.stitching import Finding
from mural_core.inference.model import DetectionModel
from mural_core.raster.image import ImageData, downsample_image
from mural_core.raster.mosaic import Mosaic
from mural_core.raster.tiling import Tile, TileAxis, read_tiles
from mural_core.workflows.motifs.box_merging import merge_candidates
from mural_core.workflows.motifs.context_rescoring import CONTEXT_CLASSES, rescore_faces

MAX_PIXEL_COUNT = 2**27  # of the finest level; the next level, a quarter of it, is held in memory
MAX_PIXELS_FOR_UPSAMPLING = 2**22
MIN_CANDIDATE_CONFIDENCE = 0.02
TRUNCATION_MARGIN_PX = 3
MIN_BOX_SIZE_PX = 12


class _InMemoryMosaic(Mosaic):
    """An image in memory, with the part of the `Mosaic` interface that `read_tiles` uses."""

    def __init__(self, image: ImageData) -> None:
        self._image = image
        self.height, self.width = image.valid_mask.shape

    def read_window(self, window: Window, shape: tuple[int, int] | None = None) -> ImageData:
        slices = window.toslices()
        return ImageData(self._image.rgb[slices], self._image.valid_mask[slices])


def detect_multiscale(
    mosaic: Mosaic,
    model: DetectionModel,
    confidence: float,
    progress: ProgressCallback | None = None,
    downsample_factor: float = 1,
) -> list[Finding]:
    """Return one box per motif, in full-resolution pixels. The mosaic is read once.

    Args:
        confidence: The minimum confidence of a returned motif.
        progress: Called with the completed and total number of tiles over all levels.
        downsample_factor: Applies to the finest level. If it is 1, a small image is first
            processed at twice its size, because its faces may be only a few pixels wide.
    """
    metadata, min_confidence = model.metadata, min(MIN_CANDIDATE_CONFIDENCE, confidence)
    upright = mosaic.create_working_view()
    level_mosaic, finest_factor = _create_finest_level(upright, downsample_factor)
    tilings = list(_iter_tilings(level_mosaic.height, level_mosaic.width, model))
    tile_count = sum(len(rows.starts) * len(columns.starts) for rows, columns in tilings)
    candidates_by_tile = []
    for level, (rows, columns) in enumerate(tilings):
        next_shape = -(-level_mosaic.height // 2), -(-level_mosaic.width // 2)
        next_image = ImageData(np.empty((*next_shape, 3), np.uint8), np.empty(next_shape, bool))
        predict = partial(_predict_untruncated_boxes, model, min_confidence, rows, columns)
        tiles = read_tiles(level_mosaic, metadata.tile_shape, rows.starts, columns.starts)
        for tile, boxes in map_parallel(predict, tiles):
            boxes[:, :4] *= finest_factor * 2**level
            candidates_by_tile.append(np.c_[boxes, np.full(len(boxes), level)])
            halved = downsample_image(ImageData(tile.rgb, tile.valid_mask), 2)
            window = Window(tile.left // 2, tile.top // 2, *halved.valid_mask.shape[::-1])
            next_image.rgb[window.toslices()] = halved.rgb
            next_image.valid_mask[window.toslices()] = halved.valid_mask
            if progress:
                progress(len(candidates_by_tile), tile_count)
        level_mosaic = _InMemoryMosaic(next_image)
    size_px = upright.width, upright.height
    detections = merge_candidates(np.concatenate(candidates_by_tile), metadata.classes, size_px)
    if set(CONTEXT_CLASSES) <= set(metadata.classes):
        detections = rescore_faces(detections)
    return [
        _transform_to_mosaic(motif, upright)
        for motif in detections
        if motif.confidence >= confidence
    ]


def _transform_to_mosaic(motif: Finding, view: Mosaic) -> Finding:
    outline, box = view.transform_to_mosaic(np.array([motif.outline_px, motif.box_px], object))
    return replace(motif, outline_px=outline, box_px=box)


def _create_finest_level(mosaic: Mosaic, downsample_factor: float) -> tuple[Mosaic, float]:
    """Return the finest pyramid level, and the size of its pixels in pixels of `mosaic`."""
    pixel_count = mosaic.width * mosaic.height
    if downsample_factor == 1 and pixel_count <= MAX_PIXELS_FOR_UPSAMPLING:
        image = mosaic.read_full_extent()
        rgb = cv2.resize(image.rgb, None, fx=2, fy=2)
        return _InMemoryMosaic(ImageData(rgb, image.valid_mask.repeat(2, 0).repeat(2, 1))), 0.5
    downsample_factor = max(downsample_factor, math.ceil(math.sqrt(pixel_count / MAX_PIXEL_COUNT)))
    return mosaic.downsample(downsample_factor), downsample_factor


def _iter_tilings(
    height: int, width: int, model: DetectionModel
) -> Iterator[tuple[TileAxis, TileAxis]]:
    """Yield each level's row and column tiling, halving until the image fits in half a tile."""
    tile_height, tile_width = model.metadata.tile_shape
    overlap_px = model.metadata.overlap_px // 2 * 2
    while True:
        yield TileAxis(height, tile_height, overlap_px), TileAxis(width, tile_width, overlap_px)
        if 2 * height <= tile_height and 2 * width <= tile_width:
            return
        height, width = -(-height // 2), -(-width // 2)


def _predict_untruncated_boxes(
    model: DetectionModel, min_confidence: float, rows: TileAxis, columns: TileAxis, tile: Tile
) -> tuple[Tile, np.ndarray]:
    """Return `tile` and its boxes in the level's pixels, except those at an interior tile edge.

    A motif that is truncated here is complete in the adjacent tile or at a coarser level.
    """
    if tile.valid_mask.any():
        boxes = model.predict_tile(tile.rgb, min_confidence).boxes
    else:
        boxes = model.create_empty_prediction().boxes
    size_px = tile.valid_mask.shape[::-1]
    low, high = boxes[:, :2].clip(0, size_px), boxes[:, 2:4].clip(0, size_px)
    has_next_tile = tile.left < columns.starts[-1], tile.top < rows.starts[-1]
    is_truncated = (low < TRUNCATION_MARGIN_PX) & (tile.left > 0, tile.top > 0)
    is_truncated |= (high > np.subtract(size_px, TRUNCATION_MARGIN_PX)) & has_next_tile
    keep_mask = ~is_truncated.any(1) & ((high - low).prod(1) >= MIN_BOX_SIZE_PX**2)
    centre_x, centre_y = ((low + high)[keep_mask] / 2).astype(int).T
    keep_mask[keep_mask] = tile.valid_mask[centre_y, centre_x]
    corners = np.c_[low, high] + (tile.left, tile.top) * 2
    return tile, np.c_[corners, boxes[:, 4:]][keep_mask]
