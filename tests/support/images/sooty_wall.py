"""A synthetic mural with soot stains, a class that the bundled model lacks."""

import cv2
import numpy as np

from mural_core.demo.synthetic_mural import PALETTES, generate_mural
from support.factories import write_raster

STAIN_CENTRES = [(x, y) for y in (110, 330, 540) for x in (100, 300, 500, 700, 900, 1100)]
STAIN_RADIUS_PX = 45
LEFT_STAINS = [(x, y) for x, y in STAIN_CENTRES if x < 600]
RIGHT_STAINS = [(x, y) for x, y in STAIN_CENTRES if x > 600]


def write_sooty_wall(path):
    """Write the 1200 x 640 px mural to `path`, and return `path`."""
    rgb = generate_mural(np.random.default_rng(2), PALETTES["Mogao"])[-640:, :1200]
    opacity = np.zeros(rgb.shape[:2], np.float32)
    for centre in STAIN_CENTRES:
        cv2.circle(opacity, centre, STAIN_RADIUS_PX, 0.85, -1)
    opacity = cv2.GaussianBlur(opacity, (0, 0), 4)[..., None]
    rgb = (rgb * (1 - opacity) + opacity * 22).clip(0, 255).astype(np.uint8)
    return write_raster(path, rgb.transpose(2, 0, 1))
