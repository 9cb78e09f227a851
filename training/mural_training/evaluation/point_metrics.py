"""Scores and calibration of loss outlines from uniformly random labelled points."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mural_training import FALLOFF, PADDING_LEVEL
from mural_training.datasets.labels import read_rgb
from mural_training.datasets.mural_labels import MuralLabels
from mural_training.mixed_precision import enable_mixed_precision
from mural_training.networks.yolo_mural import YoloMural

MARGIN_PX, SIZE_STEP_PX = 64, 32
VIEW_OFFSET_PX = 37  # moves the token grid between views


@torch.no_grad()
def predict_probabilities(
    network: YoloMural, rgb: np.ndarray, zooms: tuple[float, ...] = (1,)
) -> Tensor:
    """Return (classes, H, W) probabilities, averaged over one view per zoom.

    Each view has another rotation and token grid, and the views after the fourth are mirrored.
    """
    device = next(network.parameters()).device
    image = torch.from_numpy(rgb).to(device).permute(2, 0, 1)[None] / 255
    views = []
    for index, zoom in enumerate(zooms):
        view = functional.interpolate(image, scale_factor=zoom, mode="bicubic", antialias=True)
        mirrored_axes = [3] * (index > 3)
        view = view.clamp(0, 1).rot90(index, (2, 3)).flip(mirrored_axes)
        (height, width), start = view.shape[2:], MARGIN_PX + index * VIEW_OFFSET_PX % 128
        right, bottom = (MARGIN_PX + -(start + size) % SIZE_STEP_PX for size in (width, height))
        view = functional.pad(view, (start, right, start, bottom), value=PADDING_LEVEL)
        with enable_mixed_precision(device.type):
            logits = network.run_both_heads(view.contiguous(memory_format=torch.channels_last))[1]
        logits = logits[..., start : start + height, start : start + width].float()
        restored = logits.sigmoid().flip(mirrored_axes).rot90(-index, (2, 3))
        views.append(
            functional.interpolate(restored, rgb.shape[:2], mode="bilinear", antialias=True)
        )
    return torch.cat(views).mean(0)


def predict_point_logits(network: YoloMural, labels: Mapping[Path, MuralLabels]) -> np.ndarray:
    """Return one row (falloff logit, 1 for a loss or 0 for paint) per random point."""
    rows = []
    for path, image_labels in labels.items():
        if points := image_labels.list_random_points():
            logits = predict_probabilities(network, read_rgb(path))[FALLOFF].logit(1e-6).cpu()
            rows += [(logits[y, x].item(), is_loss) for x, y, is_loss in points]
    return np.array(rows).reshape(-1, 2)


def fit_logit_offset(points: np.ndarray) -> float:
    """Return the offset at which as many `points` are detected as are labelled as loss."""
    logits, is_loss = points.T
    return -float(np.quantile(logits, 1 - is_loss.mean()))


def score_points(points: np.ndarray) -> dict[str, float]:
    """Return the IoU and the detected-to-true area ratio that `points` estimate."""
    is_detected, is_loss = points.T > 0
    return {
        "iou": (is_detected & is_loss).sum() / max((is_detected | is_loss).sum(), 1),
        "area_ratio": is_detected.sum() / max(is_loss.sum(), 1),
        "loss_point_count": int(is_loss.sum()),
        "point_count": len(points),
    }
