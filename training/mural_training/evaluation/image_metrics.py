"""Inpainting metrics, over the whole image as in the AOT-GAN paper, and inside the holes."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from skimage.metrics import structural_similarity

FULL_IMAGE_REGION, HOLES_REGION = "whole picture", "holes"
# A hole's width is the diameter of its largest inscribed circle.
MAX_WIDTH_PX_BY_REGION = {
    "holes to 8 px": 8,
    "holes to 16 px": 16,
    "holes to 32 px": 32,
    "wider holes": math.inf,
}
REGION_NAMES = (FULL_IMAGE_REGION, HOLES_REGION, *MAX_WIDTH_PX_BY_REGION)
MIN_PIXEL_COUNT = 50
MIN_MSE = 1 / 12  # The error of rounding to uint8. It keeps the PSNR of a blank region finite.


@dataclass(frozen=True)
class RegionMetrics:
    """The errors in one region of one image. MSE is on a scale of 0 to 255, and MAE of 0 to 1."""

    pixel_count: int
    mse: float
    mae: float
    ssim: float


def compute_region_masks(hole_mask: np.ndarray, damage_mask: np.ndarray) -> dict[str, np.ndarray]:
    """Return the mask of each large enough region, without real damage, which has no truth."""
    count, labels = cv2.connectedComponents(hole_mask.view(np.uint8))
    depths_px = cv2.distanceTransform(hole_mask.view(np.uint8), cv2.DIST_L2, 5)
    widths_px = np.zeros(count)
    np.maximum.at(widths_px, labels[hole_mask], 2 * depths_px[hole_mask])
    width_bins = np.searchsorted(list(MAX_WIDTH_PX_BY_REGION.values()), widths_px)[labels]
    masks = {FULL_IMAGE_REGION: np.ones_like(hole_mask), HOLES_REGION: hole_mask}
    masks |= {name: hole_mask & (width_bins == i) for i, name in enumerate(MAX_WIDTH_PX_BY_REGION)}
    masks = {name: mask & ~damage_mask for name, mask in masks.items()}
    return {name: mask for name, mask in masks.items() if mask.sum() >= MIN_PIXEL_COUNT}


def compute_region_metrics(
    expected: np.ndarray, actual: np.ndarray, region_masks: dict[str, np.ndarray]
) -> dict[str, RegionMetrics]:
    """Compare two (H, W, 3) uint8 images within each of `region_masks`."""
    errors = actual.astype(np.float64) - expected
    _, ssim_map = structural_similarity(expected, actual, channel_axis=2, full=True)
    return {
        name: RegionMetrics(
            int(mask.sum()),
            float(np.square(errors[mask]).mean()),
            float(np.abs(errors[mask]).mean() / 255),
            float(ssim_map[mask].mean()),
        )
        for name, mask in region_masks.items()
    }


def compute_psnr(mse: float) -> float:
    return 10 * math.log10(255**2 / max(mse, MIN_MSE))


def summarize_metrics(metrics: list[RegionMetrics]) -> dict[str, float]:
    """Return the means over images, and the PSNR of all their pixels pooled."""
    pooled_mse = np.average([x.mse for x in metrics], weights=[x.pixel_count for x in metrics])
    return {
        "crops": len(metrics),
        "PSNR": float(np.mean([compute_psnr(x.mse) for x in metrics])),
        "pooled PSNR": compute_psnr(float(pooled_mse)),
        "SSIM": float(np.mean([x.ssim for x in metrics])),
        "MSE": float(np.mean([x.mse for x in metrics])),
        "MAE": float(np.mean([x.mae for x in metrics])),
    }
