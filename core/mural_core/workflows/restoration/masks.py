"""Hole sources, which label each pixel `INTACT`, `EXCLUDED` or `HOLE` from outlines or a mask."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio import features
from rasterio.enums import ColorInterp
from rasterio.windows import Window, subdivide

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.raster.mosaic import Mosaic, open_mosaic
from mural_core.raster.orientation import UPRIGHT, Orientation

# Excluded pixels are neither inpainted nor used as a source of colour or texture.
INTACT, EXCLUDED, HOLE = 0, 1, 2
DEFAULT_DILATION_PX = 3  # covers the highlight or shadow along a broken edge
BLOCK_SIZE_PX = 256  # TIFF block size of every raster that restoration writes
CHUNK_SIZE_PX = 4 * BLOCK_SIZE_PX


class HoleSource(Protocol):
    def iter_labels(self, extent: Window) -> Iterator[tuple[Window, np.ndarray]]:
        """Yield windows that cover `extent`, each with its (H, W) uint8 pixel labels."""


def dilate_mask(mask: np.ndarray, radius_px: int) -> np.ndarray:
    """Return the boolean `mask` dilated by a disc of `radius_px`."""
    rows, columns = np.ogrid[-radius_px : radius_px + 1, -radius_px : radius_px + 1]
    disc = rows**2 + columns**2 <= radius_px * (radius_px + 1)
    return cv2.dilate(mask.view(np.uint8), disc.view(np.uint8)).view(bool)


def pad_window(window: Window, padding_px: int) -> Window:
    left, top, width, height = window.flatten()
    return Window(
        left - padding_px, top - padding_px, width + 2 * padding_px, height + 2 * padding_px
    )


def get_relative_window(inner: Window, outer: Window) -> Window:
    """Return `inner` with offsets measured from the top left corner of `outer`."""
    left, top = inner.col_off - outer.col_off, inner.row_off - outer.row_off
    return Window(left, top, inner.width, inner.height)


class OutlineHoleSource:
    """Labels from outlines in pixel coordinates, each dilated by `dilation_px`.

    The outlines are kept in an R-tree on disk, since those of one wall can take gigabytes of
    memory. The caller must call `close`.

    Args:
        surveyed_area_px: If given, all pixels outside it are `EXCLUDED`.
    """

    def __init__(self, dilation_px: int, surveyed_area_px: shapely.Geometry | None = None) -> None:
        self._dilation_px, self._surveyed_area_px = dilation_px, surveyed_area_px
        shapely.prepare(surveyed_area_px)
        self._db = sqlite3.connect("")  # a temporary file, deleted when the connection closes
        self._db.execute(
            "CREATE VIRTUAL TABLE polygons USING rtree(id, x0, x1, y0, y1, +label, +wkb)"
        )

    def close(self) -> None:
        self._db.close()

    def add_outlines(self, outlines_px: np.ndarray, label: int) -> None:
        """Add outlines with the `label` `HOLE` or `EXCLUDED`. `HOLE` takes precedence."""
        polygons = shapely.get_parts(outlines_px)
        rows = zip(*shapely.bounds(polygons).T.tolist(), repeat(label), shapely.to_wkb(polygons))
        self._db.executemany("INSERT INTO polygons VALUES (NULL, ?1, ?3, ?2, ?4, ?5, ?6)", rows)

    def _rasterize_label(self, label: int, window: Window) -> np.ndarray:
        padded_window = pad_window(window, self._dilation_px)
        left, top, width, height = padded_window.flatten()
        bounds = (left - 2, top - 2, left + width + 2, top + height + 2)
        rows = self._db.execute(
            "SELECT wkb FROM polygons WHERE x1 > ? AND y1 > ? AND x0 < ? AND y0 < ? AND label = ?",
            (*bounds, label),
        )
        polygons = shapely.clip_by_rect(shapely.from_wkb([wkb for (wkb,) in rows]), *bounds)
        if not len(polygons := polygons[~shapely.is_empty(polygons)]):
            return np.zeros((window.height, window.width), bool)
        options = {"transform": Affine.translation(left, top), "dtype": "uint8"}
        mask = features.rasterize(polygons, (height, width), **options)
        # A manually drawn outline under half a pixel wide may contain no pixel centre.
        is_thin = 2 * shapely.area(polygons) < 0.49 * shapely.length(polygons)
        if is_thin.any():
            mask |= features.rasterize(
                polygons[is_thin], (height, width), all_touched=True, **options
            )
        dilated = dilate_mask(mask.view(bool), self._dilation_px)
        return dilated[get_relative_window(window, padded_window).toslices()]

    def iter_labels(self, extent: Window) -> Iterator[tuple[Window, np.ndarray]]:
        for window in subdivide(extent, CHUNK_SIZE_PX, CHUNK_SIZE_PX):
            holes, excluded = (self._rasterize_label(label, window) for label in (HOLE, EXCLUDED))
            labels = np.maximum(holes * np.uint8(HOLE), excluded * np.uint8(EXCLUDED))
            self._exclude_unsurveyed_pixels(labels, window)
            yield window, labels

    def _exclude_unsurveyed_pixels(self, labels: np.ndarray, window: Window) -> None:
        left, top, width, height = window.flatten()
        bounds, area_px = (left, top, left + width, top + height), self._surveyed_area_px
        if area_px is None or area_px.covers(shapely.box(*bounds)):
            return
        parts = shapely.get_parts(shapely.clip_by_rect(area_px, *bounds))
        if len(parts := parts[shapely.area(parts) > 0]):
            offset = Affine.translation(left, top)
            labels[features.geometry_mask(parts, labels.shape, offset)] = EXCLUDED
        else:
            labels[:] = EXCLUDED


@dataclass(frozen=True)
class MaskHoleSource:
    """Labels from a raster file in which every non-zero pixel is a hole.

    Attributes:
        size_px: The stored (width, height) of the image, which the mask must have too.
        orientation: The image's. The mask applies as an image viewer displays the two, unless its
            size fits only the stored image.
    """

    path: Path
    size_px: tuple[int, int]
    dilation_px: int = 0
    orientation: Orientation = UPRIGHT

    def iter_labels(self, extent: Window) -> Iterator[tuple[Window, np.ndarray]]:
        """Yield the labels of the whole image, which must be `extent`."""
        with open_mosaic(self.path) as mask:
            orientations = self._resolve_orientations(mask)
            for window, labels in self._iter_strips(mask):
                size_px = mask.width, mask.height
                for orientation in orientations:
                    window = orientation.orient_window(window, size_px)
                    labels, size_px = (
                        orientation.orient_array(labels),
                        orientation.orient_size(size_px),
                    )
                yield window, labels

    def _iter_strips(self, mask: Mosaic) -> Iterator[tuple[Window, np.ndarray]]:
        # Each row is read once and in order, since JPEG and PNG decoders cannot seek back.
        buffer, buffer_top = np.empty((0, mask.width), bool), 0
        for strip in subdivide(Window(0, 0, mask.width, mask.height), BLOCK_SIZE_PX, mask.width):
            padded = pad_window(strip, self.dilation_px).crop(mask.height, mask.width)
            first_unread_row = max(buffer_top + len(buffer), padded.row_off)
            parts = [buffer[padded.row_off - buffer_top :]]
            if row_count := padded.row_off + padded.height - first_unread_row:
                unread = Window(0, first_unread_row, mask.width, row_count)
                parts.append(_read_hole_mask(mask, unread))
            buffer, buffer_top = np.vstack(parts), padded.row_off
            slices = get_relative_window(strip, Window(0, buffer_top, 0, 0)).toslices()
            yield strip, dilate_mask(buffer, self.dilation_px)[slices] * np.uint8(HOLE)

    def _resolve_orientations(self, mask: Mosaic) -> list[Orientation]:
        """Return the steps from the stored pixels of `mask` to those of the image."""
        mask_size_px = mask.orientation.orient_size((mask.width, mask.height))
        image_size_px = self.orientation.orient_size(self.size_px)
        if mask_size_px == image_size_px:
            return [mask.orientation, self.orientation.invert()]
        if (mask.width, mask.height) == self.size_px:
            return []
        raise MuralError(
            "mask_size_mismatch",
            localize(
                "Mask {path} is {mask_width} x {mask_height} pixels, but the image is "
                "{width} x {height}. Save the mask at the size of the image.",
                path=self.path,
                mask_width=mask_size_px[0],
                mask_height=mask_size_px[1],
                width=image_size_px[0],
                height=image_size_px[1],
            ),
        )


def _read_hole_mask(mask: Mosaic, window: Window) -> np.ndarray:
    pixels, dataset = mask.read_window(window), mask.dataset
    if dataset.driver == "JPEG":  # compression leaves small non-zero values around every edge
        return pixels.rgb.max(2) > 127
    if dataset.colorinterp[0] == ColorInterp.palette:
        return pixels.rgb.any(2) & pixels.valid_mask
    bands = dataset.read(mask.reader.encoding.band_indices, window=window)
    return bands.any(0) & pixels.valid_mask
