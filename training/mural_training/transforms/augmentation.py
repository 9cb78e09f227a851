"""Training samples, and label-preserving geometric and photometric augmentation."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.random import Generator

UNLABELLED = 127  # The target value of a pixel that has no label.


@dataclass
class DamageSample:
    """An image and its training targets.

    Attributes:
        rgb: (H, W, 3) uint8.
        target: (H, W, classes) uint8 probabilities.
        instances: The class index and outline of each object.
    """

    rgb: np.ndarray
    target: np.ndarray
    instances: list[tuple[int, shapely.Geometry]]


def choose_item(rng: Generator, items: Any) -> Any:
    return items[rng.integers(len(items))]


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_point(rng: Generator, image: np.ndarray, margin_px: float = 0) -> np.ndarray:
    """Return a random (x, y) in `image`, at least `margin_px` from its edges where possible."""
    size_px = np.array(image.shape[1::-1])
    margins = np.minimum(margin_px, size_px / 2)
    return rng.uniform(margins, size_px - margins)


def sample_affine(rng: Generator, centre: np.ndarray, zoom: float, size_px: int) -> np.ndarray:
    """Return a 2 x 3 matrix from an image to a square crop around `centre`, (x, y).

    The rotation and the flip are random.
    """
    angle_degrees = rng.uniform(0, 360) if rng.random() < 0.4 else 90 * rng.integers(4)
    matrix = cv2.getRotationMatrix2D((0, 0), float(angle_degrees), zoom)
    matrix[0] *= rng.choice((-1, 1))
    matrix[:, 2] = np.round(size_px / 2 - matrix[:, :2] @ centre)
    return matrix


def sample_crop_affine(
    rng: Generator, image: np.ndarray, margin_px: float, zoom: float, size_px: int
) -> np.ndarray:
    """Return `sample_affine` around a random point that is `margin_px` inside `image`."""
    return sample_affine(rng, sample_point(rng, image, margin_px), zoom, size_px)


def warp_image(
    image: np.ndarray, affine: np.ndarray, size_px: int, fill_value: int | None = None
) -> np.ndarray:
    """Resample `image` into a square. Outside it is `fill_value`, or its reflection if None."""
    mode = cv2.BORDER_REFLECT if fill_value is None else cv2.BORDER_CONSTANT
    return cv2.warpAffine(
        image, affine, (size_px, size_px), None, cv2.INTER_LINEAR, mode, [fill_value or 0] * 4
    )


def generate_noise(rng: Generator, size_px: int, scale_px: float) -> np.ndarray:
    """Return a square of smooth noise with feature size `scale_px` and about unit variance."""
    cell_count = int(size_px / scale_px) + 2
    field = rng.standard_normal((cell_count, cell_count), np.float32)
    return cv2.resize(field, (size_px, size_px), interpolation=cv2.INTER_CUBIC)


def build_hue_rotation(angle_radians: float) -> np.ndarray:
    """Return the 3 x 3 rotation of RGB space about the grey axis."""
    return cv2.Rodrigues(np.full(3, angle_radians / 3**0.5))[0]


def apply_photometric_jitter(
    rng: Generator, rgb: np.ndarray, colour_jitter: float = 1, hue_std_radians: float = 0
) -> np.ndarray:
    """Randomize the colour, exposure, sharpness, noise and JPEG quality of a square image."""
    luma = np.tile([0.3, 0.59, 0.11], (3, 1))
    saturation = 0.0 if rng.random() < 0.02 else sample_log_uniform(rng, 0.65, 1.5) ** colour_jitter
    tint = np.diag(np.exp(rng.normal(0, 0.05 * colour_jitter, 3)))
    colour_matrix = tint @ (luma + saturation * (np.eye(3) - luma))
    hue_angle = rng.normal(0, hue_std_radians) * (rng.random() < 0.5)
    colour_matrix = build_hue_rotation(hue_angle) @ colour_matrix
    gain = sample_log_uniform(rng, 0.72, 1.3)
    rgb = cv2.transform(rgb, np.c_[gain * colour_matrix, np.full(3, rng.uniform(-20, 25))])
    gamma_curve = 255 * (np.arange(256) / 255) ** sample_log_uniform(rng, 0.75, 1.35)
    rgb = cv2.LUT(rgb, gamma_curve.astype(np.uint8))
    if (sharpness_draw := rng.random()) < 0.3:
        rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.4, 1.1))
    elif sharpness_draw < 0.55:
        amount = rng.uniform(0.3, 1.5)
        rgb = cv2.addWeighted(rgb, 1 + amount, cv2.GaussianBlur(rgb, (0, 0), 1.2), -amount, 0)
    if rng.random() < 0.3:
        noise = generate_noise(rng, len(rgb), rng.uniform(1, 2.5)) * rng.uniform(1, 7)
        rgb = cv2.add(rgb, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
    if rng.random() < 0.5:
        jpeg_options = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))]
        # The offset stops the network from learning that JPEG blocks align with its own grid.
        top, left = rng.integers(16, size=2).tolist()
        padded = cv2.copyMakeBorder(rgb, top, 0, left, 0, cv2.BORDER_REFLECT)
        rgb = cv2.imdecode(cv2.imencode(".jpg", padded, jpeg_options)[1], cv2.IMREAD_COLOR)
        rgb = rgb[top:, left:].copy()
    return rgb
