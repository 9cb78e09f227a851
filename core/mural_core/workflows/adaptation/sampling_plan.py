"""Selection of the tiles and points at which a model is sampled, on the tile grid of detection.

The number of tiles is bounded, so that adaptation takes the same time on a wall of any size.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from heapq import nlargest
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from mural_core.catalog.connection import read_transaction
from mural_core.catalog.surveys import Survey, open_surveyed_mosaic, read_surveyed_area_px
from mural_core.inference.metadata import ModelMetadata
from mural_core.raster.resolution import compute_downsample_factor
from mural_core.raster.tiling import TileAxis
from mural_core.workflows.adaptation.annotations import Annotation

MAX_ANNOTATED_TILE_COUNT, MAX_RANDOM_TILE_COUNT = 32, 16
ANNOTATED_SAMPLE_COUNT, MAX_SAMPLES_PER_ANNOTATION = 12_000, 200
UNLABELLED_SAMPLE_COUNT, MIN_UNLABELLED_SAMPLES_PER_TILE = 20_000, 200
MARK_PRIORITY = 100  # relative to a reviewed finding
UNLABELLED = -1


class TileKey(NamedTuple):
    survey_index: int
    top: int
    left: int


class PointGroup(NamedTuple):
    """The points of one annotation, or the `UNLABELLED` points, in one tile.

    Attributes:
        xy: (N, 2) coordinates relative to the tile's core.
        area_per_point_px: The area of the annotation or of the wall that each point represents.
    """

    annotation_index: int
    xy: np.ndarray
    area_per_point_px: float


@dataclass(frozen=True)
class SamplingPlan:
    """The annotated surveys with their catalogs, and the selected tiles in row-major order."""

    surveys: list[tuple[Path, Survey]]
    groups_by_tile: dict[TileKey, list[PointGroup]]


class _SurveyGrid:
    """A survey at the working resolution, divided into the cell that each tile dominates."""

    def __init__(
        self,
        catalog: Path,
        survey: Survey,
        annotations: list[Annotation],
        metadata: ModelMetadata,
    ) -> None:
        with read_transaction(catalog) as db:
            surveyed_area = read_surveyed_area_px(db, survey)
        geometries = np.array([surveyed_area, *(item.geometry_px for item in annotations)], object)
        with open_surveyed_mosaic(catalog, survey) as mosaic:
            factor = compute_downsample_factor(survey.georeference)
            view = mosaic.apply_orientation().downsample(factor)
            self.surveyed_area, *self.annotation_geometries = view.transform_from_mosaic(geometries)
        shapely.prepare(self.surveyed_area)
        self._stride_px, self._offset_px = metadata.stride_px, metadata.overlap_px // 2
        self._columns, self._rows = (
            TileAxis(length_px, metadata.core_shape[0], metadata.overlap_px)
            for length_px in (view.width, view.height)
        )

    def find_tile_origins(self, xy: np.ndarray) -> np.ndarray:
        """Return the (left, top) of the tile whose cell contains each point."""
        origins = ((xy - self._offset_px) // self._stride_px).astype(int) * self._stride_px
        return np.clip(origins, 0, (self._columns.starts[-1], self._rows.starts[-1]))

    def list_cells(self) -> dict[tuple[int, int], shapely.Polygon]:
        """Return the cells that intersect the surveyed area, by the (top, left) of their tile."""
        rows, columns = self._list_intervals(self._rows), self._list_intervals(self._columns)
        cells = {
            (top, left): shapely.box(x0, y0, x1, y1)
            for (top, y0, y1), (left, x0, x1) in product(rows, columns)
        }
        return {key: cell for key, cell in cells.items() if self.surveyed_area.intersects(cell)}

    def _list_intervals(self, axis: TileAxis) -> list[tuple[int, int, int]]:
        edges = [0, *(start + self._offset_px for start in axis.starts[1:]), axis.length_px]
        return list(zip(axis.starts, edges[:-1], edges[1:], strict=True))


def plan_sampling(annotations: list[Annotation], metadata: ModelMetadata) -> SamplingPlan:
    """Select the tiles with the most annotations, and a stratified sample of all other tiles."""
    rng = np.random.default_rng(0)
    indices_by_survey: dict[tuple[Path, Survey], list[int]] = defaultdict(list)
    for index, annotation in enumerate(annotations):
        indices_by_survey[annotation.catalog, annotation.survey].append(index)
    max_count = min(max(ANNOTATED_SAMPLE_COUNT // len(annotations), 4), MAX_SAMPLES_PER_ANNOTATION)
    class_counts = Counter((item.class_key, item.is_review) for item in annotations)
    grids: list[_SurveyGrid] = []
    groups: dict[TileKey, list[PointGroup]] = defaultdict(list)
    priorities: dict[TileKey, float] = defaultdict(float)
    for survey_index, ((catalog, survey), indices) in enumerate(indices_by_survey.items()):
        grid = _SurveyGrid(catalog, survey, [annotations[i] for i in indices], metadata)
        grids.append(grid)
        for index, geometry in zip(indices, grid.annotation_geometries, strict=True):
            item, xy = annotations[index], _sample_points(rng, geometry, max_count)
            # Each class has the same total priority, so that a rare one is not omitted.
            priority = 1 if item.is_review else MARK_PRIORITY
            priority_per_point = priority / class_counts[item.class_key, item.is_review] / len(xy)
            origins = grid.find_tile_origins(xy)
            for origin in np.unique(origins, axis=0):
                tile_xy = xy[(origins == origin).all(1)] - origin
                key = TileKey(survey_index, int(origin[1]), int(origin[0]))
                groups[key].append(PointGroup(index, tile_xy, geometry.area / len(xy)))
                priorities[key] += priority_per_point * len(tile_xy)
    keys = nlargest(MAX_ANNOTATED_TILE_COUNT, priorities, key=priorities.__getitem__)
    selected = {key: groups[key] for key in keys}
    for key, group in _sample_walls(rng, grids, set(selected)).items():
        selected[key] = [*groups[key], group]
    return SamplingPlan(list(indices_by_survey), dict(sorted(selected.items())))


def _sample_walls(
    rng: np.random.Generator, grids: list[_SurveyGrid], annotated_keys: set[TileKey]
) -> dict[TileKey, PointGroup]:
    """Return unlabelled points whose areas give unbiased totals over the surveyed areas.

    Each annotated tile is a stratum. The other tiles form strata in row-major order, from each of
    which one is drawn with a probability proportional to its area.
    """
    cells = {
        TileKey(survey_index, *origin): cell
        for survey_index, grid in enumerate(grids)
        for origin, cell in grid.list_cells().items()
    }
    other_keys = [key for key in cells if key not in annotated_keys]
    strata = [[key] for key in cells if key in annotated_keys] + [
        [other_keys[index] for index in indices]
        for indices in np.array_split(np.arange(len(other_keys)), MAX_RANDOM_TILE_COUNT)
        if len(indices)
    ]
    density = UNLABELLED_SAMPLE_COUNT / max(sum(cell.area for cell in cells.values()), 1)
    groups = {}
    for stratum in strata:
        areas_px = shapely.area([cells[key] for key in stratum])
        key = stratum[rng.choice(len(stratum), p=areas_px / areas_px.sum())]
        count = max(round(density * areas_px.sum()), MIN_UNLABELLED_SAMPLES_PER_TILE)
        xy = rng.uniform(cells[key].bounds[:2], cells[key].bounds[2:], (count, 2))
        xy = xy[shapely.contains_xy(grids[key.survey_index].surveyed_area, *xy.T)]
        groups[key] = PointGroup(UNLABELLED, xy - (key.left, key.top), areas_px.sum() / count)
    return groups


def _sample_points(
    rng: np.random.Generator, geometry: shapely.Geometry, max_count: int
) -> np.ndarray:
    """Return (N, 2) uniformly distributed points. Sampling along scanlines suits thin geometry."""
    left, top, right, bottom = geometry.bounds
    count = int(np.clip(geometry.area, 1, max_count))
    y = top + (np.arange(count) + rng.random(count)) * (bottom - top) / count
    endpoints = np.stack([np.c_[np.full(count, x), y] for x in (left, right)], 1)
    segments = shapely.get_parts(
        shapely.multilinestrings(shapely.linestrings(endpoints)) & geometry
    )
    if not (lengths := shapely.length(segments)).any():
        return shapely.get_coordinates(geometry.point_on_surface())
    selected = rng.choice(segments, count, p=lengths / lengths.sum())
    points = shapely.line_interpolate_point(selected, rng.random(count), normalized=True)
    return shapely.get_coordinates(points)
