"""Tiled, coarse-to-fine inpainting of a masked raster.

A raster with holes deeper than the model's `max_depth_px` is downsampled by two and inpainted
recursively. That result supplies the interior of each deep hole, and the network inpaints the
band between the interior and the intact pixels.
"""

import math
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.thread_pool import map_parallel
from mural_core.raster.mosaic import open_mosaic
from mural_core.raster.tiling import Tile, TileAxis, TileBlender
from mural_core.workflows.restoration.masked_raster import MaskedPatch, MaskedRaster
from mural_core.workflows.restoration.model import InpaintingModel
from mural_core.workflows.restoration.texture_synthesis import (
    EMPTY_SAMPLES,
    TextureSamples,
    extract_samples,
    synthesize_texture,
)
from mural_core.workflows.restoration.tiff_files import TEMPORARY_COMPRESSION, create_tiff

UINT16_PER_UINT8 = 257  # results are blended as uint16, which maps 255 to 65535
MAX_FALLBACK_SAMPLE_COUNT = 600
# Texture at a coarse level is structure at full resolution, and would mottle a large hole.
COARSE_TEXTURE_STRENGTH = 0.3

# (H, W, 3) uint8 RGB from the coarser level, and the (H, W) mask of where it applies.
CoarsePatch = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class InpaintedWindow:
    """A blended result. (3, H, W) uint16 `rgb` is valid in and around the (H, W) `hole_mask`."""

    window: Window
    rgb: np.ndarray
    hole_mask: np.ndarray


