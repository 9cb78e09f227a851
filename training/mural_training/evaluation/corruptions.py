"""Image corruptions for measuring robustness to occlusion and blur."""

from dataclasses import replace

import cv2
import numpy as np

from mural_core.raster.mosaic import FILL_VALUE
from mural_training.datasets.labels import LabelledImage

BLUR_SIGMA_PX = 2.0


def apply_occlusion(image: LabelledImage) -> LabelledImage:
    """Cover one quadrant of each label's box, cycling through the four quadrants."""

    def read_pixels() -> np.ndarray:
        rgb = image.read_pixels().copy()
        for index, label in enumerate(image.labels):
            low, high = np.reshape(label.shape_px.bounds, (2, 2))
            half_size = (high - low) / 2
            origin = low + half_size * divmod(index % 4, 2)
            x0, y0, x1, y1 = np.r_[origin, origin + half_size].round().clip(0).astype(int)
            rgb[y0:y1, x0:x1] = FILL_VALUE
        return rgb

    return replace(image, read_pixels=read_pixels)


def apply_blur(image: LabelledImage) -> LabelledImage:
    def read_pixels() -> np.ndarray:
        return cv2.GaussianBlur(image.read_pixels(), (0, 0), BLUR_SIGMA_PX)

    return replace(image, read_pixels=read_pixels)


CORRUPTIONS = {"occlusion": apply_occlusion, "blur": apply_blur}
