"""Image registration of two mosaics: SIFT on overviews, then patch correlation, coarse to fine."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from rasterio.windows import Window

from mural_core.base.errors import MuralError
from mural_core.base.i18n import LocalizedText, localize
from mural_core.raster.mosaic import Mosaic
from mural_core.workflows.change.alignment import (
    AlignedImages,
    Alignment,
    apply_homography,
    calculate_jacobian,
    calculate_reduced_shape,
)

OVERVIEW_SIZE_PX = 1400
MAX_FEATURE_COUNT = 6000
MAX_DISTANCE_RATIO = 0.8  # Lowe's ratio test
PATCH_SIZE_PX, SEARCH_RADIUS_PX, MAX_PATCH_COUNT = 48, 16, 500
PYRAMID_FACTOR = 8
MIN_PATCH_STD, MIN_CORRELATION, MIN_PEAK_MARGIN = 2.0, 0.6, 0.01
MIN_TIE_POINT_COUNT, MIN_MATCHED_FRACTION, MAX_RESIDUAL_PX = 8, 0.5, 5.0
MAX_SCALE_RATIO = 8


@dataclass(frozen=True)
class Registration:
    """An alignment and the tie points that it was fitted to.

    Attributes:
        tie_windows: The patch of the later mosaic around each tie point.
        errors_px: The distance of each tie point from the position that `alignment` predicts.
    """

    alignment: Alignment
    tie_windows: list[Window]
    errors_px: np.ndarray

    @property
    def residual_px(self) -> float:
        """The root mean square of `errors_px`."""
        return float(np.sqrt(np.mean(self.errors_px**2)))


def register_mosaics(earlier: Mosaic, later: Mosaic, is_mirrored: bool = False) -> Registration:
    """Estimate the mapping from the pixels of `earlier` to those of `later`.

    Args:
        is_mirrored: Whether exactly one of the mosaics is stored bottom-up.

    Raises:
        MuralError: Too few features or patches match, or the residual exceeds MAX_RESIDUAL_PX.
    """
    alignment = Alignment(earlier, later, _match_overviews(earlier, later, is_mirrored))
    downsample_factor = _calculate_overview_factor(later)
    while True:
        downsample_factor = max(downsample_factor / PYRAMID_FACTOR, 1)
        registration = _refine_alignment(alignment, downsample_factor)
        if downsample_factor == 1:
            break
        alignment = registration.alignment
    if registration.residual_px > MAX_RESIDUAL_PX:
        raise _create_registration_error(
            localize(
                "the residual is {residual_px:.1f} px and the limit is {limit_px:g} px",
                residual_px=registration.residual_px,
                limit_px=MAX_RESIDUAL_PX,
            )
        )
    return registration


def _create_registration_error(reason: LocalizedText) -> MuralError:
    return MuralError(
        "registration_failed",
        localize(
            "The two mosaics cannot be registered: {reason}. Check that they show the same wall "
            "and that both are rectified.",
            reason=reason,
        ),
    )


def _calculate_overview_factor(mosaic: Mosaic) -> float:
    return max(max(mosaic.width, mosaic.height) / OVERVIEW_SIZE_PX, 1)


def _detect_features(mosaic: Mosaic, is_mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the SIFT keypoints of an overview in mosaic pixels, and their descriptors."""
    full_extent = Window(0, 0, mosaic.width, mosaic.height)
    shape = calculate_reduced_shape(full_extent, _calculate_overview_factor(mosaic))
    pixels = mosaic.read_window(full_extent, shape)
    grey = cv2.createCLAHE(2.0).apply(cv2.cvtColor(pixels.rgb, cv2.COLOR_RGB2GRAY))
    mask = cv2.erode(pixels.valid_mask.view(np.uint8), np.ones((7, 7), np.uint8))
    row_step = -1 if is_mirrored else 1
    grey, mask = (np.ascontiguousarray(plane[::row_step]) for plane in (grey, mask))
    keypoints, descriptors = cv2.SIFT_create(MAX_FEATURE_COUNT).detectAndCompute(grey, mask)
    if len(keypoints) < MIN_TIE_POINT_COUNT:
        raise _create_registration_error(
            localize("{mosaic} has too little detail", mosaic=mosaic.path.name)
        )
    relative_xy = (np.array([keypoint.pt for keypoint in keypoints]) + 0.5) / grey.shape[::-1]
    return np.abs(relative_xy - (0, is_mirrored)) * (mosaic.width, mosaic.height), descriptors


