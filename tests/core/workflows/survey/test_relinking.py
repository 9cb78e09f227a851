"""Locating moved mosaics."""

import shutil

import numpy as np
import pytest

import mural_core
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql
from support.factories import create_wall_image, write_raster
from support.images.displayed_mosaic import WORLD_FILE_PROFILE, read_displayed_mosaic


@pytest.fixture
def search_directory(surveyed_catalog, north_image, tmp_path):
    """Holds the renamed mosaic, another image with its old name, and an unreadable file."""
    directory = tmp_path / "disk"
    write_raster(directory / "north.png", create_wall_image()[::-1])
    (directory / "broken.png").write_text("not an image")
    north_image.rename(directory / "renamed.png")
    return directory


def test_mosaic_is_matched_by_content(surveyed_catalog, search_directory):
    execute_sql(surveyed_catalog, "UPDATE damage SET status = 'rejected' WHERE fid = 1")
    relinked = mural_core.relink_mosaics(surveyed_catalog, search_directory)
    assert [item.mosaic for item in relinked] == ["disk/renamed.png"]
    pixels, bounds = read_displayed_mosaic(surveyed_catalog)
    assert np.array_equal(pixels[0], create_wall_image())
    assert bounds == pytest.approx((0, -0.2, 0.3, 0))
    assert mural_core.area(surveyed_catalog).iloc[-1].area_m2 == pytest.approx(0.0022)


def test_other_image_with_the_same_name_is_not_linked(surveyed_catalog, search_directory):
    with raises_mural_error("mosaic_not_located"):
        mural_core.relink_mosaics(surveyed_catalog, search_directory / "north.png")


def test_missing_vrt_is_rewritten(surveyed_catalog):
    shutil.rmtree(surveyed_catalog.with_suffix(".mosaics"))
    assert len(mural_core.relink_mosaics(surveyed_catalog)) == 1
    assert read_displayed_mosaic(surveyed_catalog)[1] == pytest.approx((0, -0.2, 0.3, 0))
    assert not mural_core.relink_mosaics(surveyed_catalog)


def test_mosaic_without_its_world_file_is_not_linked(run_detect, catalog, tmp_path):
    image = write_raster(tmp_path / "a" / "north.png", create_wall_image(), **WORLD_FILE_PROFILE)
    run_detect(image, units="mm")
    with raises_mural_error("units_without_geotransform"):
        mural_core.relink_mosaics(catalog, image.rename(tmp_path / "north.png"))
    assert mural_core.area(catalog).iloc[-1].area_m2 == pytest.approx(3200 * 4e-6)
