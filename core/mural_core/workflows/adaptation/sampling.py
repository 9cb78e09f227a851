"""Sampling of a model's features and logits at annotated pixels and over the whole wall."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from rasterio.windows import Window

from mural_core.base.progress import ProgressCallback
from mural_core.base.thread_pool import map_parallel
from mural_core.catalog.connection import read_transaction
from mural_core.catalog.surveys import open_surveyed_mosaic, read_footprint_px
from mural_core.inference.blocks import trim_tile_padding
from mural_core.inference.metadata import ModelMetadata
from mural_core.inference.onnx_graph import CELL_PX
from mural_core.raster.resolution import compute_downsample_factor
from mural_core.raster.surround import encode_exterior
from mural_core.raster.tiling import Tile, read_tiles
from mural_core.workflows.adaptation.annotations import Annotation
from mural_core.workflows.adaptation.model_adapter import ModelAdapter
from mural_core.workflows.adaptation.sampling_plan import PointGroup, SamplingPlan, plan_sampling

DRAWING_TOLERANCE_PX = 2  # how far a drawn mark may miss a hairline crack


@dataclass(frozen=True)
class PixelSamples:
    """The model's inputs to the correction at N pixels.

    Attributes:
        annotation_indices: (N,) the annotation of each pixel, or `UNLABELLED`.
        features: (N, F) the frozen features.
        logits: (N, classes). For positive samples, the maximum within `DRAWING_TOLERANCE_PX`.
        areas_px: (N,) the area that each sample represents: of its annotation, or of the wall.
    """

    annotation_indices: np.ndarray
    features: np.ndarray
    logits: np.ndarray
    areas_px: np.ndarray


def collect_samples(
    annotations: list[Annotation], adapter: ModelAdapter, progress: ProgressCallback | None
) -> PixelSamples:
    """Run the model on the tiles of `plan_sampling`. Annotations in other tiles get no samples."""
    metadata = adapter.model.metadata
    plan = plan_sampling(annotations, metadata)
    # The final element is for the index `UNLABELLED`.
    is_positive = np.array([*(annotation.is_positive for annotation in annotations), False])

    def sample_tile(task: tuple[Tile, list[PointGroup]]) -> tuple[np.ndarray, ...]:
        tile, groups = task
        counts = [len(group.xy) for group in groups]
        indices = np.repeat([group.annotation_index for group in groups], counts)
        areas_px = np.repeat([group.area_per_point_px for group in groups], counts)
        xy = np.concatenate([group.xy for group in groups]) + tile.margin_px
        features, window_logits = _sample_model(adapter, trim_tile_padding(tile, metadata), xy)
        centre_logits = window_logits[..., window_logits.shape[2] // 2]
        logits = np.where(is_positive[indices, None], window_logits.max(2), centre_logits)
        return indices, features, logits, areas_px

    results = []
    for result in map_parallel(sample_tile, _read_planned_tiles(plan, metadata)):
        results.append(result)
        if progress:
            progress(len(results), len(plan.groups_by_tile))
    return PixelSamples(*map(np.concatenate, zip(*results, strict=True)))


def _read_planned_tiles(
    plan: SamplingPlan, metadata: ModelMetadata
) -> Iterator[tuple[Tile, list[PointGroup]]]:
    for survey_index, keys in groupby(plan.groups_by_tile, lambda key: key.survey_index):
        catalog, survey = plan.surveys[survey_index]
        with read_transaction(catalog) as db:
            footprint_px = read_footprint_px(db, survey)
        with open_surveyed_mosaic(catalog, survey) as mosaic:
            mosaic.set_surround_runs(encode_exterior(footprint_px, Window(0, 0, *survey.size_px)))
            view = mosaic.create_working_view(compute_downsample_factor(survey.georeference))
            for key in keys:
                tops, lefts = (range(i, i + 1, metadata.stride_px) for i in (key.top, key.left))
                (tile,) = read_tiles(view, metadata.core_shape, tops, lefts, metadata.margin_px)
                yield tile, plan.groups_by_tile[key]


def _sample_model(
    adapter: ModelAdapter, rgb: np.ndarray, xy: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, F) features at `xy`, and the (N, classes, pixels) logits around each point."""
    logits, feature_maps = adapter.extract_features(rgb)
    window = slice(-DRAWING_TOLERANCE_PX, DRAWING_TOLERANCE_PX + 1)
    offsets = np.mgrid[window, window].reshape(2, 1, -1)
    max_xy = np.reshape(rgb.shape[1::-1], (2, 1, 1)) - 1
    x, y = np.clip(xy.astype(int).T[..., None] + offsets, 0, max_xy)
    features = [
        _interpolate_bilinear(feature_map, xy * feature_map.shape[1] / len(rgb))
        for feature_map in feature_maps
    ]
    window_logits = logits[:, y % CELL_PX, x % CELL_PX, y // CELL_PX, x // CELL_PX]
    return np.hstack(features), window_logits.transpose(1, 0, 2)


def _interpolate_bilinear(feature_map: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Return the (N, C) values of a (C, H, W) map at (N, 2) points, as bilinear upsampling does."""
    xy = np.clip(xy - 0.5, 0, np.subtract(feature_map.shape[:0:-1], 1.001))
    (x, y), (dx, dy) = xy.astype(int).T, (xy % 1).astype(np.float32).T
    upper, lower = (
        feature_map[:, row, x] * (1 - dx) + feature_map[:, row, x + 1] * dx for row in (y, y + 1)
    )
    return (upper * (1 - dy) + lower * dy).T
