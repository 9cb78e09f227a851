"""Random hole masks for inpainting. Each is square, uint8, and 255 inside a hole."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from mural_training.datasets.inpainting_murals import Mural
from mural_training.datasets.labels import read_rgb
from mural_training.transforms.augmentation import (
    choose_item,
    generate_noise,
    sample_affine,
    sample_log_uniform,
    warp_image,
)

MIN_DAMAGE_FRACTION = 0.005
MAX_HOLE_FRACTION = 0.65


class MaskLibrary:
    """Masks of real damage, each (H, W) uint8 and white where damaged."""

    def __init__(self, masks: list[np.ndarray]) -> None:
        self._masks_with_points = [
            (mask, np.argwhere(mask[::4, ::4] > 127)[:, ::-1] * 4)
            for mask in masks
            if (mask[::4, ::4] > 127).mean() > MIN_DAMAGE_FRACTION
        ]

    def __len__(self) -> int:
        return len(self._masks_with_points)

    def sample_mask(self, rng: Generator, size_px: int, zoom: float = 1) -> np.ndarray:
        """Return a randomly rotated and flipped crop that contains damage."""
        mask, points = choose_item(rng, self._masks_with_points)
        centre = choose_item(rng, points) + rng.uniform(-0.3, 0.3, 2) * size_px / zoom
        crop = warp_image(mask, sample_affine(rng, centre, zoom, size_px), size_px)
        return (crop > 127) * np.uint8(255)


def read_mask_library(paths: list[Path], murals: list[Mural]) -> MaskLibrary:
    """Return the masks in `paths` or, if none is usable, the damage masks of `murals`."""
    library = MaskLibrary([read_rgb(path).max(2) for path in paths])
    return library or MaskLibrary([mural.damage_mask for mural in murals])


def generate_stroke_mask(rng: Generator, size_px: int) -> np.ndarray:
    """Return random-walk strokes, like the irregular masks of Liu et al. 2018."""
    mask = np.zeros((size_px, size_px), np.uint8)
    for _ in range(rng.integers(2, 6) * max(size_px // 128, 1)):
        angles = rng.uniform(0, 7) + rng.normal(0, 0.6, 8).cumsum()
        steps = np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(0.04, 0.2, (8, 1)) * size_px
        vertices = steps.cumsum(0)
        vertices += rng.uniform(0, size_px, 2) - vertices.mean(0)
        width_px = round(sample_log_uniform(rng, 3, 12 + size_px / 12))
        cv2.polylines(mask, [vertices.astype(np.int32)], False, 255, width_px)
    return mask


def generate_flake_mask(rng: Generator, size_px: int) -> np.ndarray:
    """Return irregular blobs that resemble flaked paint."""
    scale_px = sample_log_uniform(rng, 8, 20 + size_px / 6)
    field = generate_noise(rng, size_px, scale_px)
    field = field + 0.35 * generate_noise(rng, size_px, scale_px / 3)
    return (field > rng.uniform(0.4, 1.1)) * np.uint8(255)


def generate_training_mask(rng: Generator, library: MaskLibrary, size_px: int) -> np.ndarray:
    """Return a union of masks of all kinds.

    Only hole pixels produce a useful gradient, so the coverage exceeds that of a typical wall.
    """
    mask = np.zeros((size_px, size_px), np.uint8)
    min_fraction = rng.uniform(0.08, 0.28)
    while cv2.countNonZero(mask) < min_fraction * mask.size:
        if (kind_draw := rng.random()) < 0.6 and library:
            kernel_px = 2 * rng.integers(3) + 1
            addition = library.sample_mask(rng, size_px, sample_log_uniform(rng, 0.6, 1.5))
            addition = cv2.dilate(addition, np.ones((kernel_px, kernel_px)))
        elif kind_draw < 0.82:
            addition = generate_stroke_mask(rng, size_px)
        else:
            addition = generate_flake_mask(rng, size_px)
        if cv2.countNonZero(mask | addition) < MAX_HOLE_FRACTION * mask.size:
            mask |= addition
    return mask
