"""Attaching the box head's boxes to outlines."""

import numpy as np
import shapely

from mural_core.geometry.stitching import Finding
from mural_core.inference.box_merging import attach_boxes

FOOTPRINT_PX = shapely.box(0, 0, 4000, 4000)


def create_loss(*bounds):
    return Finding("falloff", 0.8, shapely.MultiPolygon([shapely.box(*bounds)]))


def test_outline_gets_the_most_confident_matching_box_expanded_to_contain_it():
    boxes = np.array(
        [
            [8, 11, 33, 31, 0.6, 1, 0, 0],
            [10, 10, 30, 34, 0.3, 1, 0, 0],  # less confident
            [9, 9, 31, 31, 0.9, 0, 0, 0],  # another class
            [0, 0, 90, 90, 0.9, 1, 0, 0],  # too large
        ]
    )
    findings = [create_loss(10, 10, 30, 30), create_loss(70, 70, 80, 80)]
    matched, unmatched = attach_boxes(findings, boxes, ("crack", "falloff"), FOOTPRINT_PX)
    assert (matched.box_px.bounds, unmatched.box_px) == ((8, 10, 33, 31), None)
