"""Collection of the real material from which synthetic damage is made."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from mural_training.datasets.labels import read_rgb
from mural_training.datasets.mural_images import LABEL_PLANES, RGB_PLANES, TrainingImage
from mural_training.datasets.mural_labels import POINT_PX, POSITIVE_FALLOFF
from mural_training.transforms.crack_extraction import CrackImage

CRACK_PX, HOLE_PX, TEXTURE_PX, LOSS_PATCH_PX = 416, 256, 512, 128
MIN_PATCH_RADIUS_PX = 12
MAX_PATCHES_PER_IMAGE, COLOURS_PER_IMAGE = 8, 20
FALLBACK_PLASTER = (190, 165, 130)  # keeps the tables non-empty if no loss is labelled


@dataclass(frozen=True)
class PasteAssets:
    """The material of synthetic damage. All tensors are uint8.

    Attributes:
        cracks: (N, 2, S, S): the darkness and the mask of photographed cracks.
        holes: (N, 1, S, S): shapes of damage.
        textures: (N, 1, S, S): bare plaster and rock.
        loss_patches: (N, 3, S, S): the interiors of labelled losses.
        loss_colours: (N, 3, 1, 1): colours inside labelled losses.
    """

    cracks: Tensor
    holes: Tensor
    textures: Tensor
    loss_patches: Tensor
    loss_colours: Tensor


def _tile_square(image: np.ndarray, size_px: int) -> np.ndarray:
    """Crop or mirror an (H, W, C) image to a square."""
    return np.pad(image, ((0, size_px), (0, size_px), (0, 0)), "symmetric")[:size_px, :size_px]


def _cut_loss_patches(rgb: np.ndarray, is_loss: np.ndarray) -> list[np.ndarray]:
    """Return the largest disjoint squares inside labelled losses."""
    distances = cv2.distanceTransform(np.pad(is_loss, 1).astype(np.uint8), cv2.DIST_C, 3)
    distances, patches = distances[1:-1, 1:-1], []
    for _ in range(MAX_PATCHES_PER_IMAGE):
        y, x = map(int, np.unravel_index(distances.argmax(), distances.shape))
        if (radius := int(min(distances[y, x] - 2, LOSS_PATCH_PX // 2))) < MIN_PATCH_RADIUS_PX:
            break
        patches.append(
            _tile_square(rgb[y - radius : y + radius, x - radius : x + radius], LOSS_PATCH_PX)
        )
        rows, columns = (slice(max(i - 2 * radius, 0), i + 2 * radius) for i in (y, x))
        distances[rows, columns] = 0
    return patches


def collect_paste_assets(
    murals: list[TrainingImage], cracks: list[CrackImage], holes: list[Path], textures: list[Path]
) -> PasteAssets:
    """Return the assets, on the device of `murals`."""
    rng, fallback = np.random.default_rng(0), np.array([[FALLBACK_PLASTER]], np.uint8)
    patches, colours = [_tile_square(fallback, LOSS_PATCH_PX)], [fallback]
    for mural in murals:
        planes = mural.planes.cpu().numpy()
        weights = planes[LABEL_PLANES][POSITIVE_FALLOFF]
        if len(indices := np.flatnonzero(weights)):
            rgb, selected = planes[RGB_PLANES].transpose(1, 2, 0), weights.ravel()[indices]
            patches += _cut_loss_patches(rgb, weights > 0)
            count = min(COLOURS_PER_IMAGE, len(indices) // POINT_PX**2 + 1)
            drawn = rng.choice(indices, count, p=selected / selected.sum())
            colours += list(rgb[np.unravel_index(drawn, weights.shape)][:, None, None])

    def stack_images(images: list[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2).to(murals[0].planes.device)

    return PasteAssets(
        stack_images([_tile_square(x.layers, CRACK_PX) for x in cracks if len(x.points)]),
        stack_images([cv2.resize(read_rgb(path), (HOLE_PX, HOLE_PX))[..., :1] for path in holes]),
        stack_images([_tile_square(read_rgb(path)[..., 1:2], TEXTURE_PX) for path in textures]),
        stack_images(patches),
        stack_images(colours),
    )
