"""The objective of a damage detector that trains on sparse labels and dense soft targets."""

from typing import Any

import torch
from torch import Tensor

from mural_training import CRACK, FALLOFF
from mural_training.losses.damage import compute_weighted_dice, sum_cross_entropy
from mural_training.mixed_precision import enable_mixed_precision
from mural_training.networks.context_branch import CONTEXT_STRIDE_PX
from mural_training.networks.yolo_mural import YoloMural
from mural_training.recipes.detection import DetectionStage

TARGET_WEIGHT, DICE_WEIGHT, COARSE_WEIGHT = 2.0, 0.15, 0.7
EPSILON = 0.01


def _compute_context(network: YoloMural, batch: dict[str, Tensor]) -> Tensor | None:
    if network.context_branch is None:
        return None
    if "tokens" in batch:
        return network.context_branch(batch["tokens"].float())
    return network.compute_context(batch["img"])


def _crop_context(context: Tensor, origins: Tensor, patch_px: int) -> Tensor:
    size, starts = patch_px // CONTEXT_STRIDE_PX, (origins // CONTEXT_STRIDE_PX).tolist()
    pairs = zip(context, starts, strict=True)
    return torch.stack([crop[:, y : y + size, x : x + size] for crop, (y, x) in pairs])


def compute_mural_losses(
    network: YoloMural, batch: dict[str, Tensor], stage: DetectionStage
) -> tuple[dict[str, Tensor], Any, Tensor]:
    """Return the `pixel` and `coarse` losses of a batch, the box head's output and the logits.

    The coarse loss makes the context predict losses by itself, so that the convolutional network
    refines edges and does not learn the training walls' colours.
    """
    images = batch["img"].contiguous(memory_format=torch.channels_last)
    with enable_mixed_precision(images.device.type):
        context = patch_context = _compute_context(network, batch)
        if context is not None and stage.patch_px:
            patch_context = _crop_context(context, batch["origins"], stage.patch_px)
        feature_maps = network.compute_feature_maps(images, patch_context)
        logits = network.compute_pixel_logits(feature_maps).float()
    positive, negative = batch["label_weights"].chunk(2, 1)
    label_mass = positive[:, FALLOFF].sum() + negative[:, FALLOFF].sum() + 1
    label_loss = sum_cross_entropy(logits, positive, negative) / label_mass
    weights, targets = batch["target_weights"], batch["target"]
    target_loss = sum_cross_entropy(logits, weights * targets, weights * (1 - targets))
    dice = compute_weighted_dice(logits[:, CRACK], targets[:, CRACK], weights[:, CRACK])
    target_loss = TARGET_WEIGHT * target_loss / logits[:, 0].numel() + DICE_WEIGHT * dice
    losses = {"pixel": stage.label_weight * label_loss + target_loss}
    if context is not None:
        coarse = context[:, FALLOFF - len(network.classes)].float()
        planes = batch["coarse_weights"].unbind(1)
        label_mass = (planes[0] + planes[1]).sum() + EPSILON
        label_loss = sum_cross_entropy(coarse, *planes[:2]) / label_mass
        target_loss = TARGET_WEIGHT * sum_cross_entropy(coarse, *planes[2:]) / coarse.numel()
        losses["coarse"] = COARSE_WEIGHT * (stage.label_weight * label_loss + target_loss)
    return losses, feature_maps[-1], logits
