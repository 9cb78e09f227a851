"""Inference on a rectangular block of tiles: the unit of work, locally or on a cluster."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, pairwise

import numpy as np

from mural_core.base.thread_pool import map_parallel
from mural_core.geometry.run_length import encode_runs, merge_runs
from mural_core.inference.box_merging import EMPTY_MOSAIC_BOXES, convert_to_mosaic_boxes
from mural_core.inference.metadata import ModelMetadata
from mural_core.inference.model import DetectionModel
from mural_core.inference.yolo_decoding import Prediction
from mural_core.raster.mosaic import Mosaic
from mural_core.raster.tiling import Tile, TileAxis, TileBlender, read_tiles

# The block width bounds memory use. A striped file is decoded again for each column of blocks, so
# its blocks are wider.
MAX_BLOCK_WIDTH_PX, MAX_STRIPED_BLOCK_WIDTH_PX = 20_000, 50_000
MAX_PREFETCHED_TILES = 32
INPUT_SIZE_MULTIPLE_PX = 32


@dataclass(frozen=True)
class TileBlock:
    """A rectangle of tiles, given by their origins in pixels."""

    tops: range
    lefts: range

    @property
    def tile_count(self) -> int:
        return len(self.tops) * len(self.lefts)


@dataclass(frozen=True)
class Strip:
    """The results of one row of tiles.

    Attributes:
        damage_runs: One run array per model class.
        valid_runs: The runs of the valid pixels.
        boxes: As returned by `convert_to_mosaic_boxes`.
    """

    top: int
    left: int
    damage_runs: list[np.ndarray]
    valid_runs: np.ndarray
    boxes: np.ndarray


@dataclass(frozen=True)
class InferenceJob:
    """A model applied to a mosaic.

    Attributes:
        mosaic: Already downsampled to the working resolution.
        threshold: The score from which a pixel or a box is damage.
    """

    mosaic: Mosaic
    model: DetectionModel
    threshold: float

    @property
    def rows(self) -> TileAxis:
        metadata = self.model.metadata
        return TileAxis(self.mosaic.height, metadata.core_shape[0], metadata.overlap_px)

    @property
    def columns(self) -> TileAxis:
        metadata = self.model.metadata
        return TileAxis(self.mosaic.width, metadata.core_shape[1], metadata.overlap_px)

    @property
    def tile_count(self) -> int:
        return len(self.rows.starts) * len(self.columns.starts)

    def split_into_blocks(self) -> list[TileBlock]:
        """Split the mosaic into full-height blocks of bounded width."""
        dataset, lefts = self.mosaic.dataset, self.columns.starts
        is_striped = dataset.block_shapes[0][1] >= dataset.width
        max_width_px = MAX_STRIPED_BLOCK_WIDTH_PX if is_striped else MAX_BLOCK_WIDTH_PX
        block_count = -(-self.mosaic.width // max_width_px)
        boundaries = [len(lefts) * index // block_count for index in range(block_count + 1)]
        return [
            TileBlock(self.rows.starts, lefts[start:end])
            for start, end in pairwise(boundaries)
            if start < end
        ]

    def predict_tile(self, tile: Tile) -> tuple[Tile, Prediction]:
        """Return `tile`, the scores of its core, and boxes relative to the network input."""
        if not tile.valid_mask.any():
            return tile, self.model.create_empty_prediction()
        metadata, margin_px = self.model.metadata, tile.margin_px
        prediction = self.model.predict_tile(trim_tile_padding(tile, metadata), self.threshold)
        if prediction.scores is None:
            return tile, prediction
        (core_height, core_width), (height, width) = metadata.core_shape, tile.valid_mask.shape
        scores = prediction.scores[:, margin_px : margin_px + height, margin_px : margin_px + width]
        scores = np.pad(scores, ((0, 0), (0, core_height - height), (0, core_width - width)))
        return tile, Prediction(scores, prediction.boxes)


def trim_tile_padding(tile: Tile, metadata: ModelMetadata) -> np.ndarray:
    """Return the network input, without the padding beyond the margin at the mosaic's edge."""
    if not metadata.has_dynamic_input:
        return tile.rgb
    sizes = (size + 2 * tile.margin_px for size in tile.valid_mask.shape)
    rgb = tile.rgb[*(slice(size + -size % INPUT_SIZE_MULTIPLE_PX) for size in sizes)]
    return np.ascontiguousarray(rgb)


BlockRunner = Callable[[InferenceJob, list[TileBlock], Callable[[], None]], Iterator[Strip]]
"""Yields the strips of the blocks in any order, and invokes the callback once per tile."""


def run_blocks_locally(
    job: InferenceJob, blocks: list[TileBlock], on_tile: Callable[[], None]
) -> Iterator[Strip]:
    """The default `BlockRunner`, which uses the threads of this process."""
    return chain.from_iterable(process_block(job, block, on_tile) for block in blocks)


def process_block(
    job: InferenceJob, block: TileBlock, on_tile: Callable[[], None]
) -> Iterator[Strip]:
    """Yield the strips of `block`, which do not depend on how the mosaic was split into blocks.

    To achieve that, the tiles above the block and to its left are also run and blended in.
    """
    metadata = job.model.metadata
    tops, lefts = _prepend_previous_start(block.tops), _prepend_previous_start(block.lefts)
    tiles = read_tiles(job.mosaic, metadata.core_shape, tops, lefts, metadata.margin_px)
    # Prefetching a row of tiles keeps the workers busy while the next row is decoded.
    results = map_parallel(job.predict_tile, tiles, min(len(lefts), MAX_PREFETCHED_TILES))
    blender = TileBlender(job.rows, job.columns)
    for top, row in groupby(results, lambda result: result[0].top):
        strips = []
        for tile, prediction in row:
            scores = (
                () if prediction.scores is None else blender.blend_tile(tile, prediction.scores)
            )
            if top in block.tops and tile.left in block.lefts:
                strips.append(_encode_tile(job, tile, list(scores), prediction.boxes))
                on_tile()
        if strips:
            yield concatenate_strips(strips)


def concatenate_strips(strips: list[Strip]) -> Strip:
    """Join the strips of one row, given from left to right."""
    runs_by_class = zip(*(strip.damage_runs for strip in strips), strict=True)
    return Strip(
        strips[0].top,
        strips[0].left,
        [merge_runs(list(runs)) for runs in runs_by_class],
        merge_runs([strip.valid_runs for strip in strips]),
        np.concatenate([strip.boxes for strip in strips]),
    )


def _prepend_previous_start(starts: range) -> range:
    return range(max(starts.start - starts.step, 0), starts.stop, starts.step)


def _encode_tile(
    job: InferenceJob, tile: Tile, score_maps: list[np.ndarray], boxes: np.ndarray
) -> Strip:
    """Threshold and run-length encode the part of a tile that no later tile overlaps."""
    height = job.rows.get_final_length_px(tile.top)
    width = job.columns.get_final_length_px(tile.left)
    valid_mask = tile.valid_mask[:height, :width]
    min_score = max(int(np.ceil(job.threshold * 255)), 1)
    return Strip(
        tile.top,
        tile.left,
        [
            encode_runs((scores >= min_score) & valid_mask, tile.left, tile.top, scores)
            for scores in score_maps
        ],
        encode_runs(valid_mask, tile.left, tile.top),
        convert_to_mosaic_boxes(tile, boxes) if len(boxes) else EMPTY_MOSAIC_BOXES,
    )
