"""Crack centrelines, computed from outlines alone so that manually drawn cracks have them too."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import shapely

from mural_core.base.thread_pool import map_parallel
from mural_core.geometry.operations import compute_mean_width, has_integer_vertices
from mural_core.geometry.skeletons import compute_skeletons, trace_branches

MAX_WIDTH_PX = 12  # wider outlines are scaled down, which bounds the cost of thinning
SIMPLIFY_TOLERANCE_PX = 1.0  # smaller deviations are pixel-grid artefacts that inflate the length
EXTENSION_STEP_PX = 0.5
BATCH_AREA_PX = 100_000
WINDOW_MARGIN_PX = 64  # plus four widths: contains the false endpoints that clipping creates


def extract_centrelines(outlines_px: np.ndarray) -> np.ndarray:
    """Return a MultiLineString per outline, which includes branches and reaches its ends."""
    scales = _compute_scales(compute_mean_width(outlines_px))
    is_large = shapely.area(outlines_px) * scales**2 > 2 * BATCH_AREA_PX
    lines = np.full(len(outlines_px), None, object)
    lines[~is_large] = _extract_in_batches(outlines_px[~is_large])
    lines[is_large] = [_extract_in_windows(outline) for outline in outlines_px[is_large]]
    return lines


def _compute_scales(widths_px: np.ndarray) -> np.ndarray:
    """Return the power of two, at most 1, that scales each width to `MAX_WIDTH_PX` or less."""
    return 2 ** np.floor(np.log2(np.minimum(MAX_WIDTH_PX / widths_px, 1)))


def _extract_in_windows(outline: shapely.Geometry) -> shapely.MultiLineString:
    """Process a wall-wide crack network one window at a time, to bound memory use."""
    width_px = compute_mean_width(outline)
    margin_px = WINDOW_MARGIN_PX + 4 * int(width_px)
    max_area_px = BATCH_AREA_PX / _compute_scales(width_px) ** 2

    def split_windows(geometry: shapely.Geometry, bounds: np.ndarray) -> Iterator[tuple]:
        padded_bounds = np.rint(bounds) + np.array([-1, -1, 1, 1]) * margin_px
        clipped = shapely.clip_by_rect(geometry, *padded_bounds)
        size = bounds[2:] - bounds[:2]
        if clipped.area > max_area_px and size.max() > 4 * margin_px:
            axis, first_half, second_half = size.argmax(), bounds.copy(), bounds.copy()
            first_half[axis + 2] = second_half[axis] = bounds[axis] + size[axis] // 2
            yield from chain(
                split_windows(clipped, first_half), split_windows(clipped, second_half)
            )
        elif clipped.area:
            yield clipped, bounds

    def trace_window(window: tuple) -> np.ndarray:
        geometry, bounds = window
        (line,) = _extract_in_batches(np.array([geometry]))
        return shapely.get_parts(shapely.clip_by_rect(line, *bounds))

    # Window boundaries avoid pixel edges and pixel centres, so no line can coincide with one.
    full_extent = np.rint(outline.bounds) + np.array([-0.75, -0.75, 1.25, 1.25])
    parts = np.concatenate(list(map_parallel(trace_window, split_windows(outline, full_extent))))
    return shapely.multilinestrings(parts[shapely.length(parts) > 0])


def _extract_in_batches(outlines_px: np.ndarray) -> np.ndarray:
    lines = np.full(len(outlines_px), None, object)
    widths_px = compute_mean_width(outlines_px)
    scales = _compute_scales(widths_px)
    # A detected outline contains whole pixels, but a narrow manual one can miss every pixel centre.
    is_manual = ~has_integer_vertices(outlines_px)
    scales = np.where(is_manual & (widths_px < 3), np.minimum(4 / widths_px, 32), scales)
    batch_indices = np.cumsum(shapely.area(outlines_px) * scales**2) // BATCH_AREA_PX

    def trace_batch(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        batch_index, scale = batch
        selected = (batch_indices == batch_index) & (scales == scale)
        scaled_outlines = _scale_geometries(outlines_px[selected], scale)
        scaled_lines = _trace_skeletons(scaled_outlines, widths_px[selected] * scale)
        return selected, _scale_geometries(scaled_lines, 1 / scale)

    batches = np.unique(np.c_[batch_indices, scales], axis=0)
    for selected, batch_lines in map_parallel(trace_batch, batches):
        lines[selected] = batch_lines
    is_missing = shapely.is_missing(lines)
    lines[is_missing] = _compute_major_axes(outlines_px[is_missing])
    return lines


def _scale_geometries(geometries: np.ndarray, factor: float) -> np.ndarray:
    return geometries if factor == 1 else shapely.transform(geometries, lambda xy: xy * factor)


def _trace_skeletons(outlines: np.ndarray, widths_px: np.ndarray) -> np.ndarray:
    """Return the centrelines, with None for outlines too compact to have a skeleton."""
    pixels, outline_of_pixel, edges = compute_skeletons(outlines)
    edges = _prune_spurs(edges, np.ceil(widths_px)[outline_of_pixel] + 1)
    lines = np.full(len(outlines), None, object)
    if not len(edges):
        return lines
    pixel_indices, branch_indices = trace_branches(pixels, edges)
    xy, is_first = pixels.take(pixel_indices, 0), np.diff(branch_indices, prepend=-1) > 0
    is_vertex = is_first | np.roll(is_first, -1)
    second_differences = np.diff(xy, 2, 0)
    is_vertex[1:-1] |= (second_differences[:, 0] != 0) | (second_differences[:, 1] != 0)
    branches = shapely.linestrings(
        xy.compress(is_vertex, 0) + 0.5, indices=branch_indices[is_vertex]
    )
    branch_outline_indices = outline_of_pixel[pixel_indices[is_first]]
    order = np.argsort(branch_outline_indices, kind="stable")
    branches = shapely.simplify(branches[order], SIMPLIFY_TOLERANCE_PX)
    branches = _extend_endpoints(branches, branch_outline_indices[order], outlines)
    return shapely.multilinestrings(branches, indices=branch_outline_indices[order], out=lines)


def _prune_spurs(edges: np.ndarray, iteration_counts: np.ndarray) -> np.ndarray:
    """Shorten each free end by its pixel's iteration count, removing the spurs of a rough edge."""
    for iteration in range(int(iteration_counts.max(initial=0))):
        degrees = np.bincount(edges.ravel(), minlength=len(iteration_counts))
        is_pruned = (degrees == 1) & (iteration_counts > iteration)
        edges = edges[~(is_pruned[edges[:, 0]] | is_pruned[edges[:, 1]])]
    return edges


