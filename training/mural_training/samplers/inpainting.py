"""Training crops with random holes, for the inpainting generator."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor

from mural_training.datasets.inpainting_murals import Mural
from mural_training.recipes.inpainting import InpaintingRecipe, InpaintingStage
from mural_training.samplers.data_loader import stack_images
from mural_training.transforms.augmentation import (
    apply_photometric_jitter,
    choose_item,
    sample_crop_affine,
    sample_log_uniform,
    warp_image,
)
from mural_training.transforms.random_masks import MaskLibrary, generate_training_mask

MAX_ATTEMPT_COUNT = 4
MAX_DAMAGE_FRACTION = 0.15
CALIBRATION_CROP_COUNT, CALIBRATION_CROP_PX = 32, 320


class InpaintingSampler:
    """Samples crops of `murals` and `intact_murals`, with holes drawn from `mask_library`."""

    def __init__(
        self,
        recipe: InpaintingRecipe,
        murals: list[Mural],
        intact_murals: list[Mural],
        mask_library: MaskLibrary,
    ) -> None:
        self._recipe, self._mask_library = recipe, mask_library
        self._murals, self._intact_murals = murals, intact_murals
        # The weight is sublinear in the intact area, so that a few large walls do not dominate.
        weights = np.array([np.count_nonzero(x.damage_mask == 0) + 1 for x in murals]) ** 0.6
        self._mural_probabilities = weights / weights.sum()

    def _crop_mural(self, rng: Generator, size_px: int) -> tuple[np.ndarray, np.ndarray]:
        if self._intact_murals and rng.random() < self._recipe.data.intact_fraction:
            mural = choose_item(rng, self._intact_murals)
        else:
            mural = self._murals[rng.choice(len(self._murals), p=self._mural_probabilities)]
        # Resampling blurs the texture, so half of the crops keep their native scale.
        zoom = 1 if rng.random() < 0.5 else sample_log_uniform(rng, 0.6, 1.7)
        affine = sample_crop_affine(rng, mural.rgb, size_px / zoom / 2, zoom, size_px)
        damage_mask = warp_image(mural.damage_mask, affine, size_px, fill_value=255)
        return warp_image(mural.rgb, affine, size_px), damage_mask

    def _sample_crop(self, rng: Generator, size_px: int) -> np.ndarray:
        """Return RGB, the hole mask and the damage mask as one (size_px, size_px, 5) array."""
        for _ in range(MAX_ATTEMPT_COUNT):
            rgb, damage_mask = self._crop_mural(rng, size_px)
            is_mostly_intact = (
                cv2.countNonZero(damage_mask) < MAX_DAMAGE_FRACTION * damage_mask.size
            )
            if is_mostly_intact and rgb[::8, ::8, 1].std() > 3:
                break
        if rng.random() < 0.35:
            rgb = apply_photometric_jitter(rng, rgb)
        if rng.random() < 0.15:
            rgb = rgb[..., rng.permutation(3)]
        hole_mask = generate_training_mask(rng, self._mask_library, size_px)
        return np.dstack([rgb, hole_mask, damage_mask])

    def _sample_tensors(self, step: int, size_px: int, count: int) -> tuple[Tensor, Tensor, Tensor]:
        rng = np.random.default_rng([self._recipe.seed, step])
        crops = stack_images([self._sample_crop(rng, size_px) for _ in range(count)])
        rgb, hole_mask, damage_mask = crops.split([3, 1, 1], 1)
        return rgb.contiguous() / 127.5 - 1, (hole_mask > 0).float(), (damage_mask > 0).float()

    def sample_batch(self, step: int, stage: InpaintingStage) -> tuple[Tensor, Tensor, Tensor]:
        """Return images in [-1, 1], hole masks and damage masks, each (B, C, H, W)."""
        return self._sample_tensors(step, stage.crop_px, stage.batch_size)

    def iterate_calibration_samples(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield single images with their hole masks, for int8 calibration."""
        for step in range(CALIBRATION_CROP_COUNT):
            yield self._sample_tensors(step, CALIBRATION_CROP_PX, 1)[:2]
