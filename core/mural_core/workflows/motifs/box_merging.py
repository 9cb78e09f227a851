"""Merging of the boxes that several tiles and scales predict for one motif."""

import numpy as np
import shapely

from mural_core.geometry.operations import compute_box_iou
from mural_core.geometry.stitching import Finding

DUPLICATE_IOU = 0.45
# A box is part of a larger one if this fraction of it is inside, and their IoU is not too low.
MIN_PART_CONTAINMENT, MIN_PART_IOU = 0.8, 0.2
# The columns of a candidate, after x0, y0, x1 and y1.
CONFIDENCE, CLASS_INDEX, LEVEL = 4, 5, 6


def is_same_motif(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return whether (..., 4) boxes of one class are duplicates, or one is part of the other."""
    low, high = np.maximum(first, second)[..., :2], np.minimum(first, second)[..., 2:]
    min_area = np.minimum(*((box[..., 2:] - box[..., :2]).prod(-1) for box in (first, second)))
    is_contained = np.maximum(high - low, 0).prod(-1) > MIN_PART_CONTAINMENT * min_area
    iou = compute_box_iou(first, second)
    # A much smaller box is a separate motif, such as a child on a lap or a head in a crown.
    return (iou > DUPLICATE_IOU) | (is_contained & (iou > MIN_PART_IOU))


def merge_candidates(
    candidates: np.ndarray, classes: tuple[str, ...], size_px: tuple[int, int]
) -> list[Finding]:
    """Merge candidate boxes into one finding per motif, in descending order of top confidence.

    A motif's box is the weighted mean of the duplicates of its most confident candidate. Its
    confidence is the mean over its two best pyramid levels, because a true motif is usually
    detected at a second level and a false positive seldom is.

    Args:
        candidates: (N, 7) rows of x0, y0, x1, y1, confidence, class index and pyramid level.
        classes: The class keys, by class index.
        size_px: The mosaic's width and height, to which the boxes are clipped.
    """
    candidates = candidates[np.argsort(-candidates[:, CONFIDENCE], kind="stable")]
    boxes = candidates[:, :4]
    polygons, is_unmerged = shapely.box(*boxes.T), np.ones(len(candidates), bool)
    tree, findings = shapely.STRtree(polygons), []
    for index, (confidence, class_index, level) in enumerate(candidates[:, CONFIDENCE:]):
        if not is_unmerged[index]:
            continue
        neighbours = tree.query(polygons[index])
        neighbours = neighbours[
            is_unmerged[neighbours] & (candidates[neighbours, CLASS_INDEX] == class_index)
        ]
        is_unmerged[neighbours[is_same_motif(boxes[neighbours], boxes[index])]] = False
        is_duplicate = compute_box_iou(boxes[neighbours], boxes[index]) > DUPLICATE_IOU
        duplicates = candidates[neighbours[is_duplicate]]
        second_confidence = duplicates[duplicates[:, LEVEL] != level, CONFIDENCE].max(initial=0)
        mean_confidence = round(float((confidence + second_confidence) / 2), 4)
        mean_box = np.average(duplicates[:, :4], 0, duplicates[:, CONFIDENCE] ** 2)
        outline = shapely.MultiPolygon([shapely.box(*mean_box.round().clip(0, size_px * 2))])
        findings.append(Finding(classes[int(class_index)], mean_confidence, outline, is_box=True))
    return findings
