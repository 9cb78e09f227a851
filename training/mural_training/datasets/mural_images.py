"""Loading of a mural recipe's images, with their labels, onto the training device."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from mural_training.datasets.mural_labels import (
    NEGATIVE_FALLOFF,
    POINT_WEIGHT,
    POSITIVE_CRACK,
    POSITIVE_FALLOFF,
)

RGB_PLANES, TARGET_PLANES, LABEL_PLANES = slice(0, 3), slice(3, 5), slice(5, 9)
ANCHOR_COUNT, ANCHOR_CELL_PX, POSITIVE_ANCHOR_FACTOR = 200, 8, 3
MAX_MULTIPLIER = 5


@dataclass(frozen=True)
class TrainingImage:
    """One image with its supervision.

    Attributes:
        planes: (9, H, W) uint8: `RGB_PLANES`, `TARGET_PLANES` and `LABEL_PLANES`.
        target_weights: The loss weight of the dense crack and falloff targets.
        anchors: (N, 2) labelled positions (x, y), near which some crops are centred.
        multiplier: A factor on the probability of drawing this image.
    """

    planes: Tensor
    target_weights: tuple[float, float]
    anchors: np.ndarray
    multiplier: float = 1


def _sample_anchors(label_weights: np.ndarray) -> np.ndarray:
    positive = label_weights[[POSITIVE_CRACK, POSITIVE_FALLOFF]].sum(0, np.float32)
    weights = POSITIVE_ANCHOR_FACTOR * positive + label_weights[NEGATIVE_FALLOFF]
    scale = 1 / ANCHOR_CELL_PX
    cells = cv2.resize(weights, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    if not (total := cells.sum(dtype=float)):
        return np.empty((0, 2))
    indices = np.random.default_rng(0).choice(cells.size, ANCHOR_COUNT, p=cells.ravel() / total)
    return (np.column_stack(np.unravel_index(indices, cells.shape))[:, ::-1] + 0.5) / scale


def build_training_image(
    rgb: np.ndarray,
    target_weights: tuple[float, float],
    device: torch.device,
    targets: Iterable[np.ndarray] = (),
    label_weights: np.ndarray | None = None,
) -> TrainingImage:
    """Stack (H, W, 3) `rgb`, (H, W) `targets` and `label_weights`. Absent planes are zero."""
    planes = np.zeros((LABEL_PLANES.stop, *rgb.shape[:2]), np.uint8)
    planes[RGB_PLANES] = rgb.transpose(2, 0, 1)
    for plane, target in zip(planes[TARGET_PLANES], targets, strict=False):
        plane[:] = target
    anchors, multiplier = np.empty((0, 2)), 1.0
    if label_weights is not None:
        planes[LABEL_PLANES], anchors = label_weights, _sample_anchors(label_weights)
        loss_point_count = label_weights[POSITIVE_FALLOFF].sum() / POINT_WEIGHT
        multiplier = min(1 + loss_point_count**0.5 / 2, MAX_MULTIPLIER)
    return TrainingImage(torch.from_numpy(planes).to(device), target_weights, anchors, multiplier)
