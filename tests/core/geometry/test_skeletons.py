import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.morphology import thin

from mural_core.geometry.polygonization import polygonize_union
from mural_core.geometry.run_length import encode_runs
from mural_core.geometry.skeletons import compute_skeletons, trace_branches


@given(st.integers(0, 2**32))
def test_skeletons_equal_scikit_image_thinning(seed):
    rng = np.random.default_rng(seed)
    masks = [ndimage.gaussian_filter(rng.normal(size=(40, 50)), sigma) > 0 for sigma in (0, 1, 3)]
    polygons = np.array([polygonize_union(encode_runs(mask, 0, 0)) for mask in masks])
    pixels, polygon_indices, _ = compute_skeletons(polygons)
    for index, mask in enumerate(masks):
        assert np.array_equal(pixels[polygon_indices == index][:, ::-1], np.argwhere(thin(mask)))


@given(st.integers(0, 2**32))
def test_branches_equal_geos_line_merge(seed):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(40, 50)), 1) > 0
    ring = shapely.MultiPolygon([shapely.box(60, 0, 80, 20) - shapely.box(63, 3, 77, 17)])
    pixels, _, edges = compute_skeletons(
        np.array([polygonize_union(encode_runs(mask, 0, 0)), ring])
    )
    pixel_indices, branch_indices = trace_branches(pixels, edges)
    branches = shapely.linestrings(pixels[pixel_indices], indices=branch_indices)
    expected = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(pixels[edges])))
    assert sorted(shapely.to_wkt(branches)) == sorted(shapely.to_wkt(expected))
