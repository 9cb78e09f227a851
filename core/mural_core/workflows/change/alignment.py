"""The mapping between the pixels of two mosaics, and resampling of one onto the other."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from rasterio.windows import Window

from mural_core.raster.mosaic import Mosaic

INTERPOLATION_MARGIN_PX = 4
# The mapping is smooth, so it is evaluated on a grid of this spacing and interpolated.
GRID_SPACING_PX = 16


@dataclass(frozen=True)
class AlignedImages:
    """One region in both mosaics as (H, W, 3) uint8, and the mask of pixels valid in both."""

    earlier: np.ndarray
    later: np.ndarray
    valid_mask: np.ndarray


@dataclass(frozen=True)
class Alignment:
    """A homography followed by a smooth displacement field, which models stitching seams.

    Attributes:
        homography: The 3 x 3 matrix from earlier to later pixel coordinates.
        displacement_px: (rows, columns, 2) offsets at the centres of a regular grid of cells
            over the later mosaic.
    """

    earlier: Mosaic
    later: Mosaic
    homography: np.ndarray
    displacement_px: np.ndarray = field(default_factory=lambda: np.zeros((1, 1, 2)))

    def transform_to_later(self, xy: np.ndarray) -> np.ndarray:
        projected = apply_homography(xy, self.homography)
        return projected + interpolate_cells(self.displacement_px, self.later, projected)

    def transform_to_earlier(self, xy: np.ndarray) -> np.ndarray:
        projected = xy - interpolate_cells(self.displacement_px, self.later, xy)
        return apply_homography(projected, np.linalg.inv(self.homography))

    def read_images(self, window: Window, downsample_factor: float = 1) -> AlignedImages:
        """Read `window` of the later mosaic, and resample the earlier mosaic to match it.

        Args:
            window: In pixels of the later mosaic.
            downsample_factor: The downsampling factor of the result.
        """
        later = self.later.read_window(window, calculate_reduced_shape(window, downsample_factor))
        height, width = later.valid_mask.shape
        grid_xy = self.transform_to_earlier(create_grid_points(window, (height, width)))
        source_xy = upsample_grid(grid_xy, (height, width))
        low = np.floor(source_xy.min((0, 1))).astype(int) - INTERPOLATION_MARGIN_PX
        high = np.ceil(source_xy.max((0, 1))).astype(int) + INTERPOLATION_MARGIN_PX
        low, high = np.clip([low, high], 0, (self.earlier.width, self.earlier.height))
        if (high <= low).any():
            return AlignedImages(later.rgb, later.rgb, np.zeros_like(later.valid_mask))
        source_window = Window(*low.tolist(), *(high - low).tolist())
        # A finer mosaic is averaged first, because point sampling would alias its texture.
        step_px = np.linalg.norm(source_xy[0, -1] - source_xy[0, 0]) / max(width - 1, 1)
        source_shape = calculate_reduced_shape(source_window, step_px if step_px > 1.5 else 1)
        earlier = self.earlier.read_window(source_window, source_shape)
        map_xy = ((source_xy - low) * (earlier.valid_mask.shape[::-1] / (high - low)) - 0.5).astype(
            "f4"
        )
        rgb = cv2.remap(earlier.rgb, map_xy, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        valid_mask = cv2.remap(earlier.valid_mask.view(np.uint8), map_xy, None, cv2.INTER_NEAREST)
        return AlignedImages(rgb, later.rgb, later.valid_mask & (valid_mask > 0))


def calculate_reduced_shape(window: Window, downsample_factor: float) -> tuple[int, int] | None:
    """Return the (height, width) of `window` downsampled, or None if `downsample_factor` <= 1."""
    height, width = (
        max(round(size / downsample_factor), 1) for size in (window.height, window.width)
    )
    return (height, width) if downsample_factor > 1 else None


def apply_homography(xy: np.ndarray, homography: np.ndarray) -> np.ndarray:
    homogeneous = xy @ homography[:, :2].T + homography[:, 2]
    return homogeneous[..., :2] / homogeneous[..., 2:]


def calculate_jacobian(xy: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """Return the transposed 2 x 2 Jacobian of `homography` at a point, by forward differences."""
    return apply_homography(xy + np.eye(2), homography) - apply_homography(xy, homography)


def interpolate_cells(cells: np.ndarray, mosaic: Mosaic, xy: np.ndarray) -> np.ndarray:
    """Bilinearly interpolate a (rows, columns, N) grid that covers `mosaic` at pixels `xy`."""
    max_index = np.array(cells.shape[1::-1]) - 1
    position = np.clip(xy / (mosaic.width, mosaic.height) * (max_index + 1) - 0.5, 0, max_index)
    low = position.astype(int)
    left, top = np.moveaxis(low, -1, 0)
    right, bottom = np.moveaxis(np.minimum(low + 1, max_index), -1, 0)
    x_weight, y_weight = np.moveaxis(position - low, -1, 0)[..., None]
    upper = cells[top, left] * (1 - x_weight) + cells[top, right] * x_weight
    lower = cells[bottom, left] * (1 - x_weight) + cells[bottom, right] * x_weight
    return upper * (1 - y_weight) + lower * y_weight


def create_grid_points(window: Window, shape: tuple[int, int]) -> np.ndarray:
    """Return the mosaic coordinates of the grid that `upsample_grid` expands to `shape`."""
    rows, columns = (np.arange(-1, -(-size // GRID_SPACING_PX) + 1) + 0.5 for size in shape)
    x = window.col_off + columns * GRID_SPACING_PX * window.width / shape[1]
    y = window.row_off + rows * GRID_SPACING_PX * window.height / shape[0]
    return np.stack(np.meshgrid(x, y), -1)


def upsample_grid(grid_values: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Interpolate values at the points of `create_grid_points` to every pixel of `shape`."""
    spacing = GRID_SPACING_PX
    dense = cv2.resize(grid_values, None, fx=spacing, fy=spacing, interpolation=cv2.INTER_LINEAR)
    return np.atleast_3d(dense)[spacing : spacing + shape[0], spacing : spacing + shape[1]]
