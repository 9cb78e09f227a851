"""The pixel values that inpainting produces."""

from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mural_core.raster.mosaic import open_mosaic
from mural_core.workflows.restoration.pipeline import restore_image
from mural_core.workflows.restoration.texture_synthesis import CELL_SIZE_PX
from support.assertions import raises_mural_error
from support.factories import write_raster

GREEN = (40, 160, 90)


def inpaint_array(directory, model, rgb, holes):
    image_path = write_raster(directory / "wall.tif", rgb.transpose(2, 0, 1))
    mask_path = write_raster(directory / "holes.png", holes * np.uint8(255))
    with open_mosaic(restore_image(image_path, mask_path, model).paths.restored) as restored:
        return restored.read_full_extent().rgb


@settings(max_examples=12)
@given(st.integers(2, 700), st.integers(2, 600), st.integers(0, 2**16))
def test_uniform_image_of_any_size_stays_uniform(
    tmp_path_factory, averaging_model, width, height, seed
):
    rng, holes = np.random.default_rng(seed), np.zeros((height, width), bool)
    for top, left, row_count, column_count in rng.integers(0, (height, width, 200, 200), (4, 4)):
        holes[top : top + row_count, left : left + column_count] = True
    holes[0, 0] = False
    rgb = np.where(holes[..., None], 255, GREEN).astype(np.uint8)
    result = inpaint_array(tmp_path_factory.mktemp("uniform"), averaging_model, rgb, holes)
    assert np.abs(result.astype(int) - GREEN).max() <= 1


def test_result_is_independent_of_the_pixels_in_the_holes(tmp_path, averaging_model):
    rgb = np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)
    holes = np.zeros((300, 400), bool)
    holes[40:140, 200:330] = holes[250:254] = True
    expected = inpaint_array(tmp_path, averaging_model, rgb, holes)
    zeroed = rgb * ~holes[..., None]
    assert (inpaint_array(tmp_path, averaging_model, zeroed, holes) == expected).all()


def test_crack_across_several_tiles_has_no_seam(tmp_path, averaging_model):
    rows, columns = np.mgrid[:600, :600]
    ramp = np.dstack([columns / 3, rows / 3, np.full(rows.shape, 99)]).round().astype(np.uint8)
    holes = (np.abs(rows - columns) < 5) & (rows > 20) & (rows < 580)
    result = inpaint_array(tmp_path, averaging_model, ramp * ~holes[..., None], holes)
    assert np.abs(result.astype(int) - ramp).max() <= 2


@pytest.fixture(scope="module")
def wide_hole_result(tmp_path_factory, averaging_model):
    """A 700 px hole between a red half and a blue half, with noise of standard deviation 6."""
    noise = np.random.default_rng(0).normal(0, 6, (900, 900, 1))
    rgb = (np.where(np.arange(900)[:, None] < 450, (200, 60, 60), (60, 60, 200)) + noise).round()
    holes = np.zeros((900, 900), bool)
    holes[100:800, 100:800] = True
    directory = tmp_path_factory.mktemp("wide_hole")
    return inpaint_array(directory, averaging_model, rgb.astype(np.uint8), holes).astype(float)


def test_hole_wider_than_a_tile_takes_the_surrounding_colours(wide_hole_result):
    left, centre, right = (
        wide_hole_result[420:480, column : column + 30].mean((0, 1)) for column in (110, 435, 760)
    )
    assert (left[0], right[0]) == pytest.approx((200, 60), abs=8)
    assert centre[1] == pytest.approx(60, abs=8)  # the model alone would give grey


def test_hole_wider_than_a_tile_takes_the_surrounding_texture(wide_hole_result):
    noise_deviation = np.diff(wide_hole_result[400:500, 400:500, 1]).std() / np.sqrt(2)
    assert 4.5 < noise_deviation < 7.5


def test_edge_between_two_colours_stays_sharp_in_a_wide_hole(tmp_path, averaging_model):
    rng = np.random.default_rng(0)
    rows, columns = np.mgrid[:500, :500]
    rgb = np.where(columns + 40 * np.sin(rows / 30) < 250, 40, 200)[..., None] + np.zeros(3)
    holes = np.hypot(rows - 250, columns - 250) < 110
    rgb = (rgb + rng.normal(0, 4, (500, 500, 1))).astype(np.uint8)
    grey = inpaint_array(tmp_path, averaging_model, rgb, holes)[holes].mean(1)
    assert ((grey > 70) & (grey < 170)).mean() < 0.1


def test_texture_does_not_repeat_between_adjacent_cells(tmp_path, averaging_model):
    rng = np.random.default_rng(0)
    colours = cv2.resize(rng.normal(128, 40, (8, 8, 3)), (400, 400))
    rgb = (colours + rng.normal(0, 8, (400, 400, 1))).clip(0, 255).astype(np.uint8)
    holes = np.zeros((400, 400), bool)
    holes[80:320, 80:320] = True
    result = inpaint_array(tmp_path, averaging_model, rgb, holes)
    texture = np.diff(result[120:280, 120:280].mean(2))
    assert np.corrcoef(texture[CELL_SIZE_PX:].ravel(), texture[:-CELL_SIZE_PX].ravel())[0, 1] < 0.04


def test_network_runs_only_on_tiles_with_holes(tmp_path, averaging_model, monkeypatch):
    monkeypatch.setattr(averaging_model, "inpaint", spy := Mock(wraps=averaging_model.inpaint))
    holes = np.zeros((900, 900), bool)
    holes[400:405, 400:405] = True
    inpaint_array(tmp_path, averaging_model, np.full((900, 900, 3), GREEN, np.uint8), holes)
    assert spy.call_count == 1


def test_image_without_intact_pixels_is_rejected(tmp_path, averaging_model):
    rgb, holes = np.zeros((50, 50, 3), np.uint8), np.ones((50, 50), bool)
    with raises_mural_error("no_intact_pixels"):
        inpaint_array(tmp_path, averaging_model, rgb, holes)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["holes.png", "wall.tif"]
