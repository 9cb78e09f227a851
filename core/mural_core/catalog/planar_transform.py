"""A survey's pixels mapped to planar metres, for drawings.

Geographic coordinates and Web Mercator are not true to scale, so drawings cannot use them.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine

from mural_core.catalog.surveys import Survey
from mural_core.geometry.operations import apply_affine

MAX_SCALE_ERROR = 0.002
ORTHOGONALITY_TOLERANCE = 1e-5  # axes whose angle has a smaller cosine are treated as orthogonal


@dataclass(frozen=True)
class PlanarTransform:
    """An affine transform from pixels to drawing coordinates.

    Attributes:
        pixel_to_plane: The transform.
        is_true_scale: False for an unscaled survey, and where the curvature of the ellipsoid
            distorts the mosaic by `MAX_SCALE_ERROR` or more.
    """

    pixel_to_plane: Affine
    is_true_scale: bool

    @property
    def pixel_size(self) -> float:
        return abs(self.pixel_to_plane.determinant) ** 0.5

    def project_geometries(self, geometries_px: np.ndarray) -> np.ndarray:
        return apply_affine(geometries_px, self.pixel_to_plane)


def compute_planar_transform(survey: Survey) -> PlanarTransform:
    """Return the drawing transform of `survey`.

    Wall coordinates are kept. A real CRS becomes metres from the top left corner of the mosaic's
    extent, in the orientation of that CRS.
    """
    georeference = survey.georeference
    if not georeference.has_real_crs:
        return PlanarTransform(georeference.pixel_to_crs, georeference.is_scaled)
    a, b, _, d, e, _ = georeference.pixel_to_crs[:6]
    to_crs, size_px = np.array([[a, b], [d, e]]), np.array(survey.size_px)

    def measure_segments_m(starts_px: np.ndarray, ends_px: np.ndarray) -> np.ndarray:
        return georeference.compute_length_m(shapely.linestrings(np.stack([starts_px, ends_px], 1)))

    # Three short segments through the centre give the scale of each CRS axis and their angle.
    step = abs(np.linalg.det(to_crs)) ** 0.5 * size_px.min() / 4
    offsets_px = np.linalg.solve(to_crs, np.array([[1, 0, 1], [0, 1, 1]]) * step / 2).T
    centre_px = size_px / 2
    x_scale, y_scale, diagonal_scale = (
        measure_segments_m(centre_px - offsets_px, centre_px + offsets_px) / step
    )
    cosine = (diagonal_scale**2 - x_scale**2 - y_scale**2) / (2 * x_scale * y_scale)
    cosine *= abs(cosine) > ORTHOGONALITY_TOLERANCE
    crs_to_plane = np.array([[x_scale, y_scale * cosine], [0, y_scale * (1 - cosine**2) ** 0.5]])
    to_plane = crs_to_plane @ to_crs
    corners_px = size_px * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    corners_m = corners_px @ to_plane.T
    planar_edges_m = np.linalg.norm(corners_m - np.roll(corners_m, 1, 0), axis=1)
    true_edges_m = measure_segments_m(corners_px, np.roll(corners_px, 1, 0))
    scale_error = np.abs(planar_edges_m / true_edges_m - 1).max()
    matrix = np.c_[to_plane, [-corners_m[:, 0].min(), -corners_m[:, 1].max()]]
    return PlanarTransform(Affine(*matrix.ravel().tolist()), bool(scale_error < MAX_SCALE_ERROR))