def _extend_endpoints(
    branches: np.ndarray, branch_outline_indices: np.ndarray, outlines: np.ndarray
) -> np.ndarray:
    """Extend each free end in a straight line to its outline, restoring what thinning removed."""
    xy, branch_indices = shapely.get_coordinates(branches, return_index=True)
    first = np.flatnonzero(np.r_[True, branch_indices[1:] != branch_indices[:-1]])
    last = np.r_[first[1:], len(xy)] - 1
    endpoints, adjacent = np.r_[first, last], np.r_[first + 1, last - 1]
    x, y = (xy[endpoints] - xy.min(0)).astype(int).T
    keys = (branch_outline_indices[branch_indices[endpoints]] * (y.max() + 1) + y) * (
        x.max() + 1
    ) + x
    _, key_indices, key_counts = np.unique(keys, return_inverse=True, return_counts=True)
    is_free = key_counts[key_indices] == 1
    endpoints, steps = endpoints[is_free], xy[endpoints[is_free]] - xy[adjacent[is_free]]
    steps *= EXTENSION_STEP_PX / np.hypot(*steps.T)[:, None]
    shapely.prepare(outlines)
    while len(endpoints):
        endpoint_outlines = outlines[branch_outline_indices[branch_indices[endpoints]]]
        is_inside = shapely.intersects_xy(endpoint_outlines, *(xy[endpoints] + steps).T)
        endpoints, steps = endpoints[is_inside], steps[is_inside]
        xy[endpoints] += steps
    shapely.destroy_prepared(outlines)
    return shapely.linestrings(xy, indices=branch_indices)


def _compute_major_axes(outlines: np.ndarray) -> np.ndarray:
    """Return the long axis of each outline's minimum rotated rectangle."""
    corners = shapely.get_coordinates(shapely.oriented_envelope(outlines)).reshape(-1, 5, 2)
    edge_lengths = np.linalg.norm(np.diff(corners[:, :3], axis=1), axis=2)
    midpoints = (corners[:, :4] + corners[:, 1:]) / 2
    is_first_longer = (edge_lengths[:, 0] > edge_lengths[:, 1])[:, None, None]
    axes = np.where(is_first_longer, midpoints[:, 1::2], midpoints[:, ::2])
    return shapely.multilinestrings(shapely.linestrings(axes)[:, None])
