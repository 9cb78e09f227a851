"""The augmentation filters of the DKR-YOLO paper. None of them changes the boxes.

The paper's log spectrum is omitted, because boxes have no meaning in it. Its one-pixel shift is
smaller than the error of any label.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

DISC_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))
LOW_PASS_SIGMA_PX = 2.0  # The spatial sigma of the Gaussian in the paper's Fourier filters.
MID_GREY = 128

ImageFilter = Callable[[np.ndarray], np.ndarray]


def _create_luma_filter(filter_channel: ImageFilter) -> ImageFilter:
    def apply_filter(rgb: np.ndarray) -> np.ndarray:
        luma, *chroma = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
        return cv2.cvtColor(cv2.merge([filter_channel(luma), *chroma]), cv2.COLOR_YCrCb2RGB)

    return apply_filter


def _create_morphology_filter(operation: int) -> ImageFilter:
    return lambda rgb: cv2.morphologyEx(rgb, operation, DISC_KERNEL)


def _create_high_pass_filter(low_pass: ImageFilter) -> ImageFilter:
    return lambda rgb: cv2.addWeighted(rgb, 1, low_pass(rgb), -1, MID_GREY)


def _compute_gradient_magnitude(rgb: np.ndarray) -> np.ndarray:
    derivatives = (cv2.Sobel(rgb, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    return cv2.convertScaleAbs(np.hypot(*derivatives))


def _apply_pyramid_blur(rgb: np.ndarray) -> np.ndarray:
    return cv2.pyrUp(cv2.pyrDown(rgb), dstsize=rgb.shape[1::-1])


def _apply_low_pass(rgb: np.ndarray) -> np.ndarray:
    """A Gaussian filter in the frequency domain equals this Gaussian blur."""
    return cv2.GaussianBlur(rgb, (0, 0), LOW_PASS_SIGMA_PX)


FILTERS: dict[str, ImageFilter] = {
    "equalised": _create_luma_filter(cv2.equalizeHist),
    "adaptively equalised": _create_luma_filter(lambda luma: cv2.createCLAHE(0).apply(luma)),
    "CLAHE": _create_luma_filter(lambda luma: cv2.createCLAHE(2).apply(luma)),
    "eroded": _create_morphology_filter(cv2.MORPH_ERODE),
    "dilated": _create_morphology_filter(cv2.MORPH_DILATE),
    "opened": _create_morphology_filter(cv2.MORPH_OPEN),
    "closed": _create_morphology_filter(cv2.MORPH_CLOSE),
    "mean": lambda rgb: cv2.blur(rgb, (5, 5)),
    "median": lambda rgb: cv2.medianBlur(rgb, 5),
    "Gaussian": lambda rgb: cv2.GaussianBlur(rgb, (5, 5), 0),
    "gradient": _compute_gradient_magnitude,
    "sharpened": lambda rgb: cv2.addWeighted(rgb, 2, cv2.blur(rgb, (3, 3)), -1, 0),
    "shifted left": lambda rgb: np.hstack([rgb[:, 1:], rgb[:, -1:]]),
    "Gaussian pyramid": _apply_pyramid_blur,
    "Laplacian pyramid": _create_high_pass_filter(_apply_pyramid_blur),
    "low-pass": _apply_low_pass,
    "high-pass": _create_high_pass_filter(_apply_low_pass),
}


def apply_random_filters(rng: Generator, rgb: np.ndarray) -> np.ndarray:
    """Apply one or two of `FILTERS`."""
    for name in rng.choice(list(FILTERS), rng.integers(1, 3), replace=False):
        rgb = FILTERS[name](rgb)
    return rgb


def apply_hsv_jitter(rng: Generator, rgb: np.ndarray) -> np.ndarray:
    """Change hue, saturation and value by up to the paper's 0.015, 0.7 and 0.4."""
    hue, saturation, value = rng.uniform(-1, 1, 3) * (0.015, 0.7, 0.4)
    levels = np.arange(256)
    curves = np.dstack(
        [(levels + hue * 180) % 180, levels * (1 + saturation), levels * (1 + value)]
    )
    hsv = cv2.LUT(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV), curves.clip(0, 255).astype(np.uint8))
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
