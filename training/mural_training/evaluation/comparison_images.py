"""Grids of images at their native resolution, for comparing inpainting results."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from mural_training.datasets.inpainting_murals import Mural

GAP_PX, HEADER_PX = 8, 28
OUTLINE_COLOUR = (255, 0, 200)
TARGET_DAMAGE_FRACTION = 0.2

InpaintingMethod = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps (H, W, 3) uint8 RGB and an (H, W) boolean hole mask to the inpainted RGB."""


def render_restoration_panels(
    mural: Mural, inpaint: InpaintingMethod, size_px: int
) -> dict[str, np.ndarray]:
    """Return four panels of the crop whose damage is closest to `TARGET_DAMAGE_FRACTION`."""
    fractions = cv2.blur(mural.damage_mask, (size_px, size_px), anchor=(0, 0)) / 255
    row_count, column_count = (max(length - size_px, 0) + 1 for length in fractions.shape)
    errors = np.abs(fractions[:row_count, :column_count] - TARGET_DAMAGE_FRACTION)
    top, left = np.unravel_index(errors.argmin(), errors.shape)
    window = np.s_[top : top + size_px, left : left + size_px]
    rgb, mask = mural.rgb[window].copy(), mural.damage_mask[window].copy()
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    return {
        "original": rgb,
        "mask": cv2.merge([mask] * 3),
        "findings": cv2.drawContours(rgb.copy(), contours, -1, OUTLINE_COLOUR),
        "virtual reconstruction": inpaint(rgb, mask > 0) if 0 < mask.mean() < 255 else rgb,
    }


def write_image_grid(rows: list[dict[str, np.ndarray]], path: Path) -> None:
    """Write `rows` of RGB images. The keys of the first row are the column headers."""
    shapes = [next(iter(row.values())).shape for row in rows]
    column_px = max(shape[1] for shape in shapes) + GAP_PX
    *tops, height_px = np.cumsum([HEADER_PX, *(shape[0] + GAP_PX for shape in shapes)]).tolist()
    grid = Image.new("RGB", (column_px * len(rows[0]), height_px), "white")
    for column, name in enumerate(rows[0]):
        ImageDraw.Draw(grid).text((column * column_px + 4, 4), name, "black", font_size=18)
        for top, row in zip(tops, rows, strict=True):
            grid.paste(Image.fromarray(row[name]), (column * column_px, top))
    grid.save(path)
