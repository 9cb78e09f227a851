"""Simulated degradation of a painting: changed pigments, darkened skin, flaking and fading."""

import cv2
import numpy as np
from numpy.random import Generator

from mural_training.transforms.augmentation import (
    apply_photometric_jitter,
    build_hue_rotation,
    choose_item,
    generate_noise,
    sample_log_uniform,
)

# Lead white that has oxidized to black or brown, and skin whose line work has worn off.
SKIN_COLOURS = ((45, 35, 35), (85, 60, 55), (95, 85, 95), (160, 105, 70), (225, 210, 190))
PLASTER_COLOURS = ((190, 170, 140), (150, 125, 95), (225, 218, 205), (60, 50, 45))


def _blend_colour(rgb: np.ndarray, colour: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    layer = np.empty_like(rgb)
    layer[:] = np.clip(colour, 0, 255)
    return cv2.blendLinear(layer, rgb, opacity, 1 - opacity)


def _discolour_skin(rng: Generator, rgb: np.ndarray, face_boxes: np.ndarray) -> np.ndarray:
    """Recolour every pixel of the faces' skin colour, and lower the contrast inside the faces."""
    face_mask = np.zeros(rgb.shape[:2], np.float32)
    for x0, y0, x1, y1 in face_boxes:
        ellipse = ((x0 + x1) / 2, (y0 + y1) / 2), (0.85 * (x1 - x0), 0.9 * (y1 - y0)), 0
        cv2.ellipse(face_mask, ellipse, 1.0, -1)
    if not face_mask.any():
        return rgb
    skin_colour = np.median(rgb[face_mask > 0], 0)
    distance = cv2.transform(cv2.absdiff(rgb, (*skin_colour, 0)), np.full((1, 3), 1 / 3))
    similarity = np.clip(1.6 - distance / np.float32(rng.uniform(10, 22)), 0, 1)
    opacity = np.maximum(cv2.blur(face_mask, (3, 3)) * rng.uniform(0.2, 0.8), similarity * 0.9)
    colour = choose_item(rng, SKIN_COLOURS) + rng.normal(0, 8, 3)
    return _blend_colour(rgb, colour, opacity.astype(np.float32))


def _add_flaking(rng: Generator, rgb: np.ndarray) -> np.ndarray:
    field = generate_noise(rng, len(rgb), sample_log_uniform(rng, 6, 40))
    field = field + generate_noise(rng, len(rgb), 2.5) * 0.6
    opacity = np.clip((field - rng.uniform(1.1, 2)) * 4, 0, rng.uniform(0.6, 1))
    colour = choose_item(rng, PLASTER_COLOURS) + rng.normal(0, 8, 3)
    return _blend_colour(rgb, colour, opacity.astype(np.float32))


def apply_degradation(
    rng: Generator, rgb: np.ndarray, face_boxes: np.ndarray, colour_jitter: float
) -> np.ndarray:
    """Degrade a square crop with the (N, 4) `face_boxes`, then apply photometric jitter."""
    if rng.random() < 0.15:
        rgb = _discolour_skin(rng, rgb, face_boxes)
    if rng.random() < 0.2:
        rgb = cv2.transform(rgb, build_hue_rotation(rng.uniform(-np.pi, np.pi)))
    if rng.random() < 0.2:
        rgb = _add_flaking(rng, rgb)
    if (contrast_draw := rng.random()) < 0.22:
        opacity = np.full(rgb.shape[:2], rng.uniform(0.15, 0.5), np.float32)
        rgb = _blend_colour(rgb, choose_item(rng, PLASTER_COLOURS) + rng.normal(0, 15, 3), opacity)
    elif contrast_draw < 0.55:
        rgb = cv2.normalize(rgb, None, 0, 255, cv2.NORM_MINMAX)
    return apply_photometric_jitter(rng, rgb, colour_jitter)