def _match_overviews(earlier: Mosaic, later: Mosaic, is_mirrored: bool) -> np.ndarray:
    source_xy, source_descriptors = _detect_features(earlier, is_mirrored)
    target_xy, target_descriptors = _detect_features(later, False)
    # Keyed by target, because several matches to one feature would be inliers of a degenerate
    # homography that maps the whole wall to a point.
    matches = {
        best.trainIdx: (best.queryIdx, best.trainIdx)
        for best, second in cv2.BFMatcher().knnMatch(source_descriptors, target_descriptors, k=2)
        if best.distance < MAX_DISTANCE_RATIO * second.distance
    }
    source_indices, target_indices = np.array(list(matches.values()), int).reshape(-1, 2).T
    threshold_px = 4 * _calculate_overview_factor(later)
    return _fit_homography(source_xy[source_indices], target_xy[target_indices], threshold_px)


def _fit_homography(
    source_xy: np.ndarray, target_xy: np.ndarray, threshold_px: float
) -> np.ndarray:
    """Fit with RANSAC, and reject a result with an implausible scale or anisotropy."""
    if len(source_xy) >= MIN_TIE_POINT_COUNT:
        homography, inlier_mask = cv2.findHomography(
            source_xy, target_xy, cv2.RANSAC, threshold_px, None, 5000
        )
        if homography is not None and inlier_mask.sum() >= MIN_TIE_POINT_COUNT:
            jacobian = calculate_jacobian(source_xy[inlier_mask.ravel() > 0].mean(0), homography)
            max_scale, min_scale = np.linalg.svd(jacobian, compute_uv=False)
            if min_scale > 1 / MAX_SCALE_RATIO and max_scale < min(2 * min_scale, MAX_SCALE_RATIO):
                return homography
    raise _create_registration_error(localize("too few features match"))


