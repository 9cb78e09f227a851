"""Conversion of runs to valid polygons along pixel edges, without geometric unions."""

import numpy as np
import shapely

from mural_core.geometry.operations import label_components, label_cycles
from mural_core.geometry.run_length import (
    END,
    ROW,
    ROW_STRIDE,
    START,
    encode_runs,
    find_adjacent_runs,
)


def polygonize_runs(runs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return one MultiPolygon per distinct label, in ascending order of label.

    Args:
        runs: A run array.
        labels: An integer per run. Runs that touch must have the same label.
    """
    if not len(runs):
        return np.empty(0, object)
    left_edges, right_edges = _find_vertical_edges(runs, START), _find_vertical_edges(runs, END)
    x, top, bottom, run_of_edge = np.c_[left_edges, right_edges]
    left_edge_count = left_edges.shape[1]
    polygon_of_edge = label_components(len(runs), find_adjacent_runs(runs, 0, 1))[run_of_edge]
    y = np.where(np.arange(len(x)) < left_edge_count, [bottom, top], [top, bottom])
    predecessors = _find_predecessor_edges(x, y, polygon_of_edge, left_edge_count)
    ring_of_edge, index_in_ring = label_cycles(predecessors)
    # A ring is identified by its lowest edge index. That edge is the leftmost, so a polygon's
    # shell sorts before its holes.
    rings = np.flatnonzero(index_in_ring == 0)
    rings = rings[np.lexsort((polygon_of_edge[rings], labels[run_of_edge[rings]]))]
    ring_offsets = np.r_[0, np.cumsum(2 * np.bincount(ring_of_edge)[rings] + 1)]
    offset_by_ring = np.empty(len(x), int)
    offset_by_ring[rings] = ring_offsets[:-1]
    vertices = np.empty((ring_offsets[-1], 2))
    vertex_indices = offset_by_ring[ring_of_edge] + 2 * index_in_ring
    vertices[vertex_indices], vertices[vertex_indices + 1] = np.c_[x, y[0]], np.c_[x, y[1]]
    vertices[ring_offsets[1:] - 1] = vertices[ring_offsets[:-1]]
    polygon_offsets = _find_group_offsets(polygon_of_edge[rings])
    multipolygon_offsets = _find_group_offsets(labels[run_of_edge[rings[polygon_offsets[:-1]]]])
    offsets = (ring_offsets, polygon_offsets, multipolygon_offsets)
    return shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, vertices, offsets)


def polygonize_union(runs: np.ndarray) -> shapely.MultiPolygon:
    """Return a single MultiPolygon that covers all `runs`."""
    if not len(runs):
        return shapely.MultiPolygon()
    return polygonize_runs(runs, np.zeros(len(runs), int))[0]


def polygonize_components(mask: np.ndarray) -> np.ndarray:
    """Return one MultiPolygon per 8-connected component of a boolean mask."""
    runs = encode_runs(mask, 0, 0)
    return polygonize_runs(runs, label_components(len(runs), find_adjacent_runs(runs, 1, 1)))


def _find_vertical_edges(runs: np.ndarray, endpoint: int) -> np.ndarray:
    """Join vertically aligned `START` or `END` points into (4, N) x, top, bottom and run index."""
    keys = runs[:, endpoint].astype(np.int64) * ROW_STRIDE + runs[:, ROW]
    order = np.argsort(keys)
    edge_starts = np.flatnonzero(np.r_[True, np.diff(keys[order]) != 1])
    top_runs, heights = order[edge_starts], np.diff(edge_starts, append=len(order))
    tops = runs[top_runs, ROW]
    return np.array([runs[top_runs, endpoint], tops, tops + heights, top_runs])


def _find_predecessor_edges(
    x: np.ndarray, y: np.ndarray, polygon_of_edge: np.ndarray, left_edge_count: int
) -> np.ndarray:
    """Return the vertical edge that precedes each in its ring. `y` is (2, N): start and end."""
    edge_count = len(x)
    keys = (y * ROW_STRIDE + x).ravel()
    order = np.argsort(keys * 2 + np.tile(np.arange(edge_count) >= left_edge_count, 2))
    # Where two pixels share only a corner, a single polygon touches its own hole, whereas two
    # polygons each turn at the corner. In neither case does a ring touch itself.
    ties = np.flatnonzero(np.diff(keys[order]) == 0)
    first_polygons, second_polygons = (
        polygon_of_edge[order[t] % edge_count] for t in (ties, ties + 1)
    )
    ties = ties[first_polygons != second_polygons]
    order[ties], order[ties + 1] = order[ties + 1], order[ties]
    # Within a row, each horizontal edge joins the end of one vertical edge to the start of another.
    starts, ends = np.minimum(order[::2], order[1::2]), np.maximum(order[::2], order[1::2])
    predecessors = np.empty(edge_count, int)
    predecessors[starts] = ends - edge_count
    return predecessors


def _find_group_offsets(values: np.ndarray) -> np.ndarray:
    """Return the start of each group of equal consecutive values, followed by `len(values)`."""
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1], True])
