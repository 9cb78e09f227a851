"""YOLO Mural's losses: Inner-SIoU for boxes, and cross-entropy and Dice for pixels."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from ultralytics.utils.loss import BboxLoss, E2ELoss
from ultralytics.utils.tal import bbox2dist

from mural_training.networks.yolo_mural import YoloMural

EPSILON = 1e-7
TILE_BORDER_PX = 16  # The engine fades out this border of each tile.


def compute_inner_siou_loss(boxes: Tensor, targets: Tensor, ratio: float) -> Tensor:
    """Return SIoU (Gevorgyan 2022) on boxes scaled by `ratio` (Zhang et al. 2023).

    (N, 4) xyxy boxes and targets -> (N,).
    """
    (low, high), (target_low, target_high) = boxes.float().chunk(2, 1), targets.float().chunk(2, 1)
    size, target_size = high - low, target_high - target_low
    offset = (target_low + target_high - low - high) / 2
    half_size, target_half_size = size * ratio / 2, target_size * ratio / 2
    overlap_high = torch.minimum(half_size, offset + target_half_size)
    overlap_low = torch.maximum(-half_size, offset - target_half_size)
    intersection = (overlap_high - overlap_low).clamp(min=0).prod(1)
    union = ratio**2 * (size.prod(1) + target_size.prod(1)) - intersection
    enclosing_size = torch.maximum(high, target_high) - torch.minimum(low, target_low)
    angle_cost = 2 * offset.prod(1, keepdim=True).abs() / (offset.square().sum(1, True) + EPSILON)
    distance_cost = 1 - torch.exp((angle_cost - 2) * (offset / (enclosing_size + EPSILON)).square())
    size_error = (size - target_size).abs() / (torch.maximum(size, target_size) + EPSILON)
    shape_cost = (1 - torch.exp(-size_error)) ** 4
    return 1 - intersection / (union + EPSILON) + (distance_cost + shape_cost).sum(1) / 2


class InnerSiouLoss(BboxLoss):
    """Ultralytics' box loss, with Inner-SIoU instead of CIoU."""

    def __init__(self, bin_count: int, ratio: float) -> None:
        super().__init__(bin_count)
        self.bin_count, self.ratio = bin_count, ratio

    def forward(
        self,
        distributions: Tensor,
        boxes: Tensor,
        anchors: Tensor,
        targets: Tensor,
        scores: Tensor,
        total_score: Tensor,
        foreground: Tensor,
        *_: Tensor,
    ) -> tuple[Tensor, Tensor]:
        weights = scores[foreground].sum(1) / total_score
        iou_loss = compute_inner_siou_loss(boxes[foreground], targets[foreground], self.ratio)
        distances = bbox2dist(anchors, targets, self.bin_count - 1)[foreground]
        focal_loss = self.dfl_loss(distributions[foreground].view(-1, self.bin_count), distances)
        return iou_loss @ weights, focal_loss.view(-1) @ weights


def build_box_criterion(network: YoloMural, hyperparameters: Any) -> E2ELoss:
    """Return the loss of both box heads. `hyperparameters` has ultralytics' gains and `epochs`."""
    network.args = hyperparameters
    criterion = E2ELoss(network)
    if ratio := network.variant.inner_ratio:
        for head in (criterion.one2many, criterion.one2one):
            head.bbox_loss = InnerSiouLoss(head.reg_max, ratio)
    return criterion


def compute_pixel_loss(
    logits: Tensor, probabilities: Tensor, ignore_range: tuple[float, float], damage_weight: float
) -> Tensor:
    """Return the sum of weighted cross-entropy and Dice loss.

    Args:
        logits: The (B, classes, H, W) prediction.
        probabilities: The (B, classes, H, W) target.
        ignore_range: Pixels whose target is in this closed range are excluded.
        damage_weight: The cross-entropy weight of a damaged pixel relative to an intact one.
    """
    valid_mask = ((probabilities < ignore_range[0]) | (probabilities > ignore_range[1])).float()
    # The contrast stretch sharpens the mask edges that resampling has blurred.
    target = ((probabilities - 0.5) * 1.6 + 0.5).clamp(0, 1)
    cross_entropy = functional.binary_cross_entropy_with_logits(
        logits, target, valid_mask * (1 + (damage_weight - 1) * (probabilities > 0.5))
    )
    predicted, expected = logits.sigmoid() * valid_mask, target * valid_mask
    axes = (0, 2, 3)
    intersection = (predicted * expected).sum(axes)
    dice = (2 * intersection + 1) / (predicted.sum(axes) + expected.sum(axes) + 1)
    return 4 * cross_entropy + (1 - dice).mean()


def compute_shift_loss(logits: Tensor, shifted_logits: Tensor, shift_px: tuple[int, int]) -> Tensor:
    """Return the consistency loss between crops and copies rolled by `shift_px`, (dy, dx)."""
    (dy, dx), (height, width) = shift_px, logits.shape[2:]
    aligned_logits = shifted_logits.roll((-dy, -dx), (2, 3))
    # Uncertain pixels weigh most. The weight is detached, because otherwise the network minimizes
    # the loss by predicting no damage.
    probability = ((logits + aligned_logits) / 2).sigmoid().detach()
    errors = probability * (1 - probability) * (logits - aligned_logits).square()
    border = TILE_BORDER_PX
    return errors[..., border : height - dy - border, border : width - dx - border].mean()


def sum_cross_entropy(logits: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """Return the summed cross-entropy, given each pixel's weights as a positive and a negative."""
    return (positive * functional.softplus(-logits) + negative * functional.softplus(logits)).sum()


def compute_weighted_dice(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return 1 minus the Dice coefficient of a whole batch, with per-pixel `weights`."""
    predicted, expected = logits.sigmoid(), weights * targets
    total = (predicted * weights).sum() + expected.sum()
    return 1 - (2 * (predicted * expected).sum() + 1) / (total + 1)
