"""Random access to a mosaic with its pixel labels, at full and at half resolution."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window, subdivide

from mural_core.raster.mosaic import Mosaic
from mural_core.workflows.restoration.masks import (
    CHUNK_SIZE_PX,
    EXCLUDED,
    HOLE,
    INTACT,
    get_relative_window,
    pad_window,
)


@dataclass(frozen=True)
class MaskedPatch:
    """A window's (H, W, 3) uint8 RGB and two (H, W) masks.

    Excluded and invalid pixels are in neither mask.
    """

    rgb: np.ndarray
    intact_mask: np.ndarray
    hole_mask: np.ndarray

    def compute_depth_px(self) -> np.ndarray:
        """Return each pixel's distance to the nearest intact pixel of the patch."""
        return cv2.distanceTransform((~self.intact_mask).view(np.uint8), cv2.DIST_L2, 5)

    def crop(self, window: Window) -> "MaskedPatch":
        slices = window.toslices()
        return MaskedPatch(self.rgb[slices], self.intact_mask[slices], self.hole_mask[slices])

    def to_labels(self) -> np.ndarray:
        """Return the two masks as one (H, W) uint8 array of pixel labels."""
        labels = np.select([self.hole_mask, self.intact_mask], [HOLE, INTACT], EXCLUDED)
        return labels.astype(np.uint8)


@dataclass(frozen=True)
class MaskedRaster:
    """A tiled mosaic, and a raster that labels its pixels `INTACT`, `EXCLUDED` or `HOLE`."""

    mosaic: Mosaic
    labels: DatasetReader

    def read_patch(self, window: Window) -> MaskedPatch:
        pixels, labels = self.mosaic.read_window(window), self.labels.read(1, window=window)
        return MaskedPatch(
            pixels.rgb, pixels.valid_mask & (labels == INTACT), pixels.valid_mask & (labels == HOLE)
        )

    def has_deep_holes(self, max_depth_px: int) -> bool:
        """Return whether any hole pixel is more than `max_depth_px` from an intact pixel."""
        chunks = filter(self._has_holes, self._list_chunks())
        patches = (self._read_with_deep_mask(window, max_depth_px) for window in chunks)
        return any((patch.hole_mask & deep_mask).any() for patch, deep_mask in patches)

    def iter_downsampled_chunks(
        self, max_depth_px: int
    ) -> Iterator[tuple[Window, MaskedPatch, MaskedPatch]]:
        """Yield (half-resolution window, full-resolution patch, half-resolution patch) by chunk.

        The half-resolution colours average intact pixels only, and its holes are the hole pixels
        deeper than `max_depth_px`.
        """
        for window in self._list_chunks():
            patch, deep_mask = self._read_with_deep_mask(window, max_depth_px)
            intact_fraction = _downsample_by_two(patch.intact_mask)
            rgb = _downsample_by_two(patch.rgb * patch.intact_mask[..., None])
            rgb = rgb / np.maximum(intact_fraction, 0.25)[..., None]
            hole_mask = _downsample_by_two(patch.hole_mask & deep_mask) > 0
            half_window = Window(window.col_off // 2, window.row_off // 2, *hole_mask.shape[::-1])
            half_patch = MaskedPatch(np.rint(rgb).astype(np.uint8), intact_fraction > 0, hole_mask)
            yield half_window, patch, half_patch

    def _has_holes(self, window: Window) -> bool:
        return bool((self.labels.read(1, window=window) == HOLE).any())

    def _list_chunks(self) -> list[Window]:
        return subdivide(
            Window(0, 0, self.mosaic.width, self.mosaic.height), CHUNK_SIZE_PX, CHUNK_SIZE_PX
        )

    def _read_with_deep_mask(
        self, window: Window, max_depth_px: int
    ) -> tuple[MaskedPatch, np.ndarray]:
        """Return the patch of `window`, and the mask of its pixels deeper than `max_depth_px`."""
        padded = pad_window(window, max_depth_px + 1).crop(self.mosaic.height, self.mosaic.width)
        patch, inner = self.read_patch(padded), get_relative_window(window, padded)
        return patch.crop(inner), patch.compute_depth_px()[inner.toslices()] > max_depth_px


def _downsample_by_two(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    even_sized = cv2.copyMakeBorder(
        image.astype(np.float32), 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE
    )
    return cv2.resize(even_sized, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
