"""Batches of mural crops, cut and augmented on the training device."""

from dataclasses import fields
from functools import cache

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from mural_training.datasets.mural_images import (
    LABEL_PLANES,
    RGB_PLANES,
    TARGET_PLANES,
    TrainingImage,
)
from mural_training.recipes.detection import DetectionStage, SourceKind
from mural_training.transforms.camera_effects import add_mosaic_border, simulate_camera
from mural_training.transforms.copy_paste import (
    CropBatch,
    paste_cracks,
    paste_distractors,
    paste_losses,
)
from mural_training.transforms.paste_assets import PasteAssets
from mural_training.transforms.random_fields import BatchRandom

NATIVE_ZOOM_FRACTION = 0.3  # resampling softens an image, and a survey gets it unsoftened
ROTATED_FRACTION = 0.25
BORDER_FRACTION = 0.15
MAX_REFLECTION_PX = 4096
AREA_EXPONENT = 0.6  # large images are drawn more often, but do not crowd out the other walls


@cache
def _build_reflection(length: int, device: torch.device) -> Tensor:
    """Return the source index of each position from -MAX_REFLECTION_PX on a mirrored axis."""
    return torch.from_numpy(np.pad(np.arange(length), MAX_REFLECTION_PX, "symmetric")).to(device)


def _cut_crop(
    rng: Generator, image: TrainingImage, zoom: float, size_px: int, anchor_fraction: float
) -> Tensor:
    planes, span_px = image.planes, round(size_px / zoom)
    shape = np.array(planes.shape[1:])
    starts = rng.uniform(-0.15, 1.15, 2).clip(0, 1) * (shape - span_px)
    if len(image.anchors) and rng.random() < anchor_fraction:
        anchor = image.anchors[rng.integers(len(image.anchors))]
        starts = anchor[::-1] - rng.uniform(0.1, 0.9, 2) * span_px
    rows, columns = (
        _build_reflection(length, planes.device)[MAX_REFLECTION_PX + int(start) :][:span_px]
        for length, start in zip(shape.tolist(), starts, strict=True)
    )
    crop = planes.index_select(1, rows).index_select(2, columns)[None].float()
    if span_px == size_px:
        return crop
    return functional.interpolate(crop, size_px, mode="bicubic", antialias=True)


def _orient_crops(random: BatchRandom, crops: Tensor) -> Tensor:
    """Flip and transpose at random, and rotate the last crops by any angle."""
    crops = torch.where(random.draw_flags(0.5), crops.mT, crops)
    for axis in (2, 3):
        crops = torch.where(random.draw_flags(0.5), crops.flip(axis), crops)
    if count := int(random.count * ROTATED_FRACTION):
        x, y = BatchRandom(random.generator, count, random.size_px).draw_coordinates()
        grid = torch.stack([x[:, 0], y[:, 0]], 3) * 2 / random.size_px
        crops[-count:] = functional.grid_sample(
            crops[-count:], grid, "bilinear", "reflection", False
        )
    return crops


class MuralSampler:
    """A seeded stream of batches. A batch depends only on the seed and its index.

    Args:
        images: The images of each kind of source in `mix`.
        mix: Each kind's relative frequency.
        assets: The material of synthetic damage, on the images' device.
        seed: The recipe's seed.
    """

    def __init__(
        self,
        images: dict[SourceKind, list[TrainingImage]],
        mix: dict[SourceKind, float],
        assets: PasteAssets,
        seed: int,
    ) -> None:
        self._assets, self.seed = assets, seed
        self._images = [image for kind in mix for image in images[kind]]
        self._accepts_paste = np.array([kind != "cracks" for kind in mix for _ in images[kind]])
        frequencies = []
        for kind, fraction in mix.items():
            sizes = [x.multiplier * x.planes[0].numel() ** AREA_EXPONENT for x in images[kind]]
            frequencies += [fraction * size / sum(sizes) for size in sizes]
        self._probabilities = np.divide(frequencies, sum(frequencies))

    def sample_crops(self, index: int, count: int, stage: DetectionStage) -> CropBatch:
        """Return batch `index`: `count` crops with the size and augmentation of `stage`."""
        rng, size_px = np.random.default_rng([self.seed, index]), stage.crop_px
        device = self._assets.cracks.device
        generator = torch.Generator(device).manual_seed(int(rng.integers(2**62)))
        indices = rng.choice(len(self._images), count, p=self._probabilities)
        is_pasted = self._accepts_paste[indices] & (
            rng.random(len(indices)) < stage.copy_paste_fraction
        )
        images = [self._images[i] for i in indices[np.argsort(~is_pasted, kind="stable")]]
        min_log_zoom, max_log_zoom = np.log(stage.zoom_range)
        zooms = np.exp(rng.uniform(min_log_zoom, max_log_zoom, len(images)))
        zooms[rng.random(len(images)) < NATIVE_ZOOM_FRACTION] = np.clip(1, *stage.zoom_range)
        weights = torch.tensor([image.target_weights for image in images]).to(
            device, non_blocking=True
        )
        crops = [
            _cut_crop(rng, image, zoom, size_px, stage.anchor_fraction)
            for image, zoom in zip(images, zooms, strict=True)
        ]
        random = BatchRandom(generator, len(images), size_px)
        planes = _orient_crops(random, torch.cat(crops)).div_(255).clamp_(0, 1)
        target_weights = weights[..., None, None].repeat(1, 1, size_px, size_px)
        batch = CropBatch(
            planes[:, RGB_PLANES], planes[:, TARGET_PLANES], target_weights, planes[:, LABEL_PLANES]
        )
        if paste_count := int(is_pasted.sum()):
            self._paste_damage(BatchRandom(generator, paste_count, size_px), batch)
        batch.rgb = simulate_camera(random, batch.rgb, stage.colour_jitter, stage.hue_std_radians)
        add_mosaic_border(random, batch, BORDER_FRACTION)
        return batch

    def _paste_damage(self, random: BatchRandom, batch: CropBatch) -> None:
        """Composite synthetic damage onto the first `random.count` crops, in place."""
        views = [getattr(batch, field.name)[: random.count] for field in fields(batch)]
        pasted = CropBatch(*views)
        for paste in (paste_distractors, paste_losses, paste_cracks):
            paste(random, self._assets, pasted)
        for view, field in zip(views, fields(pasted), strict=True):
            view.copy_(getattr(pasted, field.name))
