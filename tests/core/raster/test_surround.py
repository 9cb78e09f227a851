"""A uniform white or black surround is not wall, but white or black paint is."""

import cv2
import numpy as np
import pytest
from PIL import Image

import mural_core
from mural_core.catalog.connection import read_transaction
from mural_core.catalog.surveys import read_surveys
from mural_core.inference.model import DetectionModel
from mural_core.raster.footprint import compute_footprint_px
from mural_core.raster.mosaic import open_mosaic
from mural_core.workflows.survey.preview import run_preview
from support.assertions import raises_mural_error
from support.factories import PAINT_GREY, create_wall_image, write_raster

ROWS, COLUMNS = np.ogrid[:400, :500]
ELLIPSE = np.hypot(ROWS / 400 - 0.5, COLUMNS / 500 - 0.5) < 0.45
NOISE = np.random.default_rng(0).normal(0, 1, ELLIPSE.shape)
PAINT = (np.array([170, 130, 100]) + 8 * NOISE[..., None]).astype(np.uint8)


def write_rgb(path, rgb, **options):
    return write_raster(path, rgb.astype(np.uint8).transpose(2, 0, 1), **options)


def read_wall_mask(path):
    with open_mosaic(path) as mosaic:
        return mosaic.remove_surround().read_full_extent().valid_mask


def erode_mask(mask, radius_px):
    return cv2.erode(mask.view(np.uint8), np.ones((2 * radius_px + 1,) * 2)).view(bool)


@pytest.mark.parametrize("colour", [0, 255])
@pytest.mark.parametrize("options", [{}, {"tiled": True}])
def test_lossless_surround_is_excluded_exactly(tmp_path, colour, options):
    wall = np.zeros(ELLIPSE.shape, bool)
    wall[30:, :470] = True
    path = write_rgb(tmp_path / "a.tif", np.where(wall[..., None], PAINT, colour), **options)
    assert (read_wall_mask(path) == wall).all()
    with open_mosaic(path) as mosaic:
        assert compute_footprint_px(mosaic).area == wall.sum()


@pytest.mark.parametrize("colour", [0, 255])
@pytest.mark.parametrize("quality", [60, 90])
def test_jpeg_surround_is_excluded_with_its_ringing(tmp_path, colour, quality):
    rgb = np.where(ELLIPSE[..., None], PAINT, np.uint8(colour))
    Image.fromarray(rgb).save(tmp_path / "a.jpg", quality=quality)
    mask = read_wall_mask(tmp_path / "a.jpg")
    assert mask[erode_mask(ELLIPSE, 3)].all() and not mask[erode_mask(~ELLIPSE, 2)].any()


@pytest.mark.parametrize("colour", [0, 255])
def test_jpeg_fringe_of_nodata_is_excluded_also_around_a_hole(tmp_path, colour):
    wall = ELLIPSE & (np.hypot(ROWS - 200, COLUMNS - 250) > 45)
    options = {"compress": "JPEG", "photometric": "YCBCR", "tiled": True, "nodata": colour}
    path = write_rgb(tmp_path / "a.tif", np.where(wall[..., None], PAINT, colour), **options)
    mask = read_wall_mask(path)
    assert mask[erode_mask(wall, 3)].all() and not mask[erode_mask(~wall, 2)].any()


def create_whitewash():
    return np.where(COLUMNS < 200, (249 + 4 * NOISE).clip(0, 255), PAINT[..., 0])


def create_clipped_highlight():
    return (PAINT[..., 0] + 130 * np.exp(-((np.hypot(ROWS - 200, COLUMNS) / 130) ** 2))).clip(
        0, 255
    )


def create_overexposed_texture():
    texture = cv2.GaussianBlur(NOISE, None, 4)
    return (245 + 60 * texture / texture.std() + 4 * NOISE).clip(20, 255)


def create_white_patches():
    grey = PAINT[..., 0].copy()
    grey[100:150, :60] = grey[200:300, 200:300] = 255
    return grey


@pytest.mark.parametrize("is_inverted", [False, True])
@pytest.mark.parametrize(
    "create_grey",
    [create_whitewash, create_clipped_highlight, create_overexposed_texture, create_white_patches],
)
def test_white_or_black_paint_at_the_edge_is_wall(tmp_path, create_grey, is_inverted):
    grey = create_grey().astype(np.uint8)
    assert read_wall_mask(write_raster(tmp_path / "a.png", ~grey if is_inverted else grey)).all()


def test_stored_mask_overrides_the_surround(tmp_path):
    rgb = np.where(ELLIPSE[..., None], PAINT, 255)
    assert read_wall_mask(write_rgb(tmp_path / "a.tif", rgb, mask=np.ones_like(ELLIPSE))).all()


def test_doorway_below_the_first_tiles_is_neither_damage_nor_surveyed_area(
    tmp_path, run_detect, catalog
):
    image = create_wall_image()
    image[62:, 150:230] = 0
    findings = run_detect(write_raster(tmp_path / "a.png", image), pixel_size="1mm")
    assert findings.area_px.sum() == 3200
    assert mural_core.area(catalog).iloc[-1].surveyed_m2 == pytest.approx(0.06 - 0.138 * 0.08)


def test_trial_finds_nothing_in_the_surround(tmp_path, run_detect, catalog, model_path):
    image = np.pad(np.full((100, 100), PAINT_GREY, np.uint8), 50)
    run_detect(write_raster(tmp_path / "a.png", image), pixel_size="1mm")
    with read_transaction(catalog) as db:
        (survey,) = read_surveys(db)
    model = DetectionModel(model_path)
    assert not run_preview(catalog, survey, "0.03,-0.03,0.08,-0.08", tmp_path / "t.gpkg", model)


def test_blank_image_is_rejected(tmp_path, run_detect):
    with raises_mural_error("mosaic_empty"):
        run_detect(write_raster(tmp_path / "a.png", np.full((50, 50), 255, np.uint8)))
