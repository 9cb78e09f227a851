"""Every encoding of one image is read identically."""

import numpy as np
import pytest
import rasterio.shutil
from PIL import Image
from rasterio.enums import ColorInterp

import mural_core
from mural_core.raster.mosaic import open_mosaic
from support.assertions import raises_mural_error
from support.factories import CRACK_GREY, create_wall_image, write_raster

GREY = create_wall_image()
RGB = np.stack([GREY, GREY // 2 + 20, 255 - GREY])
OPAQUE = np.full((1, *GREY.shape), 255, np.uint8)
PALETTE = {level: (level, level // 2 + 20, 255 - level, 255) for level in np.unique(GREY).tolist()}
BGR_ROLES = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]

INVALID_MASK = np.zeros(GREY.shape, bool)
INVALID_MASK[:, 150:] = True  # half of the wall, including half of the crack
ALPHA = np.where(INVALID_MASK, 0, 255).astype(np.uint8)
ZERO_FILLED = np.where(INVALID_MASK, 0, GREY)
TRANSPARENT_ZERO_PALETTE = {level: (level, level, level, 255 * (level > 0)) for level in range(256)}


def read_image(path):
    with open_mosaic(path) as mosaic:
        return mosaic.read_full_extent()


@pytest.mark.parametrize(
    ("name", "pixels", "profile"),
    [
        ("striped.tif", RGB, {}),
        ("big.tif", RGB, {"BIGTIFF": "YES", "tiled": True, "compress": "deflate"}),
        ("cog.tif", RGB, {"driver": "COG"}),
        ("莫高窟 北壁.png", RGB, {}),
        ("alpha.png", np.r_[RGB, OPAQUE], {}),
        ("palette.png", GREY, {"colormap": PALETTE}),
        ("palette.tif", GREY, {"colormap": PALETTE, "photometric": "palette"}),
        ("16.tif", RGB.astype(np.uint16) * 257, {}),
        ("16.png", RGB.astype(np.uint16) * 257, {}),
        ("12.tif", np.rint(RGB / 255 * 4095).astype(np.uint16), {}),
        ("12-declared.tif", np.rint(RGB / 255 * 4095).astype(np.uint16), {"nbits": 12}),
        ("8-in-16.tif", RGB.astype(np.int16), {}),
        ("float.tif", RGB / np.float32(255), {}),
        ("bgr.tif", RGB[::-1], {"colorinterp": BGR_ROLES}),
    ],
)
def test_encoding_is_converted_to_8_bit_rgb(tmp_path, name, pixels, profile):
    image = read_image(write_raster(tmp_path / name, pixels, **profile))
    assert np.array_equal(image.rgb, RGB.transpose(1, 2, 0))
    assert image.valid_mask.all()


def test_vrt_is_read(tmp_path):
    rasterio.shutil.copy(write_raster(tmp_path / "a.tif", RGB), tmp_path / "a.vrt", driver="VRT")
    assert np.array_equal(read_image(tmp_path / "a.vrt").rgb, RGB.transpose(1, 2, 0))


def test_jpeg_is_read(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.jpg", quality=98)
    assert np.abs(read_image(tmp_path / "a.jpg").rgb - GREY[..., None].astype(int)).max() < 8


@pytest.mark.parametrize(
    ("name", "pixels", "profile"),
    [
        ("rgba.png", np.stack([ZERO_FILLED] * 3 + [ALPHA]), {}),
        ("grey-alpha.png", np.stack([GREY, ALPHA]), {}),
        ("rgba16.png", np.stack([ZERO_FILLED] * 3 + [ALPHA]).astype(np.uint16) * 257, {}),
        ("nodata.tif", np.stack([ZERO_FILLED] * 3), {"nodata": 0}),
        ("nodata.png", np.stack([ZERO_FILLED] * 3), {"nodata": 0}),
        ("alpha-and-nodata.tif", np.stack([GREY] * 3 + [ALPHA]), {"nodata": 1}),
        ("masked.tif", np.stack([GREY] * 3), {"mask": ALPHA}),
        ("nan.tif", np.where(INVALID_MASK, np.nan, GREY / 255).astype(np.float32), {}),
        ("palette.png", ZERO_FILLED, {"colormap": TRANSPARENT_ZERO_PALETTE}),
    ],
)
def test_invalid_pixels_count_as_neither_damage_nor_surveyed_area(
    tmp_path, run_detect, catalog, name, pixels, profile
):
    run_detect(write_raster(tmp_path / name, pixels, **profile), pixel_size="1mm")
    total = mural_core.area(catalog).iloc[-1]
    assert total.surveyed_m2 == pytest.approx(0.15 * 0.2)
    assert total.area_px == 100 * 5 + 2200


def test_pixel_with_nodata_in_only_some_bands_is_valid(tmp_path):
    red = np.zeros((3, 4, 4), np.uint8)
    red[0] = 200
    assert read_image(write_raster(tmp_path / "red.tif", red, nodata=0)).valid_mask.all()


@pytest.mark.parametrize("name", ["truncated.jpg", "truncated.png", "truncated.tif"])
@pytest.mark.parametrize("size_px", [150, 900])
def test_truncated_file_is_rejected(tmp_path, run_detect, catalog, name, size_px):
    noise = np.random.default_rng(0).integers(100, 200, (3, size_px, size_px), np.uint8)
    path = write_raster(tmp_path / name, noise)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with raises_mural_error("mosaic_corrupt"):
        run_detect(path)
    assert not catalog.exists()


def test_error_for_a_vrt_names_its_missing_source(tmp_path, run_detect, north_image):
    rasterio.shutil.copy(north_image, tmp_path / "a.vrt", driver="VRT")
    north_image.unlink()
    with raises_mural_error("vrt_source_missing") as caught:
        run_detect(tmp_path / "a.vrt")
    assert caught.value.parameters["source"] == north_image


@pytest.mark.parametrize(
    ("pixels", "profile", "code"),
    [
        (np.zeros((9, 9), np.uint8), {"nodata": 0}, "mosaic_empty"),
        (np.float32([[-40, 12]]), {}, "mosaic_not_colour"),
        (np.full((17, 2, 2), CRACK_GREY, np.uint8), {}, "mosaic_band_count"),
        (np.zeros((1, 500_001), np.uint8), {}, "mosaic_too_large"),
        (np.zeros((2, 2), np.complex64), {}, "mosaic_complex_values"),
    ],
)
def test_unsupported_raster_is_rejected(tmp_path, run_detect, pixels, profile, code):
    with raises_mural_error(code):
        run_detect(write_raster(tmp_path / "unsupported.tif", pixels, **profile))
