"""Predicted boxes: merged across tiles into findings, or attached to outline findings."""

from dataclasses import replace

import numpy as np
import shapely

from mural_core.geometry.operations import (
    clip_geometries,
    compute_box_iou,
    convert_to_multipolygons,
    group_components,
)
from mural_core.geometry.run_length import ROW_STRIDE
from mural_core.geometry.stitching import Finding
from mural_core.raster.tiling import Tile

TRUNCATION_DISTANCE_PX = 4  # a box this close to the tile's edge counts as truncated by it
MATCH_IOU_THRESHOLD = 0.5
EMPTY_MOSAIC_BOXES = np.empty((0, 8))


def convert_to_mosaic_boxes(tile: Tile, boxes: np.ndarray) -> np.ndarray:
    """Convert the (N, 6) boxes of a `Prediction` to mosaic coordinates, dropping empty ones.

    Returns:
        (M, 8) rows of x0, y0, x1, y1, confidence, class index, is_truncated and tile id.
    """
    tile_size = tile.rgb.shape[1::-1]
    bounds = np.clip(np.rint(boxes[:, :4]), 0, tile_size * 2)
    edge_distances = np.c_[bounds[:, :2], tile_size - bounds[:, 2:]]
    is_truncated = (edge_distances <= TRUNCATION_DISTANCE_PX).any(1)
    tile_ids = np.full(len(boxes), tile.top * ROW_STRIDE + tile.left)
    mosaic_bounds = bounds + (tile.left, tile.top) * 2 - tile.margin_px
    rows = np.c_[mosaic_bounds, boxes[:, 4:], is_truncated, tile_ids]
    return rows[(bounds[:, 2:] > bounds[:, :2]).all(1)]


def attach_boxes(
    findings: list[Finding],
    boxes: np.ndarray,
    classes: tuple[str, ...],
    footprint_px: shapely.Geometry,
) -> list[Finding]:
    """Give each finding its most confident matching box, enlarged to contain the outline.

    `boxes` is as returned by `convert_to_mosaic_boxes`.
    """
    if not len(boxes) or not findings:
        return findings
    envelopes = shapely.bounds([finding.outline_px for finding in findings])
    labels = np.array([classes.index(finding.class_key) for finding in findings])
    tree = shapely.STRtree(shapely.box(*boxes[:, :4].T))
    finding_indices, box_indices = pairs = tree.query(shapely.box(*envelopes.T))
    iou = compute_box_iou(envelopes[finding_indices], boxes[box_indices, :4])
    is_same_class = labels[finding_indices] == boxes[box_indices, 5]
    matches = pairs[:, (iou > MATCH_IOU_THRESHOLD) & is_same_class]
    # In ascending order of confidence, so that the last entry of each finding is its best.
    box_by_finding = dict(matches.T[np.argsort(boxes[matches[1], 4], kind="stable")])
    matched, bounds = list(box_by_finding), boxes[list(box_by_finding.values()), :4]
    bounds = np.clip(bounds, footprint_px.bounds[:2] * 2, footprint_px.bounds[2:] * 2)
    low, high = np.minimum(bounds, envelopes[matched]), np.maximum(bounds, envelopes[matched])
    polygons = dict(zip(matched, shapely.box(*low.T[:2], *high.T[2:]), strict=True))
    return [
        replace(finding, box_px=polygons[index]) if index in polygons else finding
        for index, finding in enumerate(findings)
    ]


def merge_tile_boxes(
    boxes: np.ndarray, classes: tuple[str, ...], footprint_px: shapely.Geometry
) -> list[Finding]:
    """Merge the boxes that different tiles predicted for one object into one finding each.

    `boxes` is as returned by `convert_to_mosaic_boxes`.
    """
    confidences, labels, is_truncated, tile_ids = boxes[:, 4:].T
    polygons = shapely.box(*boxes[:, :4].T)
    first, second = pairs = shapely.STRtree(polygons).query(polygons)
    iou = compute_box_iou(boxes[first, :4], boxes[second, :4])
    # A truncated box continues in the next tile, however small the overlap of the two boxes.
    is_match = (iou > MATCH_IOU_THRESHOLD) | ((is_truncated[first] > 0) & (iou > 0))
    is_match &= (labels[first] == labels[second]) & (tile_ids[first] != tile_ids[second])
    groups = group_components(len(boxes), pairs[:, is_match])
    merged = np.array([shapely.box(*shapely.total_bounds(polygons[g])) for g in groups], object)
    outlines = shapely.normalize(convert_to_multipolygons(clip_geometries(merged, footprint_px)))
    return [
        Finding(classes[int(labels[group[0]])], float(confidences[group].max()), outline, True)
        for group, outline in zip(groups, outlines, strict=True)
        if not outline.is_empty
    ]
