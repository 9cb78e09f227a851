"""Vectorized skeletonization of many polygons.

Only the pixels inside the polygons are stored, because a crack's bounding box can span the wall.
"""

import numpy as np

from mural_core.geometry.operations import label_cycles
from mural_core.geometry.run_length import expand_ranges
from mural_core.geometry.scanlines import extract_edges, rasterize_edges

NEIGHBOUR_OFFSETS = ((1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1))
"""The (dx, dy) of each direction, anticlockwise from east."""
EAST, WEST, SOUTH_WEST, SOUTH, SOUTH_EAST = 0, 4, 5, 6, 7


def _build_deletion_table(rotation: int) -> np.ndarray:
    """Return whether a subiteration of Guo and Hall (1989) deletes each 8-bit neighbourhood."""
    bits = np.roll(np.arange(256) >> np.arange(8)[:, None] & 1, rotation, 0).astype(bool)
    axial, diagonal, next_axial = bits[::2], bits[1::2], np.roll(bits[::2], -1, 0)
    is_simple = (~axial & (diagonal | next_axial)).sum(0) == 1
    neighbour_count = np.minimum((axial | diagonal).sum(0), (diagonal | next_axial).sum(0))
    is_protected = (bits[1] | bits[2] | ~bits[7]) & bits[0]
    return is_simple & (neighbour_count >= 2) & (neighbour_count <= 3) & ~is_protected


DELETION_TABLES = (_build_deletion_table(0), _build_deletion_table(4))


def compute_skeletons(polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Thin polygons, in pixel coordinates, to a graph of pixels.

    Returns:
        The (N, 2) pixels as (x, y), the polygon index of each, and the (M, 2) edges between them.
    """
    polygon_of_run, rows, starts, ends = rasterize_edges(*extract_edges(polygons))
    x, run_indices = expand_ranges(starts, ends)
    polygon_indices, y = polygon_of_run[run_indices], rows[run_indices]
    if not len(polygon_indices):
        return np.empty((0, 2), int), polygon_indices, np.empty((0, 2), int)
    keep_mask = _thin_pixels(_find_neighbours(polygon_indices, y, x))
    polygon_indices, y, x = polygon_indices[keep_mask], y[keep_mask], x[keep_mask]
    neighbours = _find_neighbours(polygon_indices, y, x)
    # A diagonal edge between pixels that two axial edges already connect would form a triangle.
    for diagonal, horizontal in ((SOUTH_WEST, WEST), (SOUTH_EAST, EAST)):
        neighbours[diagonal, (neighbours[horizontal] >= 0) | (neighbours[SOUTH] >= 0)] = -1
    successors = neighbours[[EAST, SOUTH_WEST, SOUTH, SOUTH_EAST]].T
    edges = np.c_[np.nonzero(successors >= 0)[0], successors[successors >= 0]]
    return np.c_[x, y], polygon_indices, edges


def _find_neighbours(polygon_indices: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the (8, N) index of each pixel's neighbour in each direction, or -1 for none."""
    row_stride, pixel_count = np.ptp(x) + 2, len(x)
    keys = (polygon_indices * (np.ptp(y) + 2) + y) * row_stride + x
    padded_keys, indices = np.r_[keys, keys[0]], np.arange(pixel_count, dtype=np.int32)
    neighbours = np.full((8, pixel_count + 1), -1, np.int32)
    next_row_cursor = np.searchsorted(keys, keys + row_stride - 1)
    for direction in (EAST, SOUTH_WEST, SOUTH, SOUTH_EAST):
        candidates = indices + 1 if direction == EAST else next_row_cursor
        dx, dy = NEIGHBOUR_OFFSETS[direction]
        exists = padded_keys[candidates] == keys + (dy * row_stride + dx)
        neighbours[direction, :pixel_count] = matches = np.where(exists, candidates, -1)
        neighbours[direction - 4][matches] = indices
        candidates += exists  # advances `next_row_cursor` in place to the next candidate
    return neighbours[:, :pixel_count]


def _thin_pixels(neighbours: np.ndarray) -> np.ndarray:
    """Return the mask of the pixels that remain after thinning."""
    keep_mask = np.ones(neighbours.shape[1], bool)
    codes = np.zeros(len(keep_mask) + 1, np.uint8)  # the extra element absorbs writes to index -1
    for direction, indices in enumerate(neighbours):
        codes[:-1] |= (indices >= 0) * np.uint8(1 << direction)
    while True:
        previous_count = np.count_nonzero(keep_mask)
        for deletion_table in DELETION_TABLES:
            deleted = np.flatnonzero(deletion_table.take(codes[:-1]))
            keep_mask[deleted], codes[deleted] = False, 0
            for direction, indices in enumerate(neighbours):
                codes[indices[deleted].astype(np.intp)] &= 255 - (1 << (direction + 4) % 8)
        if np.count_nonzero(keep_mask) == previous_count:
            return keep_mask


def trace_branches(pixels: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split a skeleton graph into branches between endpoints and junctions.

    A branch has the direction of the majority of its edges. A loop starts at its leftmost pixel.

    Returns:
        The pixel indices along all branches, and the branch index of each.
    """
    edge_count, sources, targets = len(edges), edges.T.ravel(), edges.T[::-1].ravel()
    degrees, (x, y) = np.bincount(sources), pixels.T
    angles = np.arctan2(y[targets] - y[sources], x[targets] - x[sources]) % (2 * np.pi)
    # Each edge is two half-edges. Those leaving endpoints and junctions sort first, so that
    # branches start there.
    is_interior = degrees[sources] == 2
    keys = (is_interior * (np.ptp(x) + 1) + x[sources]) * (np.ptp(y) + 1) + y[sources]
    order = np.argsort(keys * 8 + np.rint(angles * 4 / np.pi).astype(int))
    half_edges = np.arange(2 * edge_count)
    ranks = np.empty_like(half_edges)
    ranks[order] = half_edges
    sources, targets = sources[order], targets[order]
    twins = ranks[(order + edge_count) % (2 * edge_count)]
    # A traversal continues through pixels of degree 2 and reverses at any other, forming a cycle.
    siblings = np.bincount(sources, half_edges).astype(int)[sources] - half_edges
    cycles, distances = label_cycles(twins[np.where(degrees[sources] == 2, siblings, half_edges)])
    positions = cycles * len(half_edges) + distances
    forward = np.flatnonzero(positions < positions[twins])
    forward = forward[np.argsort(positions[forward])]
    branch_of_edge = np.cumsum(distances[forward] == 0) - 1
    lengths = np.bincount(branch_of_edge)
    ends = np.cumsum(lengths)
    visited = np.insert(sources[forward], ends, targets[forward[ends - 1]])
    is_reversed = 2 * np.bincount(branch_of_edge, order[forward] >= edge_count) > lengths
    ends += np.arange(len(ends))
    indices, branch_indices = expand_ranges(ends - lengths, ends + 1)
    reversed_indices = (2 * ends - lengths)[branch_indices] - indices
    return visited[np.where(is_reversed[branch_indices], reversed_indices, indices)], branch_indices