@dataclass(frozen=True)
class _CoarseLevel:
    """The half-resolution result, and texture samples for tiles that have no intact pixels.

    Attributes:
        dataset: Three bands of RGB and one of the hole mask. None if no hole is deep.
    """

    dataset: DatasetReader | None = None
    fallback_samples: TextureSamples = field(default=EMPTY_SAMPLES)

    def read_upsampled(self, window: Window) -> CoarsePatch | None:
        if self.dataset is None:
            return None
        left, top, width, height = window.flatten()
        half_window = Window(left // 2, top // 2, math.ceil(width / 2), math.ceil(height / 2))
        bands = self.dataset.read(window=half_window)
        if not bands[3].any():
            return None
        rgb = cv2.resize(cv2.merge(bands[:3]), None, None, 2, 2, cv2.INTER_CUBIC)
        mask = cv2.resize(bands[3], None, None, 2, 2, cv2.INTER_NEAREST) > 0
        return rgb[:height, :width], mask[:height, :width]


def _write_downsampled(
    raster: MaskedRaster,
    max_depth_px: int,
    size_px: tuple[int, int],
    image_path: Path,
    labels_path: Path,
) -> TextureSamples:
    """Write `raster` at half resolution, and return texture samples from near its deep holes."""
    rng, samples = np.random.default_rng(0), EMPTY_SAMPLES
    sampled_chunk_count, has_intact_pixels = 0, False
    with (
        create_tiff(image_path, *size_px, count=3, **TEMPORARY_COMPRESSION) as image_file,
        create_tiff(labels_path, *size_px, **TEMPORARY_COMPRESSION) as labels_file,
    ):
        for half_window, patch, half_patch in raster.iter_downsampled_chunks(max_depth_px):
            image_file.write(half_patch.rgb.transpose(2, 0, 1), window=half_window)
            labels_file.write(half_patch.to_labels(), 1, window=half_window)
            if not half_patch.intact_mask.any():
                continue
            has_intact_pixels = True
            if half_patch.hole_mask.any() or not len(samples):
                # Each chunk that borders a deep hole supplies an equal fraction of the samples.
                sampled_chunk_count += 1
                new_samples = extract_samples(
                    rng,
                    patch.rgb.astype(np.float32),
                    patch.intact_mask,
                    (2 * half_window.row_off, 2 * half_window.col_off),
                    math.ceil(MAX_FALLBACK_SAMPLE_COUNT / sampled_chunk_count),
                )
                retained_count = MAX_FALLBACK_SAMPLE_COUNT - len(new_samples)
                samples = samples.select_random(rng, retained_count) + new_samples
    if not has_intact_pixels:
        raise MuralError(
            "no_intact_pixels",
            localize(
                "The holes cover the whole image, so there are no intact pixels to inpaint from. "
                "Mark a smaller area as damage."
            ),
        )
    return samples


def _inpaint_coarse_level(
    raster: MaskedRaster, model: InpaintingModel, work_directory: Path, open_files: ExitStack
) -> _CoarseLevel:
    if not raster.has_deep_holes(model.max_depth_px):
        return _CoarseLevel()
    size_px = math.ceil(raster.mosaic.width / 2), math.ceil(raster.mosaic.height / 2)
    image_path, labels_path, result_path = (
        work_directory / f"{name}-{max(size_px)}.tif" for name in ("rgb", "labels", "inpainted")
    )
    samples = _write_downsampled(raster, model.max_depth_px, size_px, image_path, labels_path)
    with (
        open_mosaic(image_path) as image,
        open_mosaic(labels_path) as labels,
        create_tiff(
            result_path, *size_px, count=4, sparse_ok=True, **TEMPORARY_COMPRESSION
        ) as file,
    ):
        half_raster = MaskedRaster(image, labels.dataset)
        for result in inpaint_raster(half_raster, model, work_directory, COARSE_TEXTURE_STRENGTH):
            rgb = (result.rgb / np.float32(UINT16_PER_UINT8)).round().astype(np.uint8)
            file.write(np.concatenate([rgb, result.hole_mask[None]]), window=result.window)
    return _CoarseLevel(open_files.enter_context(open_mosaic(result_path)).dataset, samples)


def _inpaint_tile(
    model: InpaintingModel,
    fallback_samples: TextureSamples,
    texture_strength: float,
    inputs: tuple[Window, MaskedPatch, CoarsePatch | None],
) -> tuple[Tile, np.ndarray]:
    window, patch, coarse_patch = inputs
    rgb, source_mask = patch.rgb, patch.intact_mask
    if coarse_patch:
        coarse_rgb, coarse_mask = coarse_patch
        rgb = np.where(coarse_mask[..., None], coarse_rgb, rgb)
        source_mask = source_mask | coarse_mask
    remaining_mask = patch.hole_mask & ~source_mask
    if remaining_mask.any():
        inpainted = model.inpaint(rgb, source_mask, remaining_mask)
    else:
        inpainted = rgb.astype(np.float32)
    if patch.hole_mask.any():
        origin = window.row_off, window.col_off
        synthesize_texture(inpainted, patch, origin, fallback_samples, texture_strength)
    planes = np.zeros((3, model.tile_px, model.tile_px), np.uint16)
    scaled = inpainted * UINT16_PER_UINT8 + 0.5
    planes[:, : window.height, : window.width] = scaled.transpose(2, 0, 1)
    return Tile(window.col_off, window.row_off, patch.rgb, patch.hole_mask), planes


def _build_tile_axes(width: int, height: int, model: InpaintingModel) -> tuple[TileAxis, TileAxis]:
    """Return the vertical and the horizontal axis of the tile grid."""
    return (
        TileAxis(height, model.tile_px, model.overlap_px),
        TileAxis(width, model.tile_px, model.overlap_px),
    )


def count_tiles(width: int, height: int, model: InpaintingModel) -> int:
    return math.prod(len(axis.starts) for axis in _build_tile_axes(width, height, model))


def inpaint_raster(
    raster: MaskedRaster, model: InpaintingModel, work_directory: Path, texture_strength: float = 1
) -> Generator[InpaintedWindow, None, None]:
    """Yield one result for each tile, in row-major order. Their windows partition `raster`.

    Args:
        work_directory: Receives the temporary files of the coarser levels.
        texture_strength: The amplitude of the synthesized texture, from 0 to 1.

    Raises:
        MuralError: `raster` has no intact pixels.
    """
    width, height = raster.mosaic.width, raster.mosaic.height
    rows, columns = _build_tile_axes(width, height, model)
    windows = (
        Window(left, top, model.tile_px, model.tile_px).crop(height, width)
        for top, left in product(rows.starts, columns.starts)
    )
    with ExitStack() as open_files:
        coarse_level = _inpaint_coarse_level(raster, model, work_directory, open_files)
        blender = TileBlender(rows, columns)
        inputs = (
            (window, raster.read_patch(window), coarse_level.read_upsampled(window))
            for window in windows
        )
        inpaint = partial(_inpaint_tile, model, coarse_level.fallback_samples, texture_strength)
        for tile, planes in map_parallel(inpaint, inputs):
            rgb = blender.blend_tile(tile, planes)
            row_count, column_count = rgb.shape[1:]
            window = Window(tile.left, tile.top, column_count, row_count)
            yield InpaintedWindow(window, rgb, tile.valid_mask[:row_count, :column_count])