def _create_patch_grid(mosaic: Mosaic, patch_size_px: int) -> tuple[tuple[int, int], list[Window]]:
    """Return a grid's shape, and a window centred on each cell as far as the edges allow."""
    shape_px = np.array([mosaic.height, mosaic.width])
    if shape_px.min() < patch_size_px:
        raise _create_registration_error(localize("{mosaic} is too small", mosaic=mosaic.path.name))
    spacing_px = max(np.sqrt(shape_px.prod() / MAX_PATCH_COUNT), patch_size_px / 2)
    row_count, column_count = np.maximum(shape_px // spacing_px, 1).astype(int).tolist()

    def calculate_offsets(count: int, size_px: int) -> list[int]:
        centres = (np.arange(count) + 0.5) * size_px / count
        return np.clip(centres - patch_size_px / 2, 0, size_px - patch_size_px).astype(int).tolist()

    windows = [
        Window(left, top, patch_size_px, patch_size_px)
        for top in calculate_offsets(row_count, mosaic.height)
        for left in calculate_offsets(column_count, mosaic.width)
    ]
    return (row_count, column_count), windows


def _apply_band_pass(rgb: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype("f4")
    return cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.blur(grey, (15, 15))


def _estimate_shift(images: AlignedImages) -> np.ndarray | None:
    """Return the subpixel (x, y) offset of the later patch from the earlier one.

    The offset is NaN if the patch has no match, and None if the patch is unusable or ambiguous.
    """
    earlier, later = _apply_band_pass(images.earlier), _apply_band_pass(images.later)
    radius = SEARCH_RADIUS_PX
    template = earlier[radius:-radius, radius:-radius]
    if not images.valid_mask.all() or template.std() < MIN_PATCH_STD:
        return None
    scores = cv2.matchTemplate(later, template, cv2.TM_CCOEFF_NORMED)
    _, peak, _, (x, y) = cv2.minMaxLoc(scores)
    if peak < MIN_CORRELATION:
        return np.full(2, np.nan)
    off_peak_scores = scores.copy()
    off_peak_scores[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3] = -1
    if peak - off_peak_scores.max() < MIN_PEAK_MARGIN:  # a straight line matches along its length
        return None
    if not (0 < x < 2 * radius and 0 < y < 2 * radius):
        return np.full(2, np.nan)
    before, after = scores[[y, y - 1], [x - 1, x]], scores[[y, y + 1], [x + 1, x]]
    parabola_vertex = (after - before) / (2 * (2 * peak - before - after) + 1e-9)
    return np.array([x, y]) - radius + parabola_vertex


def _refine_alignment(alignment: Alignment, downsample_factor: float) -> Registration:
    """Refit `alignment` to patches correlated at one pyramid level."""
    window_size_px = round((PATCH_SIZE_PX + 2 * SEARCH_RADIUS_PX) * downsample_factor)
    grid_shape, windows = _create_patch_grid(alignment.later, window_size_px)
    shifts = [
        _estimate_shift(alignment.read_images(window, downsample_factor)) for window in windows
    ]
    usable_indices = [index for index, shift in enumerate(shifts) if shift is not None]
    shifts_px = (
        np.array([shifts[index] for index in usable_indices]).reshape(-1, 2) * downsample_factor
    )
    is_matched = ~np.isnan(shifts_px[:, 0])
    cell_indices = np.array(usable_indices, int)[is_matched]
    if len(cell_indices) < max(MIN_TIE_POINT_COUNT, MIN_MATCHED_FRACTION * len(usable_indices)):
        raise _create_registration_error(
            localize(
                "only {matched_count} of {patch_count} patches match",
                matched_count=len(cell_indices),
                patch_count=len(usable_indices),
            )
        )
    corners = np.array([(windows[i].col_off, windows[i].row_off) for i in cell_indices])
    centres = corners + window_size_px / 2
    source_xy, target_xy = alignment.transform_to_earlier(centres), centres + shifts_px[is_matched]

    homography = _fit_homography(source_xy, target_xy, SEARCH_RADIUS_PX / 2 * downsample_factor)
    distances = np.linalg.norm(target_xy - apply_homography(source_xy, homography), axis=1)
    is_inlier = _select_inliers(distances / downsample_factor)
    homography = _fit_homography(
        source_xy[is_inlier], target_xy[is_inlier], 2 * SEARCH_RADIUS_PX * downsample_factor
    )
    errors = (target_xy - apply_homography(source_xy, homography))[is_inlier]

    refined = Alignment(alignment.earlier, alignment.later, homography)
    displacement, held_out_errors = _fit_displacement(errors, cell_indices[is_inlier], grid_shape)
    if np.square(held_out_errors).sum() < 0.8 * np.square(errors).sum():
        refined, errors = replace(refined, displacement_px=displacement), held_out_errors
    tie_windows = [windows[index] for index in cell_indices[is_inlier]]
    return Registration(refined, tie_windows, np.linalg.norm(errors, axis=1))


def _select_inliers(errors_px: np.ndarray) -> np.ndarray:
    return errors_px < max(3, 5 * np.median(errors_px))


def _fit_displacement(
    errors: np.ndarray, cell_indices: np.ndarray, grid_shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Gaussian-smoothed `errors` at every cell, and the leave-one-out errors."""
    positions = np.argwhere(np.ones(grid_shape))
    squared_distances = np.square(positions[:, None] - positions[cell_indices]).sum(2)
    weights = np.exp(-squared_distances / (2 * 0.6**2))
    displacement = weights @ errors / (weights.sum(1, keepdims=True) + 1e-6)
    neighbour_weights = weights[cell_indices] - np.eye(len(cell_indices))
    predicted = neighbour_weights @ errors / (neighbour_weights.sum(1, keepdims=True) + 1e-6)
    return displacement.reshape(*grid_shape, 2), errors - predicted
