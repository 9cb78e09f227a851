"""Adversarial training of the inpainting generator."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import get_args

import torch
from torch import Tensor, nn
from torch.optim import swa_utils

from mural_training.losses.inpainting import (
    FeatureLosses,
    compute_adversarial_loss,
    compute_discriminator_loss,
    compute_rms_loss,
)
from mural_training.mixed_precision import enable_mixed_precision, select_device
from mural_training.networks.aot_gan.discriminator import Discriminator
from mural_training.networks.aot_gan.generator import composite_images
from mural_training.recipes.inpainting import GeneratorLoss, InpaintingRecipe, InpaintingStage
from mural_training.samplers.data_loader import create_data_loader
from mural_training.trainers.loop import StepSettings, apply_warm_up, run_training_loop
from mural_training.trainers.optimizer import Muon

PAPER_BETAS = (0.5, 0.999)
EMA_DECAY = 0.99
MAX_GRADIENT_NORM = 1.0
LOSS_NAMES: tuple[str, ...] = (*get_args(GeneratorLoss), "discriminator")


def _create_generator_optimizers(
    generator: nn.Module, name: str
) -> dict[str, torch.optim.Optimizer]:
    if name == "adam":
        return {"adam": torch.optim.Adam(generator.parameters(), betas=PAPER_BETAS)}
    # Muon suits hidden layers only, so Adam updates the output kernel and the biases.
    *hidden_kernels, output_kernel = (x for x in generator.parameters() if x.ndim > 1)
    biases = [parameter for parameter in generator.parameters() if parameter.ndim == 1]
    adam = torch.optim.Adam([output_kernel, *biases], betas=(0.9, 0.99), fused=True)
    return {"muon": Muon([{"params": hidden_kernels}]), "adam": adam}


class InpaintingObjective:
    """Moves `generator` to the training device, and builds the networks that its losses need."""

    def __init__(self, recipe: InpaintingRecipe, generator: nn.Module) -> None:
        self.device = select_device()
        self.generator = self._move_to_device(generator)
        self.discriminator = self._move_to_device(Discriminator(recipe.discriminator.channels))
        self._blur_px = recipe.discriminator.blur_px
        # Loaded before the first step, so that a failed download does not end a run hours later.
        if any(stage.has_feature_losses for stage in recipe.stages):
            self._feature_losses = self._move_to_device(FeatureLosses(recipe.features))

    def _move_to_device(self, network: nn.Module) -> nn.Module:
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def compute_losses(
        self, stage: InpaintingStage, image: Tensor, hole_mask: Tensor, damage_mask: Tensor
    ) -> dict[str, Tensor]:
        """Return the losses of a batch. None depends on the pixels under `damage_mask`.

        Those pixels are masked in the generator's input, as neighbouring findings are during
        restoration. In the target they are replaced by the generator's detached output.
        """
        with enable_mixed_precision(self.device.type):
            output = self.generator(image, torch.maximum(hole_mask, damage_mask)).float()
        target = composite_images(image, output.detach(), damage_mask)
        output = composite_images(output, output.detach(), damage_mask)
        losses = {"l1": (output - target).abs().mean(), "rms": compute_rms_loss(output - target)}
        if stage.has_feature_losses:
            losses |= self._feature_losses(output, target)
        if "adversarial" in stage.loss_weights:
            intact_mask = 1 - damage_mask
            composite = composite_images(target, output, hole_mask)
            with enable_mixed_precision(self.device.type):
                scores = self.discriminator(torch.cat([composite.detach(), target]))
            # The discriminator is frozen here, so that the generator's loss does not train it.
            with enable_mixed_precision(self.device.type):
                composite_scores = self.discriminator.requires_grad_(False)(composite)
            self.discriminator.requires_grad_(True)
            fake_scores, real_scores = scores.chunk(2)
            losses["discriminator"] = compute_discriminator_loss(
                fake_scores, real_scores, hole_mask, intact_mask, self._blur_px
            )
            losses["adversarial"] = compute_adversarial_loss(
                composite_scores, hole_mask * intact_mask
            )
        return losses


def train_generator(
    recipe: InpaintingRecipe,
    sample_batch: Callable[[int, InpaintingStage], Sequence[Tensor]],
    checkpoint_path: Path,
    initial_generator: nn.Module | None = None,
) -> tuple[nn.Module, list[list[float]]]:
    """Run all stages of `recipe`, resuming from `checkpoint_path` if it exists.

    Args:
        recipe: The networks, losses and schedule.
        sample_batch: Maps a step and its stage to images, hole masks and damage masks.
        checkpoint_path: The checkpoint file.
        initial_generator: A generator to fine-tune instead of a new one.

    Returns:
        The EMA of the generator, and the `LOSS_NAMES` of each step, with NaN for unused losses.
    """
    torch.manual_seed(recipe.seed)
    generator = initial_generator or recipe.generator.build_generator()
    objective = InpaintingObjective(recipe, generator)
    ema = swa_utils.AveragedModel(generator, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(EMA_DECAY))
    pixel_loss_ema = deepcopy(ema)
    generator_optimizers = _create_generator_optimizers(generator, recipe.optimizer)
    discriminator_optimizer = torch.optim.Adam(
        objective.discriminator.parameters(), recipe.discriminator.learning_rate, PAPER_BETAS
    )
    stage_by_step = [stage for stage in recipe.stages for _ in range(stage.step_count)]
    progress_by_step = [i / x.step_count for x in recipe.stages for i in range(x.step_count)]

    def compute_losses(batch: Sequence[Tensor], step: int) -> dict[str, Tensor]:
        tensors = (tensor.to(objective.device, non_blocking=True) for tensor in batch)
        return objective.compute_losses(stage_by_step[step], *tensors)

    def get_step_settings(step: int) -> StepSettings:
        stage = stage_by_step[step]
        initial_rate, final_rate = stage.learning_rates
        rate = initial_rate + progress_by_step[step] * (final_rate - initial_rate)
        return StepSettings(
            dict.fromkeys(generator_optimizers, (apply_warm_up(rate, step),)),
            dict([*stage.loss_weights.items(), ("discriminator", 1.0)]),
        )

    def update_emas(step: int) -> None:
        ema.update_parameters(generator)
        if stage_by_step[step].has_only_pixel_losses:
            pixel_loss_ema.update_parameters(generator)

    loss_history = run_training_loop(
        generator,
        compute_losses,
        partial(create_data_loader, sample_batch, stage_by_step),
        optimizers=generator_optimizers | {"discriminator_adam": discriminator_optimizer},
        step_count=len(stage_by_step),
        loss_names=LOSS_NAMES,
        checkpoint_path=checkpoint_path,
        get_step_settings=get_step_settings,
        max_gradient_norm=MAX_GRADIENT_NORM,
        extra_state={
            "discriminator": objective.discriminator,
            "average": ema,
            "pixel_loss_average": pixel_loss_ema,
        },
        after_step=update_emas,
    )
    # Network interpolation (Wang et al. 2018, ESRGAN) reduces the artefacts of a short GAN run.
    for final, pixel_only in zip(ema.parameters(), pixel_loss_ema.parameters(), strict=True):
        final.data.lerp_(pixel_only.data, recipe.interpolation_weight)
    return ema.module.cpu(), loss_history
