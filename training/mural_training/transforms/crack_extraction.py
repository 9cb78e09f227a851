"""Extraction of pixel-accurate cracks from photographs with coarse polygon labels."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely

from mural_core.base.thread_pool import map_parallel
from mural_training.datasets.labels import LabelledImage, rasterize_shapes
from mural_training.datasets.loader import read_dataset
from mural_training.transforms.augmentation import UNLABELLED


@dataclass(frozen=True)
class CrackImage:
    """A photograph of cracked plaster.

    Attributes:
        rgb: The photograph.
        layers: (H, W, 2) uint8: the crack's darkness relative to the background, and its mask.
        target: (H, W) uint8: the mask, with its gaps set to `UNLABELLED`.
        points: (N, 2) positions (x, y) on the crack.
        polygons: The original labels.
    """

    rgb: np.ndarray
    layers: np.ndarray
    target: np.ndarray
    points: np.ndarray
    polygons: list[shapely.Geometry]


def _dilate_square(image: np.ndarray, size_px: int) -> np.ndarray:
    return cv2.dilate(image, np.ones((size_px, size_px), np.uint8))


def extract_crack(image: LabelledImage) -> CrackImage:
    """Refine the polygons of `image` to the dark line inside them."""
    rgb = image.read_pixels()
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    polygons = [label.shape_px for label in image.labels]
    polygon_mask = rasterize_shapes(polygons, grey.shape).view(np.uint8)
    search_mask = _dilate_square(polygon_mask, 5)
    closed = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    background = np.maximum(cv2.medianBlur(closed, 31), 1)
    darkness = np.clip(1 - grey.astype(np.float32) / background - 0.04, 0, 1) * search_mask
    # The threshold is relative to the local maximum, so a crack stays connected where it is faint.
    smoothed = cv2.GaussianBlur(darkness, (0, 0), 0.9)
    mask = (smoothed > 0.5 * _dilate_square(smoothed, 9)) & (smoothed > 0.02) & (search_mask > 0)
    reference_darkness = np.percentile(darkness[mask], 80) if mask.any() else 1
    layers = np.dstack([np.clip(darkness / max(reference_darkness, 0.1), 0, 1), mask]) * 255
    # A labelled region without a dark line holds a faint crack, so it is not a negative.
    is_faint = (polygon_mask > 0) & (_dilate_square(mask.view(np.uint8), 7) == 0)
    target = np.where(is_faint, UNLABELLED, layers[..., 1]).astype(np.uint8)
    return CrackImage(rgb, layers.astype(np.uint8), target, np.argwhere(mask)[::8, ::-1], polygons)


def read_crack_images(roots: list[Path]) -> list[CrackImage]:
    """Return the training images of the data sets in `roots`, whose only class is crack."""
    datasets = [read_dataset(root, ("crack",), {"0": "crack"}) for root in roots]
    return list(map_parallel(extract_crack, [image for x in datasets for image in x.training]))
