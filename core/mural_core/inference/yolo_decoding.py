"""Decoders that convert the raw outputs of each model format to a `Prediction`."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from mural_core.inference.metadata import ModelMetadata

NMS_IOU_THRESHOLD = 0.45
MIN_BOX_CONFIDENCE = 0.05  # low, because such a box is used only if it matches an outline
EMPTY_BOXES = np.empty((0, 6), np.float32)


@dataclass(frozen=True)
class Prediction:
    """A model's output for one tile.

    Attributes:
        scores: (classes, H, W) uint8, or None for a box-only model.
        boxes: (N, 6) rows of x0, y0, x1, y1, confidence and class index.
    """

    scores: np.ndarray | None
    boxes: np.ndarray


Decoder = Callable[[list[np.ndarray], ModelMetadata, float], Prediction]
"""Takes the outputs without their batch axis, the metadata and the score threshold."""


def decode_score_outputs(
    outputs: list[np.ndarray], metadata: ModelMetadata, threshold: float
) -> Prediction:
    """Decode native per-pixel scores, optionally followed by the output of a box head."""
    if len(outputs) == 1:
        return Prediction(outputs[0], EMPTY_BOXES)
    scores, box_output = outputs
    # Not `len(metadata.classes)`: the box head lacks the classes that adaptation added.
    class_count = len(box_output) - 4
    return Prediction(scores, decode_boxes(box_output, class_count, 0, MIN_BOX_CONFIDENCE))


def decode_detect_outputs(
    outputs: list[np.ndarray], metadata: ModelMetadata, threshold: float
) -> Prediction:
    """Decode the output of a box-only model."""
    return Prediction(None, decode_boxes(outputs[0], len(metadata.classes), 0, threshold))


def decode_segment_outputs(
    outputs: list[np.ndarray], metadata: ModelMetadata, threshold: float
) -> Prediction:
    """Decode the instances and mask prototypes of an ultralytics `segment` export."""
    (box_output, prototypes), class_count = outputs, len(metadata.classes)
    instances = decode_boxes(box_output, class_count, len(prototypes), threshold)
    scores = decode_masks(instances, prototypes, class_count, metadata.tile_shape)
    return Prediction(scores, EMPTY_BOXES)


def decode_boxes(
    output: np.ndarray, class_count: int, coefficient_count: int, min_confidence: float
) -> np.ndarray:
    """Return rows of x0, y0, x1, y1, confidence, class index and mask coefficients.

    An end-to-end export already outputs such rows. The default export outputs one column per
    anchor (centre, size, class scores, coefficients), which needs non-maximum suppression.
    """
    output = output.astype(np.float32)
    if output.shape[1] == 6 + coefficient_count:
        return output[output[:, 4] >= min_confidence]
    anchors = output.T[output[4 : 4 + class_count].max(0) >= min_confidence]
    centres, sizes, scores, coefficients = np.split(anchors, [2, 4, 4 + class_count], 1)
    confidences, labels, origins = scores.max(1), scores.argmax(1), centres - sizes / 2
    keep_indices = cv2.dnn.NMSBoxesBatched(
        np.c_[origins, sizes].tolist(), confidences.tolist(), labels.tolist(), 0, NMS_IOU_THRESHOLD
    )
    rows = np.c_[origins, origins + sizes, confidences, labels, coefficients]
    return rows[np.array(keep_indices, int)]


def decode_masks(
    instances: np.ndarray, prototypes: np.ndarray, class_count: int, shape: tuple[int, int]
) -> np.ndarray:
    """Return (classes, H, W) uint8 scores in which each instance mask has its confidence."""
    scores = np.zeros((class_count, *shape), np.uint8)
    for instance in instances:
        x0, y0, x1, y1 = np.clip(np.rint(instance[:4]), 0, shape[::-1] * 2).astype(int)
        logits = np.tensordot(instance[6:].astype(np.float32), prototypes.astype(np.float32), 1)
        mask = cv2.resize(logits, shape[::-1])[y0:y1, x0:x1] > 0
        box_scores = scores[int(instance[5]), y0:y1, x0:x1]
        box_scores[mask] = np.maximum(box_scores[mask], np.ceil(instance[4] * 255))
    return scores
