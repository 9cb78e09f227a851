"""Training of the damage and motif detectors."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from ultralytics.utils.torch_utils import ModelEMA

from mural_training.mixed_precision import disable_depthwise_autocast, select_device
from mural_training.networks.registry import Detector, build_detector, get_context_branch
from mural_training.recipes.detection import DetectionRecipe, DetectionStage
from mural_training.samplers.data_loader import create_data_loader
from mural_training.trainers.loop import (
    StepSettings,
    apply_warm_up,
    compute_cosine_rate,
    run_training_loop,
)
from mural_training.trainers.objectives import LOSS_NAMES, build_objective, get_loss_weights
from mural_training.trainers.optimizer import create_optimizers

MIN_STEPS_FOR_EMA = 700  # The EMA of a shorter run is still dominated by the initial weights.
MAX_GRADIENT_NORM = 5.0


def _move_to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Images are transferred as uint8, and scaled to [0, 1] on the device."""
    tensor = tensor.to(device, non_blocking=True)
    return tensor / 255 if tensor.dtype == torch.uint8 else tensor


def _select_pretrained_layers(network: Detector) -> nn.Module:
    """Return the layers that train at the backbone's learning rate."""
    branch = get_context_branch(network)
    encoders = [branch.encoder] if branch else []
    return nn.ModuleList([*network.model[: network.backbone_layer_count], *encoders])


def train_detector(
    recipe: DetectionRecipe,
    sample_batch: Callable[[int, DetectionStage], dict[str, Tensor]],
    checkpoint_path: Path,
    initial_network: Detector | None = None,
) -> tuple[Detector, list[list[float]]]:
    """Run all stages of `recipe`, resuming from `checkpoint_path` if it exists.

    Args:
        recipe: The network and schedule.
        sample_batch: Maps a step and its stage to a batch.
        checkpoint_path: The checkpoint file.
        initial_network: A network to fine-tune instead of the recipe's.

    Returns:
        The network, which is the EMA if the run is long enough, and the `LOSS_NAMES` of each step.
    """
    device = select_device()
    torch.manual_seed(recipe.seed)
    network = initial_network or build_detector(
        recipe.variant, recipe.classes, pretrained=not checkpoint_path.exists()
    )
    network = network.to(device, memory_format=torch.channels_last)
    if device.type == "cpu":
        disable_depthwise_autocast(network)
    stage_by_step = [stage for stage in recipe.stages for _ in range(stage.step_count)]
    rate_by_step = [
        compute_cosine_rate(*stage.learning_rates, step, stage.step_count)
        for stage in recipe.stages
        for step in range(stage.step_count)
    ]
    optimizers = create_optimizers(network, _select_pretrained_layers(network))
    ema = ModelEMA(network, decay=0.997, tau=len(stage_by_step) / 10)
    objective = build_objective(network, ema.ema, recipe)

    def compute_losses(batch: dict[str, Tensor], step: int) -> dict[str, Tensor]:
        batch = {key: _move_to_device(tensor, device) for key, tensor in batch.items()}
        return objective(batch, stage_by_step[step], step)

    def get_step_settings(step: int) -> StepSettings:
        stage, rate = stage_by_step[step], apply_warm_up(rate_by_step[step], step)
        group_rates = (rate * stage.backbone_rate_factor, rate)
        return StepSettings(dict.fromkeys(optimizers, group_rates), get_loss_weights(stage))

    def update_ema(step: int) -> None:
        ema.updates = step  # The decay depends on this counter, which the checkpoint lacks.
        ema.update(network)

    loss_history = run_training_loop(
        network.train(),
        compute_losses,
        partial(create_data_loader, sample_batch, stage_by_step, on_device=recipe.is_mural_recipe),
        optimizers=optimizers,
        step_count=len(stage_by_step),
        loss_names=LOSS_NAMES,
        checkpoint_path=checkpoint_path,
        get_step_settings=get_step_settings,
        max_gradient_norm=MAX_GRADIENT_NORM,
        extra_state={"average": ema.ema},
        after_step=update_ema,
        absent_loss_value=0,
    )
    result = ema.ema if len(stage_by_step) >= MIN_STEPS_FOR_EMA else network.eval()
    return result.cpu(), loss_history
