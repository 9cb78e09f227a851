import numpy as np
import pytest
from PIL import Image

import mural_core
from mural_core import MuralError
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql
from support.factories import LOSS_GREY, PAINT_GREY, create_wall_image, write_raster

ZOOM = 800 / 300  # the overlay's minimum size over the mosaic's width
WARNING_RGB = (0xB0, 0, 0x20)


def render_overlay(catalog, **options):
    path = mural_core.export(catalog, catalog.with_name("覆盖图.png"), **options)
    return np.array(Image.open(path)).astype(int)


def get_pixel(overlay, mosaic_x, mosaic_y):
    return overlay[int(mosaic_y * ZOOM), int(mosaic_x * ZOOM)]


def test_findings_are_tinted_in_their_class_colour(surveyed_catalog):
    overlay = render_overlay(surveyed_catalog)
    assert np.argmax(get_pixel(overlay, 150, 22.5)) == 0  # the crack is red
    red, _, blue = get_pixel(overlay, 40, 130)
    assert blue - red > 50  # the loss is blue


def test_holes_are_not_tinted(surveyed_catalog):
    assert list(get_pixel(render_overlay(surveyed_catalog), 60, 115)) == [PAINT_GREY] * 3


def test_rejected_findings_are_not_tinted(surveyed_catalog):
    execute_sql(surveyed_catalog, "UPDATE damage SET status = 'rejected' WHERE class = 'falloff'")
    assert list(get_pixel(render_overlay(surveyed_catalog), 40, 130)) == [LOSS_GREY] * 3


def test_scale_bar_has_the_correct_length(surveyed_catalog):
    legend = render_overlay(surveyed_catalog)[int(200 * ZOOM) + 1 :, 560:]
    assert (legend.sum(2) == 0).sum(1).max() == round(50 * ZOOM)  # 50 mm


def test_warning_is_shown_until_all_findings_are_reviewed(surveyed_catalog):
    def has_warning():
        return (render_overlay(surveyed_catalog) == WARNING_RGB).all(2).any()

    assert has_warning()
    execute_sql(surveyed_catalog, "UPDATE damage SET status = 'accepted'")
    assert not has_warning()


@pytest.fixture
def north_south_catalog(surveyed_catalog, run_detect, tmp_path):
    run_detect(write_raster(tmp_path / "south.png", create_wall_image()[::-1]), pixel_size="1mm")
    return surveyed_catalog


def test_every_wall_is_drawn_unless_one_is_selected(north_south_catalog):
    single_wall_height = len(render_overlay(north_south_catalog, wall="South"))
    assert len(render_overlay(north_south_catalog)) == 2 * single_wall_height


def test_unknown_wall_error_lists_the_surveys(north_south_catalog):
    with pytest.raises(MuralError, match=r"north \(2024-05-01\), south"):
        render_overlay(north_south_catalog, wall="west")


def test_mosaic_is_never_overwritten(surveyed_catalog, north_image):
    original_content = north_image.read_bytes()
    with raises_mural_error("output_is_mosaic"):
        mural_core.export(surveyed_catalog, north_image, overwrite=True)
    assert north_image.read_bytes() == original_content
