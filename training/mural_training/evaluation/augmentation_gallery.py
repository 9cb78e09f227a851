"""Examples of each augmentation that motif training applies."""

import cv2
import numpy as np

from mural_training.transforms.degradation import apply_degradation
from mural_training.transforms.image_filters import FILTERS, apply_hsv_jitter

CROP_PX = 384


def generate_augmentation_examples(rgb: np.ndarray) -> dict[str, np.ndarray]:
    """Return the centre crop of `rgb` and its augmented versions, by caption."""
    size_px, rng = min(rgb.shape[:2]), np.random.default_rng(0)
    top, left = np.subtract(rgb.shape[:2], size_px) // 2
    centre = rgb[top : top + size_px, left : left + size_px]
    crop = cv2.resize(centre, (CROP_PX, CROP_PX), interpolation=cv2.INTER_AREA)
    return (
        {"original": crop}
        | {name: apply_filter(crop) for name, apply_filter in FILTERS.items()}
        | {f"recoloured {n}": apply_hsv_jitter(rng, crop) for n in (1, 2)}
        | {f"aged {n}": apply_degradation(rng, crop, np.empty((0, 4)), 1) for n in (1, 2, 3, 4)}
    )
