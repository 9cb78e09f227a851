"""Sparse labels on real murals, and their rasterization as per-pixel loss weights."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

POSITIVE_CRACK, POSITIVE_FALLOFF, NEGATIVE_CRACK, NEGATIVE_FALLOFF = range(4)
POINT_PX = 3
POINT_WEIGHT = 255 * POINT_PX**2
"""The summed weight of the pixels of one random point."""

# A point that a labeller picked is an easy or an ambiguous case, and counts less than a random one.
PICKED_POINT_LEVEL = 128
WINDOW_LEVEL, OUTLINE_BAND_LEVEL, CRACK_LINE_LEVEL = 3, 4, 40
REGION_LEVEL_PX = 190  # divided by a region's side, so that its weight grows with its side only
OUTLINE_BAND_PX, CRACK_GAP_PX, CRACK_BAND_PX = 3, 4, 9
POINT_CHANNELS = {
    "crack": [POSITIVE_CRACK],
    "falloff": [POSITIVE_FALLOFF],
    "paint": [NEGATIVE_CRACK, NEGATIVE_FALLOFF],
}


@dataclass
class MuralLabels:
    """The labels of one image. Each maps a key of the label format to its entries.

    Attributes:
        picked: Labels at positions that the labeller chose.
        random: Labels at uniformly random positions, which also estimate areas.
    """

    picked: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    random: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))

    def list_random_points(self) -> list[tuple[int, int, bool]]:
        """Return (x, y, is_loss) for each random point on a loss or on paint."""
        return [
            (round(x), round(y), key == "falloff")
            for key in ("falloff", "paint")
            for x, y in self.random[key]
        ]


def read_mural_labels(
    picked_files: Iterable[Path], random_files: Iterable[Path], root: Path
) -> dict[Path, MuralLabels]:
    """Merge label files by image.

    An image path is relative to the label file's directory if it exists there, or else to `root`.
    """
    labels: dict[Path, MuralLabels] = defaultdict(MuralLabels)
    for paths, is_random in ((picked_files, False), (random_files, True)):
        for path in paths:
            for entry in json.loads(path.read_text(encoding="utf-8")):
                sibling = path.parent / entry["image"]
                image_labels = labels[sibling if sibling.exists() else root / entry["image"]]
                merged = image_labels.random if is_random else image_labels.picked
                for key, values in entry.items():
                    if isinstance(values, list):
                        merged[key] += values
    return dict(labels)


def _to_rings(rings: Iterable[Any]) -> list[np.ndarray]:
    return [np.rint(ring).astype(np.int32) for ring in rings]


def _box_to_ring(box: list[int]) -> list[list[int]]:
    left, top, right, bottom = box
    return [[left, top], [right - 1, top], [right - 1, bottom - 1], [left, bottom - 1]]


def _fill_regions(plane: np.ndarray, polygons: Iterable[Any]) -> None:
    for polygon in polygons:
        rings = _to_rings(polygon)
        side_px = max(cv2.contourArea(rings[0]), POINT_PX**2) ** 0.5
        cv2.fillPoly(plane, rings, int(np.ceil(REGION_LEVEL_PX / side_px)))


def _dilate_mask(mask: np.ndarray, radius_px: int) -> np.ndarray:
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius_px + 1,) * 2)
    return cv2.dilate(mask.astype(np.uint8), kernel) > 0


def _draw_outlines(weights: np.ndarray, labels: dict[str, list[Any]]) -> None:
    """Draw exact outlines, with paint in a band around each and elsewhere in a complete window."""
    inside = np.zeros_like(weights[0])
    _fill_regions(inside, labels["falloff_outlines"])
    levels = _dilate_mask(inside > 0, OUTLINE_BAND_PX) * np.uint8(OUTLINE_BAND_LEVEL // 2)
    levels[inside > 0] = np.minimum(inside[inside > 0], OUTLINE_BAND_LEVEL)
    for left, top, right, bottom in labels["complete_windows"]:
        levels[top:bottom, left:right] = WINDOW_LEVEL
    is_labelled = levels > 0
    weights[POSITIVE_FALLOFF][is_labelled] = (levels * (inside > 0))[is_labelled]
    weights[NEGATIVE_FALLOFF][is_labelled] = (levels * (inside == 0))[is_labelled]


def _draw_crack_lines(weights: np.ndarray, lines: list[Any]) -> None:
    """Draw centrelines, with no crack in a band on each side. The gap allows for the width."""
    centre = cv2.polylines(np.zeros_like(weights[0]), _to_rings(lines), False, 1) > 0
    weights[NEGATIVE_CRACK][_dilate_mask(centre, CRACK_BAND_PX)] = OUTLINE_BAND_LEVEL
    weights[NEGATIVE_CRACK][_dilate_mask(centre, CRACK_GAP_PX - 1)] = 0
    weights[POSITIVE_CRACK][centre] = CRACK_LINE_LEVEL


def rasterize_labels(labels: MuralLabels, shape: tuple[int, int]) -> np.ndarray:
    """Return (4, H, W) uint8 weights: positive for crack and falloff, then negative for both."""
    weights = np.zeros((4, *shape), np.uint8)
    picked = labels.picked
    paint = [[ring] for ring in picked["paint_polygons"] + [*map(_box_to_ring, picked["intact"])]]
    no_crack = [[_box_to_ring(box)] for box in picked["no_crack_boxes"]]
    _fill_regions(weights[NEGATIVE_FALLOFF], picked["paint_regions"] + paint)
    _fill_regions(weights[NEGATIVE_CRACK], paint + no_crack)
    _fill_regions(weights[POSITIVE_FALLOFF], [[ring] for ring in picked["falloff_polygons"]])
    _draw_outlines(weights, picked)
    _draw_crack_lines(weights, picked["crack_lines"])
    radius = POINT_PX // 2
    for points, level in ((picked, PICKED_POINT_LEVEL), (labels.random, 255)):
        for key, channels in POINT_CHANNELS.items():
            for x, y in np.rint(points[key]).astype(int):
                rows, columns = (slice(max(i - radius, 0), i + radius + 1) for i in (y, x))
                weights[channels, rows, columns] = level
    return weights
