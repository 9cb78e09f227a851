"""Generation of losses and cracks on a synthetic mural."""

import cv2
import numpy as np
from numpy.random import Generator

from mural_core.demo.synthetic_mural import HEIGHT_PX, WIDTH_PX, generate_noise_field

PLASTER_RGB, CRACK_RGB = np.array([176, 144, 110]), np.array([34, 26, 22])


def _generate_loss_mask(rng: Generator) -> np.ndarray:
    noise = (
        generate_noise_field(rng, 110)
        + 0.4 * generate_noise_field(rng, 32)
        + 0.16 * generate_noise_field(rng, 11)
        + 0.06 * generate_noise_field(rng, 4)
    )
    # Rising damp makes losses more frequent near the floor.
    noise += np.linspace(0, 0.8, HEIGHT_PX)[:, None]
    return noise > np.quantile(noise, 1 - rng.uniform(0.03, 0.07))


def _draw_crack(
    rng: Generator, mask: np.ndarray, start: np.ndarray, direction_rad: float, step_count: int
) -> None:
    """Draw a random walk into `mask`, with a branch from its midpoint if it is long."""
    drift = direction_rad + np.cumsum(rng.normal(0, 0.07, step_count))
    angles = drift + rng.normal(0, 0.55, step_count)
    path = start + np.cumsum(5 * np.c_[np.cos(angles), np.sin(angles)], 0)
    for step in range(1, step_count):
        width = 2 if step < step_count * 0.6 and rng.random() < 0.7 else 1
        cv2.line(mask, *path[step - 1 : step + 1].astype(int).tolist(), 255, width, cv2.LINE_AA)
    if step_count > 60:
        branch_direction_rad = direction_rad + rng.choice([-0.9, 0.9])
        _draw_crack(rng, mask, path[step_count // 2], branch_direction_rad, step_count // 3)


def add_synthetic_damage(
    rng: Generator, mural_rgb: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Damage an image from `generate_mural`.

    Returns:
        The damaged image as uint8 RGB, and a boolean mask for each damage class.
    """
    loss_mask = _generate_loss_mask(rng)
    alpha = cv2.GaussianBlur(loss_mask.astype(np.float32), (0, 0), 0.7)
    shadow = 1 - 0.35 * (1 - np.roll(alpha, (2, 1), (0, 1)))
    texture = (
        1
        + 0.04 * generate_noise_field(rng, 25)
        + 0.035 * generate_noise_field(rng, 5)
        + 0.035 * generate_noise_field(rng, 2)
    )
    rgb = mural_rgb + alpha[..., None] * (PLASTER_RGB * (texture * shadow)[..., None] - mural_rgb)
    crack_mask = np.zeros(loss_mask.shape, np.uint8)
    for _ in range(3):
        start = np.array([rng.uniform(0.1, 0.9) * WIDTH_PX, 0])
        _draw_crack(rng, crack_mask, start, rng.uniform(1.1, 2.0), int(rng.integers(110, 220)))
    rgb += crack_mask[..., None] / 255 * 0.85 * (CRACK_RGB - rgb)
    return np.clip(rgb, 0, 255).astype(np.uint8), {"falloff": loss_mask, "crack": crack_mask > 127}
