"""A wall image with texture, on which the threshold model finds what it does on a plain one."""

import cv2
import numpy as np

from support.factories import PAINT_GREY, create_wall_image


def create_textured_wall(seed=0):
    """Return `create_wall_image()` with smooth noise, which depends on `seed`, on its paint."""
    image = create_wall_image()
    noise = np.random.default_rng(seed).integers(100, 200, (34, 50), np.uint8)
    texture = cv2.resize(noise, image.shape[::-1], interpolation=cv2.INTER_LINEAR)
    return np.where(image == PAINT_GREY, texture, image)
