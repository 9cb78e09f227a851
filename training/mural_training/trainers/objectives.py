"""The training objective of each detector: a function from a batch to named losses."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mural_training.losses.damage import (
    build_box_criterion,
    compute_pixel_loss,
    compute_shift_loss,
)
from mural_training.losses.motifs import MotifLoss
from mural_training.mixed_precision import enable_mixed_precision
from mural_training.networks.dkr_yolo.network import DkrYolo
from mural_training.networks.registry import Detector
from mural_training.networks.yolo_mural import YoloMural
from mural_training.recipes.detection import DetectionRecipe, DetectionStage
from mural_training.samplers.box_targets import build_box_targets, find_component_boxes
from mural_training.trainers.mural_objective import compute_mural_losses

# These are also the columns of losses.csv.
BOX_LOSS_NAMES = ("box", "class", "dfl")
LOSS_NAMES = (*BOX_LOSS_NAMES, "pixel", "coarse", "shift")
# The box assigner costs as much as the rest of a step, and boxes need less training than outlines.
BOX_STEP_INTERVAL, MAX_BOX_IMAGE_COUNT = 4, 12

Objective = Callable[[dict[str, Tensor], DetectionStage, int], dict[str, Tensor]]


def get_loss_weights(stage: DetectionStage) -> dict[str, float]:
    """Return the weight of each of `LOSS_NAMES` in `stage`."""
    weights = {"pixel": 1, "coarse": 1, "shift": stage.shift_weight}
    return dict.fromkeys(BOX_LOSS_NAMES, stage.box_weight) | weights


def _slice_head_outputs(heads: dict[str, dict[str, Any]], image_count: int) -> dict[str, Any]:
    """Return the box heads' outputs for the first `image_count` images, in float32."""
    return {
        name: {
            "boxes": head["boxes"][:image_count].float(),
            "scores": head["scores"][:image_count].float(),
            "feats": [feature_map[:image_count].detach().float() for feature_map in head["feats"]],
        }
        for name, head in heads.items()
    }


def _build_motif_objective(
    network: DkrYolo, ema_network: DkrYolo, hyperparameters: SimpleNamespace
) -> Objective:
    criterion = MotifLoss(network, hyperparameters)

    def compute_losses(batch: dict[str, Tensor], _: DetectionStage, step: int) -> dict[str, Tensor]:
        for detector in (network, ema_network):
            detector.anneal_temperature(step / hyperparameters.epochs)
        return dict(zip(BOX_LOSS_NAMES, criterion(batch), strict=True))

    return compute_losses


def _build_damage_objective(
    network: YoloMural, hyperparameters: SimpleNamespace, has_outlines: bool
) -> Objective:
    criterion = build_box_criterion(network, hyperparameters)

    def compute_losses(
        batch: dict[str, Tensor], stage: DetectionStage, step: int
    ) -> dict[str, Tensor]:
        criterion.updates = step
        criterion.update()
        images, count = batch["img"], stage.batch_size
        dy, dx = np.random.default_rng(step).integers(stage.crop_px // 5, size=2).tolist()
        if has_shifted_copies := has_outlines and stage.shift_weight:
            images = torch.cat([images, images.roll((dy, dx), (2, 3))])
        with enable_mixed_precision(images.device.type):
            images = images.contiguous(memory_format=torch.channels_last)
            feature_maps = network.compute_feature_maps(images)
            logits = network.compute_pixel_logits(feature_maps).float() if has_outlines else None
        box_losses = criterion(_slice_head_outputs(feature_maps[-1], count), batch)[0] / count
        losses = dict(zip(BOX_LOSS_NAMES, box_losses, strict=True))
        if logits is not None:
            losses["pixel"] = compute_pixel_loss(
                logits[:count], batch["target"], stage.ignore_range, stage.damage_weight
            )
            if has_shifted_copies:
                losses["shift"] = compute_shift_loss(logits[:count], logits[count:], (dy, dx))
        return losses

    return compute_losses


def _build_mural_objective(network: YoloMural, hyperparameters: SimpleNamespace) -> Objective:
    criterion = build_box_criterion(network, hyperparameters)

    def compute_losses(
        batch: dict[str, Tensor], stage: DetectionStage, step: int
    ) -> dict[str, Tensor]:
        losses, heads, logits = compute_mural_losses(network, batch, stage)
        if step % BOX_STEP_INTERVAL or not stage.box_weight:
            return losses
        criterion.updates = step
        criterion.update()
        # Where the dense target is only a prior, the boxes are those of the network's own outlines.
        is_damaged = torch.where(batch["target_weights"] > 0.5, batch["target"] > 0.5, logits > 0)
        masks = is_damaged[:MAX_BOX_IMAGE_COUNT].cpu().numpy()
        targets = build_box_targets([find_component_boxes(x) for x in masks], masks.shape[-1])
        box_losses = criterion(_slice_head_outputs(heads, len(masks)), targets)[0] / len(masks)
        return losses | dict(zip(BOX_LOSS_NAMES, box_losses, strict=True))

    return compute_losses


def build_objective(network: Detector, ema_network: Any, recipe: DetectionRecipe) -> Objective:
    """Return the function that maps a batch, its stage and its step to losses by name."""
    # ultralytics schedules its losses by epoch, so each step counts as one epoch.
    step_count = sum(stage.step_count for stage in recipe.stages)
    hyperparameters = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5, epochs=step_count)
    if isinstance(network, DkrYolo):
        return _build_motif_objective(network, ema_network, hyperparameters)
    if recipe.is_mural_recipe:
        return _build_mural_objective(network, hyperparameters)
    return _build_damage_objective(network, hyperparameters, recipe.settings.outlines)
