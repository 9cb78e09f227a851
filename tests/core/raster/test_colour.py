"""Colour encodings and bit depths are converted to the sRGB image that they represent."""

from base64 import b64encode

import imagecodecs
import numpy as np
import pytest
import rasterio
from rasterio.windows import Window

from mural_core.raster.georeferencing import resolve_georeference
from mural_core.raster.mosaic import open_mosaic
from mural_core.raster.vrt import build_vrt
from support.assertions import raises_mural_error
from support.factories import write_raster
from support.images.colour_encodings import (
    ENCODING_WRITERS,
    create_profile,
    linearize_srgb,
    quantize_fractions,
    write_lab_tiff,
    write_profiled_raster,
)

RGB = np.random.default_rng(0).integers(60, 200, (6, 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
RAMP = np.tile(np.arange(256, dtype=np.uint8), (100, 1))


def read_rgb(path):
    with open_mosaic(path) as mosaic:
        return mosaic.read_full_extent().rgb.astype(int)


@pytest.mark.parametrize("name", ENCODING_WRITERS)
def test_encoding_is_converted_to_srgb(tmp_path, name):
    write_file, tolerance = ENCODING_WRITERS[name]
    assert np.abs(read_rgb(write_file(tmp_path / name, RGB)) - RGB).max() <= tolerance


@pytest.mark.parametrize("name", ENCODING_WRITERS)
def test_displayed_vrt_approximates_the_colours_of_a_wall(tmp_path, name):
    earth_colours = np.uint8([[[150, 120, 95], [90, 110, 100], [200, 195, 180]]])
    rgb = earth_colours.repeat(8, 0).repeat(8, 1)
    with open_mosaic(ENCODING_WRITERS[name][0](tmp_path / name, rgb)) as mosaic:
        content = build_vrt(mosaic, resolve_georeference(mosaic, "1mm", None), tmp_path)
    (tmp_path / "displayed.vrt").write_bytes(content)
    with rasterio.open(tmp_path / "displayed.vrt") as dataset:
        displayed = dataset.read().transpose(1, 2, 0)
    assert np.abs(displayed.astype(int) - rgb).max() <= 16


def test_reduced_lab_image_keeps_its_colour_where_chroma_changes_sign(tmp_path):
    rgb = np.tile(np.uint8([[[134, 126, 128], [122, 130, 128]]]), (8, 4, 1))
    with open_mosaic(write_lab_tiff(tmp_path / "lab.tif", rgb, np.uint16)) as mosaic:
        reduced = mosaic.read_window(Window(0, 0, 8, 8), (2, 2)).rgb
    assert np.abs(reduced.astype(int) - 128).max() <= 1


def test_white_is_zero_is_inverted(tmp_path):
    path = write_raster(tmp_path / "a.tif", 255 - RAMP, photometric="MINISWHITE")
    assert (read_rgb(path) == RAMP[..., None]).all()


def test_grey_profile_is_applied(tmp_path):
    profile = b64encode(imagecodecs.cms_profile("gray", gamma=1.0)).decode()
    samples = quantize_fractions(linearize_srgb(RAMP), np.uint16)
    path = write_raster(tmp_path / "a.tif", samples, source_icc_profile=profile)
    assert np.abs(read_rgb(path) - RAMP[..., None]).max() <= 1


def test_srgb_profile_needs_no_conversion(tmp_path):
    profile = b64encode(imagecodecs.cms_profile("srgb")).decode()
    path = write_raster(tmp_path / "a.png", RGB.transpose(2, 0, 1), source_icc_profile=profile)
    with open_mosaic(path) as mosaic:
        assert mosaic.reader.icc_profile and mosaic.reader.encoding.profile is None


def test_corrupt_profile_is_rejected(tmp_path):
    profile = b64encode(create_profile("prophoto")[:140]).decode()
    path = write_raster(tmp_path / "a.tif", RGB.transpose(2, 0, 1), source_icc_profile=profile)
    with raises_mural_error("colour_profile_corrupt"):
        read_rgb(path)


def test_dark_linear_image_is_not_read_as_14_bits(tmp_path):
    dark = RGB // 2 + 20
    path = write_profiled_raster(tmp_path / "a.tif", dark, "linear")
    assert np.abs(read_rgb(path) - dark).max() <= 1


@pytest.mark.parametrize(
    ("dtype", "white_level", "outlier", "outlier_row_count"),
    [
        (np.uint16, 4095, 4146, 1),
        (np.uint16, 4095, 40000, 5),
        (np.uint16, 4095, 65535, 70),
        (np.uint16, 16383, 65535, 70),
        (np.uint16, 65535, 0, 70),
        (np.float32, 1, 8, 5),
        (np.float32, 255, 3000, 1),
    ],
)
def test_outliers_do_not_change_the_white_level(
    tmp_path, dtype, white_level, outlier, outlier_row_count
):
    samples = (RAMP / 255 * white_level + 0.5 * (dtype == np.uint16)).astype(dtype)
    samples[:outlier_row_count] = outlier
    grey = read_rgb(write_raster(tmp_path / "a.tif", samples))[..., 0]
    assert (grey[outlier_row_count:] == RAMP[outlier_row_count:]).all()
    assert (grey[:outlier_row_count] == 255 * (outlier > 0)).all()
