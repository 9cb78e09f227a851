"""Image differences that illumination, noise and registration error do not explain."""

import math

import cv2
import numpy as np
from rasterio.windows import Window

from mural_core.workflows.change.alignment import (
    AlignedImages,
    create_grid_points,
    interpolate_cells,
    upsample_grid,
)
from mural_core.workflows.change.registration import Registration

GAIN_MAP_SIZE_PX, GAIN_KERNEL_SIZE_PX, MAX_GAIN_RATIO = 128, 31, 1.5
MIN_CONTRAST, SATURATION_LEVEL, BLUR_SIGMA_PX = 10.0, 252, 0.8
MAX_SAMPLE_COUNT, FIT_ITERATION_COUNT = 40_000, 4


def create_disc_kernel(radius_px: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius_px + 1,) * 2)


class DifferenceMap:
    """The significant differences between two registered mosaics.

    The thresholds are estimated from the noise in the registration's tie patches.

    Attributes:
        max_offset_px: The registration error within which two details are treated as the same.
        min_contrast: The smallest significant difference, on a scale of 255.
        min_area_px: The smallest significant connected component of differences.
    """

    def __init__(self, registration: Registration) -> None:
        self._alignment = registration.alignment
        self.max_offset_px = max(math.ceil(np.percentile(registration.errors_px, 95)), 1)
        self._gain_map = self._estimate_gain_map()
        patches = [
            (self._alignment.read_images(window), window) for window in registration.tie_windows
        ]
        self._tone_weights = _fit_tone_mapping(
            np.concatenate([self._apply_gain(images, window) for images, window in patches]),
            np.concatenate([images.later for images, _ in patches]),
        )
        differences = [self._calculate_difference(images, window) for images, window in patches]
        # Half the patches may contain real change, so only low-difference patches measure noise.
        levels = np.array([np.percentile(difference, 99) for difference in differences])
        noise_indices = np.flatnonzero(levels <= 2 * np.percentile(levels, 25) + MIN_CONTRAST)
        self.min_contrast = max(1.5 * float(np.percentile(levels[noise_indices], 75)), MIN_CONTRAST)
        noise_areas_px = [
            _label_components(differences[index] > self.min_contrast)[1].max()
            for index in noise_indices
        ]
        self.min_area_px = max(
            2 * float(np.percentile(noise_areas_px, 75)), (2 * self.max_offset_px + 2) ** 2
        )

    def read_change_mask(self, window: Window) -> np.ndarray:
        """Return the boolean mask of significant differences in `window` of the later mosaic."""
        difference = self._calculate_difference(self._alignment.read_images(window), window)
        labels, areas_px = _label_components(difference > self.min_contrast)
        return (areas_px >= self.min_area_px)[labels]

    def _estimate_gain_map(self) -> np.ndarray:
        """Return a coarse grid of the brightness ratio of the later image to the earlier."""
        later = self._alignment.later
        images = self._alignment.read_images(
            Window(0, 0, later.width, later.height),
            max(later.width, later.height) / GAIN_MAP_SIZE_PX,
        )
        valid_mask, log_limit = images.valid_mask, np.log(MAX_GAIN_RATIO)
        log_gain = np.log((images.later.mean(2) + 1) / (images.earlier.mean(2) + 1))
        median = np.median(log_gain[valid_mask]) if valid_mask.any() else 0
        normalized = np.where(valid_mask, np.clip((log_gain - median) / log_limit, -1, 1), 0)
        # A median filter follows an illumination gradient but not a new loss.
        smoothed = cv2.medianBlur((normalized * 127 + 128.5).astype(np.uint8), GAIN_KERNEL_SIZE_PX)
        return np.exp(median + (smoothed[..., None] - 128.0) / 127 * log_limit)

    def _apply_gain(self, images: AlignedImages, window: Window) -> np.ndarray:
        """Return the earlier image with the illumination of the later one."""
        shape = images.valid_mask.shape
        grid_xy = create_grid_points(window, shape)
        gain = interpolate_cells(self._gain_map, self._alignment.later, grid_xy).astype("f4")
        return images.earlier * upsample_grid(gain, shape)

    def _calculate_difference(self, images: AlignedImages, window: Window) -> np.ndarray:
        """Return how far each pixel is outside the range of the other image's neighbourhood."""
        features = _build_tone_features(self._apply_gain(images, window))
        earlier = np.clip(features @ self._tone_weights, 0, 255)
        later = images.later.astype("f4")
        # A saturated earlier pixel is consistent with any brighter later value.
        later = np.where(images.earlier >= SATURATION_LEVEL, np.minimum(later, earlier), later)
        earlier, later = (cv2.GaussianBlur(rgb, (0, 0), BLUR_SIGMA_PX) for rgb in (earlier, later))
        kernel = np.ones((2 * self.max_offset_px + 1,) * 2, np.uint8)
        excess = np.zeros_like(later)
        for image, reference in ((earlier, later), (later, earlier)):
            above = image - cv2.dilate(reference, kernel)
            below = cv2.erode(reference, kernel) - image
            excess = cv2.max(excess, cv2.max(above, below))
        margin_kernel = create_disc_kernel(self.max_offset_px + 3)
        interior_mask = cv2.erode(images.valid_mask.view(np.uint8), margin_kernel)
        return np.maximum.reduce(cv2.split(excess)) * interior_mask


def _label_components(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the component labels of `mask` and each label's area, with 0 for the background."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return labels, np.r_[0, statistics[1:, cv2.CC_STAT_AREA]]


def _build_tone_features(rgb: np.ndarray) -> np.ndarray:
    """Return (..., 7) regression features: three linear, three quadratic and a constant."""
    return np.concatenate([rgb, rgb * rgb / 255, np.full_like(rgb[..., :1], 64)], -1)


def _fit_tone_mapping(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Return the (7, 3) weights that map the tone features of `earlier` to the RGB of `later`."""
    step = max(earlier.size // 3 // MAX_SAMPLE_COUNT, 1) | 1  # odd, so every column is sampled
    features = _build_tone_features(earlier).reshape(-1, 7)[::step].astype(float)
    targets = later.reshape(-1, 3)[::step].astype(float)
    weights = identity = np.eye(7, 3)
    for _ in range(FIT_ITERATION_COUNT):
        errors = np.abs(features @ weights - targets).max(1)
        is_inlier = (errors <= 3 * np.median(errors) + 1) & (targets.max(1) < SATURATION_LEVEL)
        inliers = features[is_inlier]
        residuals = targets[is_inlier] - inliers @ identity
        # The ridge term keeps the mapping near identity for colours that the patches lack.
        ridge = (len(inliers) + 1) * np.eye(7)
        weights = identity + np.linalg.solve(inliers.T @ inliers + ridge, inliers.T @ residuals)
    return weights.astype("f4")
