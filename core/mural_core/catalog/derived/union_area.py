"""The area of the union of outlines.

A model's outlines follow pixel edges, so their overlap is computed exactly from their pixel runs,
which is many times faster than a polygon union. Only the other outlines need a polygon union.
"""

import numpy as np
import shapely

from mural_core.base.thread_pool import map_parallel
from mural_core.geometry.operations import (
    find_intersecting_pairs,
    group_components,
    split_into_chunks,
)
from mural_core.geometry.polygonization import polygonize_union
from mural_core.geometry.run_length import END, ROW, START, compute_sort_keys, merge_runs
from mural_core.geometry.scanlines import extract_edges, rasterize_edges
from mural_core.raster.georeferencing import Georeference

VERTICES_PER_CHUNK = 50_000


def _encode_aligned_outlines(outlines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Run-length encode the outlines that follow pixel edges.

    Returns:
        A mask of the outlines that are off the pixel grid, each outline's run count, and the runs.
    """
    edges, outline_indices = extract_edges(outlines)
    is_edge_off_grid = (edges[0] != edges[2]) | (edges != np.rint(edges)).any(0)
    is_off_grid = np.bincount(outline_indices[is_edge_off_grid], minlength=len(outlines)) > 0
    keep_mask = ~is_off_grid[outline_indices]
    outline_indices, *run_columns = rasterize_edges(
        edges.compress(keep_mask, 1), outline_indices[keep_mask]
    )
    runs = np.stack([*run_columns, np.zeros_like(outline_indices)], 1, dtype=np.int32)
    return is_off_grid, np.bincount(outline_indices, minlength=len(outlines)), runs


class UnionArea:
    """Measures the union of any subset of `outlines`, which are valid and in pixels."""

    def __init__(self, outlines: np.ndarray, georeference: Georeference) -> None:
        self._outlines, self._georeference = outlines, georeference
        self._areas = self._compute_areas(outlines)
        chunks = split_into_chunks(shapely.get_num_coordinates(outlines), VERTICES_PER_CHUNK)
        results = map_parallel(_encode_aligned_outlines, (outlines[chunk] for chunk in chunks))
        self._is_off_grid, run_counts, runs = map(np.concatenate, zip(*results, strict=True))
        order = np.argsort(compute_sort_keys(runs, START))
        outline_indices = np.repeat(np.arange(len(outlines), dtype=np.int32), run_counts)
        self._runs, self._outline_indices = runs.take(order, 0), outline_indices[order]

    def measure_union(self, selection_mask: np.ndarray) -> tuple[float, float]:
        """Return the area in px and in m² of the union of the outlines in `selection_mask`."""
        if not selection_mask.any():
            return 0.0, 0.0
        runs = self._runs.compress(selection_mask.take(self._outline_indices), 0)
        starts, ends = compute_sort_keys(runs, START), compute_sort_keys(runs, END)
        max_ends = np.maximum.accumulate(ends)
        overlapping = np.flatnonzero(starts[1:] < max_ends[:-1]) + 1
        overlap_px = np.minimum(max_ends[overlapping - 1], ends[overlapping]) - starts[overlapping]
        row, start = runs[overlapping, ROW], runs[overlapping, START]
        overlaps = shapely.box(start, row, start + overlap_px, row + 1)
        total = self._areas.compress(selection_mask & ~self._is_off_grid, 1).sum(1)
        total -= self._compute_areas(overlaps).sum(1)
        if (selection_mask & self._is_off_grid).any():
            runs[overlapping, START] += overlap_px
            total += self._measure_outside_runs(
                self._outlines[selection_mask & self._is_off_grid], runs
            )
        return total[0], total[1]

    def _measure_outside_runs(self, outlines: np.ndarray, runs: np.ndarray) -> np.ndarray:
        """Return the px and m² that `outlines` add to `runs`, which must not overlap."""
        components = group_components(len(outlines), find_intersecting_pairs(outlines))
        unions = np.array(
            [
                shapely.union_all(outlines[indices]) if len(indices) > 1 else outlines[indices[0]]
                for indices in components
            ],
            object,
        )
        run_polygons, rows = [], runs[:, ROW].astype(float)
        for left, top, right, bottom in shapely.bounds(unions):
            nearby = runs[slice(*np.searchsorted(rows, (top - 1, bottom)))].copy()
            nearby[:, [START, END]] = nearby[:, [START, END]].clip(int(left) - 1, int(right) + 1)
            nearby = nearby[nearby[:, START] < nearby[:, END]]
            run_polygons.append(polygonize_union(merge_runs([nearby])))
        intersections = shapely.intersection(unions, np.array(run_polygons, object))
        return self._compute_areas(unions).sum(1) - self._compute_areas(intersections).sum(1)

    def _compute_areas(self, geometries: np.ndarray) -> np.ndarray:
        """Return a (2, N) array of areas in px and in m²."""
        return np.array([shapely.area(geometries), self._georeference.compute_area_m2(geometries)])
