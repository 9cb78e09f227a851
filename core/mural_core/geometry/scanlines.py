"""Scanline rasterization of polygons into runs."""

import numpy as np
import shapely

from mural_core.geometry.run_length import expand_ranges


def extract_edges(polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the non-horizontal edges as (4, N) x0, y0, x1, y1, and each edge's polygon index."""
    rings, polygon_of_ring = shapely.get_parts(shapely.boundary(polygons), return_index=True)
    x, y = shapely.get_coordinates(rings).T
    ring_ends = np.cumsum(shapely.get_num_coordinates(rings))
    is_edge = y[:-1] != y[1:]
    is_edge[ring_ends[(ring_ends > 0) & (ring_ends < len(y))] - 1] = False
    starts = np.flatnonzero(is_edge)
    edge_counts = np.diff(np.searchsorted(starts, ring_ends), prepend=0)
    edges = np.array([x[starts], y[starts], x[starts + 1], y[starts + 1]])
    return edges, np.repeat(polygon_of_ring, edge_counts)


def rasterize_edges(edges: np.ndarray, polygon_indices: np.ndarray) -> np.ndarray:
    """Return the runs of pixels whose centres are inside the polygons of `extract_edges`.

    Returns:
        A (4, N) array of polygon index, row, start and end, sorted in that order.
    """
    x0, y0, x1, y1 = edges
    first_rows, end_rows = (
        np.ceil(bound - 0.5).astype(np.int64) for bound in (np.minimum(y0, y1), np.maximum(y0, y1))
    )
    y, edge_indices = expand_ranges(first_rows, end_rows)
    if not len(y):
        return np.empty((4, 0), np.int64)
    dx, dy = (x1 - x0)[edge_indices], (y1 - y0)[edge_indices]
    x = np.ceil(x0[edge_indices] + (y + 0.5 - y0[edge_indices]) * dx / dy - 0.5).astype(np.int64)
    left, top, width, height = x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1
    # Even-odd rule: the crossings of a scanline alternately enter and leave the polygon.
    crossings = np.sort((polygon_indices[edge_indices] * height + y - top) * width + x - left)
    scanlines, starts = np.divmod(crossings[::2], width)
    polygon_of_run, rows = np.divmod(scanlines, height)
    starts += left
    return np.array([polygon_of_run, rows + top, starts, starts + crossings[1::2] - crossings[::2]])
