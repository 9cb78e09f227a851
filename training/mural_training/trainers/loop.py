"""The resumable training loop. It does not depend on a network, task or batch format."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from tqdm import tqdm

from mural_training.trainers.checkpoints import Checkpoint

WARM_UP_STEP_COUNT = 50

BatchT = TypeVar("BatchT")


@dataclass(frozen=True)
class StepSettings:
    """The hyperparameters of one step.

    Attributes:
        learning_rates: By optimizer name, the rate of each parameter group. An optimizer that is
            not listed keeps its rates.
        loss_weights: The weight of each loss in the total. A loss that is not listed is only
            recorded. None gives every loss a weight of 1.
    """

    learning_rates: Mapping[str, Sequence[float]] = field(default_factory=dict)
    loss_weights: Mapping[str, float] | None = None


def apply_warm_up(learning_rate: float, step: int) -> float:
    """Scale `learning_rate` linearly over the first `WARM_UP_STEP_COUNT` steps."""
    return learning_rate * min((step + 1) / WARM_UP_STEP_COUNT, 1)


def compute_cosine_rate(initial: float, final: float, step: int, step_count: int) -> float:
    """Return the learning rate at `step` of a cosine schedule from `initial` to `final`."""
    return final + (initial - final) * (1 + math.cos(math.pi * step / step_count)) / 2


def run_training_loop(
    module: nn.Module,
    compute_losses: Callable[[BatchT, int], Mapping[str, Tensor]],
    iterate_batches: Callable[[int], Iterable[BatchT]],
    *,
    optimizers: Mapping[str, torch.optim.Optimizer],
    step_count: int,
    loss_names: Sequence[str],
    checkpoint_path: Path | None = None,
    get_step_settings: Callable[[int], StepSettings] = lambda step: StepSettings(),
    max_gradient_norm: float | None = None,
    extra_state: Mapping[str, Any] | None = None,
    after_step: Callable[[int], None] | None = None,
    absent_loss_value: float = math.nan,
) -> list[list[float]]:
    """Train `module` in place for `step_count` steps, resuming from `checkpoint_path`.

    The caller seeds torch, and sets the device and the training mode of `module`.

    Args:
        module: The network to train.
        compute_losses: Maps a batch and its step to scalar losses by name.
        iterate_batches: Maps the first step to run to the batches from that step on. The
            iterable may be infinite.
        optimizers: The optimizers by name. All are stepped after each backward pass.
        step_count: The total number of steps, including those in the checkpoint.
        loss_names: The losses to record, in column order.
        checkpoint_path: If given, it is read at the start if it exists, and written periodically.
        get_step_settings: Maps a step to its learning rates and loss weights.
        max_gradient_norm: If given, the gradient norm of `module` is clipped to it.
        extra_state: Other objects with a `state_dict` to include in the checkpoint, by name.
        after_step: Called with the step after the optimizers, for example to update an EMA.
        absent_loss_value: Recorded for a loss that a step does not compute.

    Returns:
        One row of `loss_names` values for every step.

    Raises:
        MuralError: The checkpoint belongs to a different network.
    """
    components = {"network": module, **optimizers, **(extra_state or {})}
    checkpoint = Checkpoint(checkpoint_path, components, step_count)
    first_step = len(checkpoint.loss_history)
    steps = tqdm(range(first_step, step_count), "Training", mininterval=10)
    batches = iter(iterate_batches(first_step))
    for step in steps:
        losses, settings = compute_losses(next(batches), step), get_step_settings(step)
        weights = settings.loss_weights or dict.fromkeys(losses, 1.0)
        module.zero_grad()
        for optimizer in optimizers.values():
            optimizer.zero_grad()
        terms = [weights[name] * loss for name, loss in losses.items() if name in weights]
        torch.stack(terms).sum().backward()
        if max_gradient_norm is not None:
            nn.utils.clip_grad_norm_(module.parameters(), max_gradient_norm)
        for name, rates in settings.learning_rates.items():
            for group, rate in zip(optimizers[name].param_groups, rates, strict=True):
                group["lr"] = rate
        for optimizer in optimizers.values():
            optimizer.step()
        if after_step:
            after_step(step)
        checkpoint.record_step(
            [losses[name].item() if name in losses else absent_loss_value for name in loss_names]
        )
    return checkpoint.loss_history
