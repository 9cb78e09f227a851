"""Downsampling by a real-valued factor."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.windows import Window

from mural_core.inference.model import DetectionModel
from mural_core.inference.options import InferenceOptions
from mural_core.inference.pipeline import run_inference
from mural_core.raster.mosaic import open_mosaic
from support.factories import LOSS_GREY, PAINT_GREY, write_raster
from support.images.oriented_images import write_oriented_image

FACTORS = st.floats(1, 7) | st.integers(1, 7)
NOISE = np.random.default_rng(0).integers(1, 255, (300, 90), np.uint8)


def integrate_cells(array, edges):
    """Return the exact mean of each interval of rows, from the cumulative sum."""
    sums = np.cumsum(np.r_[np.zeros_like(array[:1]), array], 0)
    at_edges = np.array([np.interp(edges, np.arange(len(sums)), column) for column in sums.T]).T
    return np.diff(at_edges, axis=0) / np.diff(edges)[:, None]


@pytest.fixture(scope="module")
def noise_path(tmp_path_factory):
    pixels = NOISE.copy()
    pixels[100:110, 40:43] = 0
    return write_raster(tmp_path_factory.mktemp("noise") / "a.tif", pixels, nodata=0)


@settings(max_examples=25)
@given(factor=FACTORS, left=st.integers(0, 10), top=st.integers(0, 30))
def test_pixel_is_the_mean_of_its_area_in_any_window(noise_path, factor, left, top):
    with open_mosaic(noise_path) as mosaic:
        view = mosaic.downsample(factor)
        image = view.read_full_extent()
        part = view.read_window(Window(left, top, view.width - left, view.height - top))
        is_invalid = ~mosaic.read_full_extent().valid_mask
    assert (part.rgb == image.rgb[top:, left:]).all()
    rows, columns = (np.arange(count) * factor for count in (view.height, view.width))
    expected, invalid_fraction = (
        integrate_cells(integrate_cells(array.astype(float), rows).T, columns).T
        for array in (NOISE, is_invalid)
    )
    valid_mask = image.valid_mask[:-1, :-1]
    assert (
        valid_mask[invalid_fraction < 1e-9].all() and not valid_mask[invalid_fraction > 0.01].any()
    )
    assert np.abs(image.rgb[:-1, :-1, 0] - expected)[valid_mask].max() <= 2


@settings(max_examples=25)
@given(
    factor=FACTORS,
    orientation=st.integers(2, 8),
    size_px=st.tuples(st.integers(90, 140), st.integers(90, 140)),
    origin=st.tuples(st.integers(0, 70), st.integers(0, 70)),
)
def test_finding_is_within_a_working_pixel_of_the_damage(
    tmp_path_factory, model_path, factor, orientation, size_px, origin
):
    image = np.full(size_px, PAINT_GREY, np.uint8)
    image[origin[0] :, origin[1] :][:50, :60] = LOSS_GREY
    path = write_oriented_image(tmp_path_factory.mktemp("wall") / "a.png", image, orientation)
    with open_mosaic(path) as mosaic:
        result = run_inference(mosaic, DetectionModel(model_path), InferenceOptions(0.5, factor))
        rows, columns = np.nonzero(mosaic.dataset.read(1) == LOSS_GREY)
        assert result.footprint_px.equals(shapely.box(0, 0, mosaic.width, mosaic.height))
    (finding,) = result.findings
    expected = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    assert finding.outline_px.bounds == pytest.approx(expected, abs=factor + 0.5)
    assert finding.outline_px.is_valid
    assert not (shapely.get_coordinates(finding.outline_px) % 1).any()


@pytest.mark.parametrize("size_mm", [0.251, 0.253])
def test_nearly_equal_pixel_sizes_give_nearly_equal_results(tmp_path, run_detect, size_mm):
    image = np.full((200, 300), PAINT_GREY, np.uint8)
    image[20:180:9, 20:280] = 10  # hairlines, which vanish at half the resolution
    image[30:150, 100:200] = LOSS_GREY
    path = write_raster(tmp_path / "a.png", image)
    first, second = (
        run_detect(path, tmp_path / f"{size}.gpkg", pixel_size=f"{size}mm").area_px.sum()
        for size in (0.25, size_mm)
    )
    assert first == pytest.approx(second, rel=0.03)
