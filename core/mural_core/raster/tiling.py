"""Overlapping tiles over a mosaic, and seamless blending of their scores."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.windows import Window

from mural_core.raster.image import FILL_VALUE, ImageData
from mural_core.raster.mosaic import Mosaic


@dataclass(frozen=True)
class TileAxis:
    """The tile positions along one axis of a mosaic."""

    length_px: int
    tile_px: int
    overlap_px: int

    @property
    def starts(self) -> range:
        return range(0, max(self.length_px - self.overlap_px, 1), self.tile_px - self.overlap_px)

    def get_final_length_px(self, start: int) -> int:
        """Return the length of the part of the tile at `start` that no later tile overlaps."""
        return self.length_px - start if start == self.starts[-1] else self.starts.step


@dataclass(frozen=True)
class Tile:
    """One network input.

    Attributes:
        left: The mosaic column of the tile's core; likewise `top`.
        rgb: The core and its margin, padded to the full tile size.
        valid_mask: Covers only the part of the core that lies within the mosaic.
        margin_px: The width of the context around the core.
    """

    left: int
    top: int
    rgb: np.ndarray
    valid_mask: np.ndarray
    margin_px: int = 0


def read_tiles(
    mosaic: Mosaic, core_shape: tuple[int, int], tops: range, lefts: range, margin_px: int = 0
) -> Iterator[Tile]:
    """Yield the tiles at `tops` x `lefts` in row-major order.

    Each pixel row is read once and in order, because JPEG and PNG decoders cannot seek backwards.
    """
    core_height, core_width = core_shape
    strip_left = max(lefts[0] - margin_px, 0)
    strip_width = min(lefts[-1] + core_width + margin_px, mosaic.width) - strip_left
    empty = ImageData(np.empty((0, strip_width, 3), np.uint8), np.empty((0, strip_width), bool))
    cached_rows = empty  # the rows shared with the previous row of tiles
    for top in tops:
        margin_top = min(top, margin_px)
        first_row = top - margin_top + len(cached_rows.valid_mask)
        row_count = min(top + core_height + margin_px, mosaic.height) - first_row
        new_rows = empty  # also frees the previous strip before the next is read
        if row_count:
            new_rows = mosaic.read_window(Window(strip_left, first_row, strip_width, row_count))
        for left in lefts:
            margin_left, offset = min(left, margin_px), left - strip_left
            columns = np.s_[:, offset - margin_left : offset + core_width + margin_px]
            rgb = np.concatenate([cached_rows.rgb[columns], new_rows.rgb[columns]])
            mask = np.concatenate([cached_rows.valid_mask[columns], new_rows.valid_mask[columns]])
            bottom, right = np.add(core_shape, (margin_top, margin_left)) - mask.shape
            padding = [margin_px + size for size in (-margin_top, bottom, -margin_left, right)]
            if any(padding):
                rgb = cv2.copyMakeBorder(rgb, *padding, 0, value=(FILL_VALUE,) * 3)
            core_mask = mask[margin_top:, margin_left:][:core_height, :core_width]
            yield Tile(left, top, rgb, core_mask, margin_px)
        overlap = np.s_[top + tops.step - margin_px - first_row :]
        cached_rows = ImageData(new_rows.rgb[overlap].copy(), new_rows.valid_mask[overlap].copy())


class TileBlender:
    """Cross-fades each tile's scores with those of its left and upper neighbours, if any."""

    def __init__(self, rows: TileAxis, columns: TileAxis) -> None:
        self._rows, self._columns = rows, columns
        self._right_overlap_by_top: dict[int, np.ndarray] = {}
        self._bottom_overlap_by_left: dict[int, np.ndarray] = {}

    def blend_tile(self, tile: Tile, scores: np.ndarray) -> np.ndarray:
        """Blend (classes, H, W) uint8 `scores` in place, and return the part that is final.

        Tiles must arrive in row-major order.
        """
        overlap_x, overlap_y = self._columns.overlap_px, self._rows.overlap_px
        if (previous := self._right_overlap_by_top.get(tile.top)) is not None:
            _cross_fade(previous, scores[..., :overlap_x], _compute_ramp(overlap_x))
        self._right_overlap_by_top = {tile.top: scores[..., -overlap_x:]}
        scores = scores[..., : self._columns.get_final_length_px(tile.left)]
        if (previous := self._bottom_overlap_by_left.get(tile.left)) is not None:
            _cross_fade(previous, scores[:, :overlap_y], _compute_ramp(overlap_y)[:, None])
        self._bottom_overlap_by_left[tile.left] = scores[:, -overlap_y:].copy()
        return scores[:, : self._rows.get_final_length_px(tile.top)]


def _compute_ramp(overlap_px: int) -> np.ndarray:
    """Return the later tile's weights: zero in the outer quarter, where it has least context."""
    return np.clip((np.arange(overlap_px, dtype=np.float32) + 0.5) / overlap_px * 2 - 0.5, 0, 1)


def _cross_fade(earlier: np.ndarray, later: np.ndarray, weights: np.ndarray) -> None:
    later[...] = np.rint(earlier + weights * (later.astype(np.float32) - earlier))
