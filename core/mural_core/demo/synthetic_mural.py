"""Generation of a synthetic Thousand Buddhas mural: rows of seated figures in niches."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

Colour = tuple[int, int, int]
WIDTH_PX, HEIGHT_PX = 1500, 1000
COLUMN_COUNT, ROW_COUNT, BORDER_PX = 5, 2, 80
OUTLINE_COLOUR: Colour = (58, 40, 36)


@dataclass(frozen=True)
class Palette:
    """The RGB colours of one site's synthetic murals."""

    background: Colour
    skin: Colour
    pigments: tuple[Colour, ...]


PALETTES = {
    "Yungang": Palette(
        (140, 66, 52),
        (226, 204, 180),
        ((86, 134, 116), (66, 88, 128), (216, 206, 190), (84, 52, 46)),
    ),
    "Huayan": Palette(
        (52, 84, 92),
        (230, 208, 182),
        ((164, 62, 48), (98, 150, 122), (70, 96, 150), (218, 210, 194)),
    ),
    "Mogao": Palette(
        (220, 212, 196),
        (228, 200, 178),
        ((96, 152, 130), (128, 58, 46), (62, 88, 146), (72, 58, 56)),
    ),
}


def generate_noise_field(rng: Generator, cell_size_px: float) -> np.ndarray:
    """Return smooth (HEIGHT_PX, WIDTH_PX) noise with a standard deviation of about 1."""
    grid_shape = (int(HEIGHT_PX / cell_size_px) + 2, int(WIDTH_PX / cell_size_px) + 2)
    grid = rng.standard_normal(grid_shape, np.float32)
    return cv2.resize(grid, (WIDTH_PX, HEIGHT_PX), interpolation=cv2.INTER_CUBIC)


def _draw_ellipse(
    rgb: np.ndarray,
    centre: tuple[int, int],
    axes: tuple[int, int],
    fill_colour: Colour | None,
    arc_degrees: tuple[int, int] = (0, 360),
) -> None:
    if fill_colour:
        cv2.ellipse(rgb, centre, axes, 0, *arc_degrees, fill_colour, -1, cv2.LINE_AA)
    cv2.ellipse(rgb, centre, axes, 0, *arc_degrees, OUTLINE_COLOUR, 1, cv2.LINE_AA)


def _draw_figure(rng: Generator, rgb: np.ndarray, x: int, y: int, palette: Palette) -> None:
    outer, inner, robe, halo = (palette.pigments[index] for index in rng.permutation(4))
    _draw_ellipse(rgb, (x, y + 25), (128, 150), outer)
    _draw_ellipse(rgb, (x, y + 30), (104, 124), inner)
    _draw_ellipse(rgb, (x, y - 85), (66, 70), halo)
    for petal_offset in (-100, 100, -60, 60, -20, 20):
        _draw_ellipse(rgb, (x + petal_offset, y + 160), (26, 32), halo)
    _draw_ellipse(rgb, (x, y + 120), (108, 38), robe)
    _draw_ellipse(rgb, (x, y + 45), (64, 88), robe)
    for fold_radius in range(38, 120, 20):
        _draw_ellipse(rgb, (x, y - 20), (20 + fold_radius // 3, fold_radius), None, (25, 155))
    _draw_ellipse(rgb, (x, y + 104), (28, 12), palette.skin)
    _draw_ellipse(rgb, (x, y - 126), (15, 14), OUTLINE_COLOUR)
    _draw_ellipse(rgb, (x, y - 88), (37, 34), OUTLINE_COLOUR)
    _draw_ellipse(rgb, (x, y - 70), (33, 38), palette.skin)
    for eye_offset in (-14, 14):
        _draw_ellipse(rgb, (x + eye_offset, y - 76), (8, 4), None, (20, 160))
        _draw_ellipse(rgb, (x + eye_offset, y - 80), (11, 7), None, (200, 340))
    _draw_ellipse(rgb, (x, y - 50), (7, 3), (150, 60, 50))


def generate_mural(rng: Generator, palette: Palette) -> np.ndarray:
    """Return an aged but undamaged mural as (HEIGHT_PX, WIDTH_PX, 3) float RGB."""
    rgb = np.full((HEIGHT_PX, WIDTH_PX, 3), palette.background, np.uint8)
    for top in (0, HEIGHT_PX - BORDER_PX):
        cv2.rectangle(rgb, (-2, top), (WIDTH_PX, top + BORDER_PX), palette.pigments[3], -1)
        for index, x in enumerate(range(38, WIDTH_PX, 75)):
            for radius, pigment_offset in ((30, 0), (14, 1)):
                colour = palette.pigments[(index + pigment_offset) % 3]
                _draw_ellipse(rgb, (x, top + BORDER_PX // 2), (radius, radius), colour)
    width, height = WIDTH_PX // COLUMN_COUNT, (HEIGHT_PX - 2 * BORDER_PX) // ROW_COUNT
    for row, column in np.ndindex(ROW_COUNT, COLUMN_COUNT):
        x, y = column * width + width // 2, BORDER_PX + row * height + height // 2 - 15
        _draw_figure(rng, rgb, x, y, palette)
    gain = (
        1
        + 0.03 * generate_noise_field(rng, 200)
        + 0.015 * generate_noise_field(rng, 20)
        + 0.015 * generate_noise_field(rng, 2)
    )
    return rgb * gain[..., None]
