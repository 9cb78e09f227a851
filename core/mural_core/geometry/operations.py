"""Vectorized geometry and graph operations that shapely does not provide in one call."""

from itertools import pairwise

import numpy as np
import shapely
from affine import Affine


def apply_affine(geometries: np.ndarray, matrix: Affine) -> np.ndarray:
    return shapely.transform(geometries, lambda xy: np.column_stack(matrix @ tuple(xy.T)))


def label_components(item_count: int, pairs: np.ndarray) -> np.ndarray:
    """Label each item with the lowest index in its connected component (union-find).

    Args:
        item_count: The number of graph nodes.
        pairs: The (2, N) node indices of the edges.
    """
    labels, (first, second) = np.arange(item_count), np.reshape(pairs, (2, -1))
    while (is_unmerged := first != second).any():
        first, second = first[is_unmerged], second[is_unmerged]
        np.minimum.at(labels, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(parents := labels[labels], labels):
            labels = parents
        first, second = labels[first], labels[second]
    return labels


def label_cycles(predecessors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Decompose a permutation into cycles by pointer jumping.

    Returns:
        For each item, the lowest index in its cycle, and its distance in steps after that index.
    """
    labels, distances = np.arange(len(predecessors)), np.zeros(len(predecessors), int)
    jump_length = 1
    while len(updated := np.flatnonzero(labels[predecessors] < labels)):
        sources = predecessors[updated]
        labels[updated], distances[updated] = labels[sources], distances[sources] + jump_length
        predecessors, jump_length = predecessors[predecessors], jump_length * 2
    return labels, distances


def group_components(item_count: int, pairs: np.ndarray) -> list[list[int]]:
    """Return the item indices of each connected component. `pairs` are the (2, N) edges."""
    groups: dict[int, list[int]] = {}
    for index, label in enumerate(label_components(item_count, pairs).tolist()):
        groups.setdefault(label, []).append(index)
    return list(groups.values())


def convert_to_multipolygons(geometries: np.ndarray) -> np.ndarray:
    """Convert each geometry to a MultiPolygon, dropping the lines and points left by clipping."""
    result = np.array(geometries, dtype=object)
    indices = np.flatnonzero(shapely.get_type_id(result) != shapely.GeometryType.MULTIPOLYGON)
    members, member_geometry_indices = shapely.get_parts(result[indices], return_index=True)
    parts, part_member_indices = shapely.get_parts(members, return_index=True)
    keep_mask = shapely.area(parts) > 0
    result[indices] = shapely.MultiPolygon()
    if keep_mask.any():
        part_geometry_indices = indices[member_geometry_indices[part_member_indices[keep_mask]]]
        shapely.multipolygons(parts[keep_mask], indices=part_geometry_indices, out=result)
    return result


def split_into_chunks(sizes: np.ndarray, max_size: int) -> list[slice]:
    """Split items into one or more consecutive slices whose `sizes` sum to about `max_size`."""
    boundaries = np.flatnonzero(np.diff(np.cumsum(sizes) // max_size)) + 1
    return [slice(*bounds) for bounds in pairwise([0, *boundaries.tolist(), len(sizes)])]


def has_integer_vertices(geometries: np.ndarray) -> np.ndarray:
    """Return for each geometry whether all its coordinates are integers."""
    coordinates = shapely.get_coordinates(geometries).ravel()
    geometry_ends = 2 * shapely.get_num_coordinates(geometries).cumsum()
    fractional_indices = np.flatnonzero(coordinates != np.rint(coordinates))
    return np.diff(np.searchsorted(fractional_indices, geometry_ends), prepend=0) == 0


def repair_polygons(polygons: np.ndarray) -> np.ndarray:
    """Return valid MultiPolygons, repairing self-intersections and overlapping parts."""
    result = np.array(polygons, dtype=object)
    is_invalid = ~shapely.is_valid(result)
    result[is_invalid] = shapely.make_valid(
        result[is_invalid], method="structure", keep_collapsed=False
    )
    return convert_to_multipolygons(result)


def clip_geometries(geometries: np.ndarray, region: shapely.Geometry) -> np.ndarray:
    """Intersect geometries with `region`. Those inside it, usually most, are returned as is."""
    shapely.prepare(region)
    result = np.array(geometries, dtype=object)
    needs_clipping = ~shapely.covers(region, shapely.envelope(result))
    needs_clipping[needs_clipping] = ~shapely.covers(region, result[needs_clipping])
    result[needs_clipping] = shapely.intersection(result[needs_clipping], region)
    return result


def find_intersecting_pairs(geometries: np.ndarray) -> np.ndarray:
    """Return the (2, N) index pairs of intersecting geometries, with the lower index first."""
    pairs = shapely.STRtree(geometries).query(geometries)
    pairs = pairs[:, pairs[0] < pairs[1]]
    # Preparing the larger of each pair avoids traversing a wall-wide crack once per small loss.
    vertex_counts = shapely.get_num_coordinates(geometries)
    is_first_larger = vertex_counts[pairs[0]] >= vertex_counts[pairs[1]]
    larger, smaller = np.where(is_first_larger, pairs, pairs[::-1])
    shapely.prepare(geometries[larger])
    intersects = shapely.intersects(geometries[larger], geometries[smaller])
    shapely.destroy_prepared(geometries)
    return pairs[:, intersects]


def compute_box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersection over union of two broadcastable (..., 4) arrays of x0, y0, x1, y1."""
    low, high = np.maximum(first, second)[..., :2], np.minimum(first, second)[..., 2:]
    intersection = np.maximum(high - low, 0).prod(-1)
    areas = [(boxes[..., 2:] - boxes[..., :2]).prod(-1) for boxes in (first, second)]
    return intersection / np.maximum(areas[0] + areas[1] - intersection, 1e-9)


def compute_mean_width(polygons: np.ndarray) -> np.ndarray:
    """Return 2 x area / perimeter, which is the width of a long strip or the radius of a disc."""
    return 2 * shapely.area(polygons) / shapely.length(polygons)
