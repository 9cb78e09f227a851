"""Targets of the box head, in ultralytics' batch format."""

import cv2
import numpy as np
import torch
from torch import Tensor

MIN_BOX_PX = 10
MAX_BOX_COUNT = 12  # Per class and 256 x 256 px. The assigner's run time grows with the count.

ClassBox = tuple[int, float, float, float, float]
"""A class index, then left, top, right and bottom in pixels."""


def find_component_boxes(masks: np.ndarray) -> list[ClassBox]:
    """Return the boxes of the largest connected components of (classes, H, W) boolean `masks`."""
    boxes: list[ClassBox] = []
    for index, mask in enumerate(masks):
        stats = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:]
        stats = stats[stats[:, 2:4].max(1) >= MIN_BOX_PX]
        largest = stats[np.argsort(-stats[:, 4])[: MAX_BOX_COUNT * max(mask.size // 256**2, 1)]]
        boxes += [(index, x, y, x + width, y + height) for x, y, width, height, _ in largest]
    return boxes


def build_box_targets(boxes_by_image: list[list[ClassBox]], size_px: int) -> dict[str, Tensor]:
    """Return `batch_idx`, `cls` and `bboxes`, the last as normalized centres and sizes."""
    rows = [(i, *box) for i, boxes in enumerate(boxes_by_image) for box in boxes]
    table = torch.tensor(rows, dtype=torch.float32).reshape(-1, 6)
    low, high = (table[:, 2:] / size_px).chunk(2, 1)
    bboxes = torch.cat([(low + high) / 2, high - low], 1)
    return {"batch_idx": table[:, 0], "cls": table[:, 1], "bboxes": bboxes}
