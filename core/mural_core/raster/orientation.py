"""The eight EXIF orientations: the flips and quarter turns that make stored pixels upright."""

from dataclasses import dataclass

import numpy as np
from affine import Affine
from rasterio.windows import Window


@dataclass(frozen=True)
class Orientation:
    """Maps stored pixels to upright pixels: first the transposition, then the flips."""

    is_transposed: bool = False
    is_x_flipped: bool = False
    is_y_flipped: bool = False

    @classmethod
    def from_exif(cls, value: object) -> "Orientation":
        """Return the orientation of an EXIF tag value. An invalid one is upright, as in viewers."""
        matches = (item for item, code in _EXIF_VALUES.items() if str(code) == str(value))
        return next(matches, UPRIGHT)

    @classmethod
    def from_georeference(cls, pixel_to_crs: Affine) -> "Orientation":
        """Return the orientation that is closest to how a map displays the pixels."""
        a, b, _, d, e, _ = pixel_to_crs[:6]
        if abs(b) + abs(d) > abs(a) + abs(e):
            return cls(True, b < 0, d > 0)
        return cls(False, a < 0, e > 0)

    @property
    def exif_value(self) -> int:
        return _EXIF_VALUES[self]

    def orient_size(self, size_px: tuple[int, int]) -> tuple[int, int]:
        """Convert a (width, height) from stored to upright, or back."""
        width, height = size_px
        return (height, width) if self.is_transposed else (width, height)

    def orient_array(self, array: np.ndarray) -> np.ndarray:
        """Return an upright, contiguous version of a stored (H, W, ...) array."""
        array = array.swapaxes(0, 1) if self.is_transposed else array
        row_step, column_step = 1 - 2 * self.is_y_flipped, 1 - 2 * self.is_x_flipped
        return np.ascontiguousarray(array[::row_step, ::column_step])

    def invert(self) -> "Orientation":
        if self.is_transposed:
            return Orientation(True, self.is_y_flipped, self.is_x_flipped)
        return self

    def get_transform(self, size_px: tuple[int, int]) -> Affine:
        """Return the transform from stored pixels, of size (width, height), to upright pixels."""
        width, height = self.orient_size(size_px)
        flip_x, flip_y = self.is_x_flipped, self.is_y_flipped
        flips = Affine(1 - 2 * flip_x, 0, width * flip_x, 0, 1 - 2 * flip_y, height * flip_y)
        return flips @ Affine.permutation() if self.is_transposed else flips

    def orient_window(self, window: Window, size_px: tuple[int, int]) -> Window:
        """Return the upright window for a `window` of a stored image of size (width, height)."""
        left, top, width, height = window.flatten()
        transform = self.get_transform(size_px)
        x, y = np.minimum(transform @ (left, top), transform @ (left + width, top + height))
        return Window(int(x), int(y), *self.orient_size((width, height)))


UPRIGHT = Orientation()
_EXIF_VALUES = {
    UPRIGHT: 1,
    Orientation(False, True, False): 2,
    Orientation(False, True, True): 3,
    Orientation(False, False, True): 4,
    Orientation(True, False, False): 5,
    Orientation(True, True, False): 6,
    Orientation(True, True, True): 7,
    Orientation(True, False, True): 8,
}
