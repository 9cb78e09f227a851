"""VRT sources, TIFF pages and progressive JPEG."""

import struct

import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

import mural_core
from mural_core.raster.mosaic import open_mosaic
from support.assertions import raises_mural_error
from support.factories import PAINT_GREY, create_wall_image, write_raster
from support.images.colour_encodings import write_profiled_raster
from support.images.displayed_mosaic import read_displayed_mosaic

RGB = np.full((20, 20, 3), (180, 90, 60), np.uint8)


def write_vrt(path, sources_by_origin, block_px, size_px, data_type="Byte"):
    """Write a square VRT of square RGB blocks, given by their (left, top)."""
    bands = ""
    for band in (1, 2, 3):
        sources = "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">{source.name}</SourceFilename>'
            f"<SourceBand>{band}</SourceBand>"
            f'<SrcRect xOff="0" yOff="0" xSize="{block_px}" ySize="{block_px}"/>'
            f'<DstRect xOff="{left}" yOff="{top}" xSize="{block_px}" ySize="{block_px}"/>'
            "</SimpleSource>"
            for (left, top), source in sources_by_origin.items()
        )
        bands += f'<VRTRasterBand dataType="{data_type}" band="{band}">{sources}</VRTRasterBand>'
    path.write_text(
        f'<VRTDataset rasterXSize="{size_px}" rasterYSize="{size_px}">{bands}</VRTDataset>'
    )
    return path


def read_image(path):
    with open_mosaic(path) as mosaic:
        return mosaic.read_full_extent()


@pytest.fixture
def large_blocks(tmp_path):
    """Four blocks by origin. GDAL would use threads to read all of them at once."""
    pixels = np.full((3, 600, 600), PAINT_GREY, np.uint8)
    origins = [(0, 0), (600, 0), (0, 600), (600, 600)]
    return {(x, y): write_raster(tmp_path / f"{x}_{y}.tif", pixels) for x, y in origins}


@pytest.mark.parametrize("is_nested", [False, True])
def test_vrt_with_a_missing_source_is_rejected(tmp_path, large_blocks, is_nested):
    path = write_vrt(tmp_path / "wall.vrt", large_blocks, 600, 1200)
    if is_nested:
        path = write_vrt(tmp_path / "outer.vrt", {(0, 0): path}, 1200, 1200)
    large_blocks[600, 0].unlink()
    with raises_mural_error("vrt_source_missing") as caught:
        read_image(path)
    assert caught.value.parameters["source"] == large_blocks[600, 0]


def test_vrt_with_a_truncated_source_is_rejected(tmp_path, large_blocks):
    block = large_blocks[600, 0]
    block.write_bytes(block.read_bytes()[:500_000])
    with raises_mural_error("mosaic_corrupt"):
        read_image(write_vrt(tmp_path / "wall.vrt", large_blocks, 600, 1200))


def test_gap_inside_a_vrt_is_neither_damage_nor_surveyed_area(tmp_path, run_detect, catalog):
    block = write_raster(tmp_path / "block.tif", np.full((3, 20, 20), PAINT_GREY, np.uint8))
    ring = {(x, y): block for x in (0, 20, 40) for y in (0, 20, 40) if (x, y) != (20, 20)}
    assert run_detect(write_vrt(tmp_path / "wall.vrt", ring, 20, 60), pixel_size="1mm").empty
    assert mural_core.area(catalog).iloc[-1].surveyed_m2 == pytest.approx(8 * 0.02**2)


def test_vrt_has_the_colour_profile_of_its_sources(tmp_path):
    block = write_profiled_raster(tmp_path / "block.tif", RGB, "prophoto")
    image = read_image(write_vrt(tmp_path / "wall.vrt", {(0, 0): block}, 20, 20, "UInt16"))
    assert np.abs(image.rgb.astype(int) - RGB).max() <= 1


def test_vrt_of_sources_with_different_profiles_is_rejected(tmp_path):
    blocks = {
        (0, 0): write_profiled_raster(tmp_path / "a.tif", RGB, "adobe", np.uint8),
        (20, 0): write_raster(tmp_path / "b.tif", RGB.transpose(2, 0, 1)),
    }
    with raises_mural_error("vrt_colours_unsupported"):
        read_image(write_vrt(tmp_path / "wall.vrt", blocks, 20, 40))


def test_thumbnail_page_of_a_tiff_is_skipped(tmp_path, run_detect, catalog):
    image = Image.fromarray(create_wall_image()).convert("RGB")
    with TiffImagePlugin.AppendingTiffWriter(str(tmp_path / "north.tif"), new=True) as writer:
        for page, subfile_type in ((image.reduce(4), 1), (image, 0)):
            page.save(writer, "TIFF", tiffinfo={254: subfile_type})
            writer.newFrame()
    assert run_detect(tmp_path / "north.tif").area_px.sum() == 3200
    assert (read_displayed_mosaic(catalog)[0] == create_wall_image()).all()


@pytest.mark.parametrize("byte_order", ["LITTLE", "BIG"])
def test_bigtiff_header_is_parsed(tmp_path, byte_order):
    options = {"bigtiff": "YES", "endianness": byte_order, "photometric": "MINISWHITE"}
    path = write_raster(tmp_path / "a.tif", np.full((4, 4), 55, np.uint8), **options)
    assert (read_image(path).rgb == 200).all()


def test_large_progressive_jpeg_is_rejected_with_its_cause(tmp_path, run_detect):
    Image.fromarray(RGB).save(path := tmp_path / "a.jpg", progressive=True, subsampling=0)
    content = bytearray(path.read_bytes())
    struct.pack_into(">HH", content, content.index(b"\xff\xc2") + 5, 10_000, 12_000)
    path.write_bytes(content)
    with raises_mural_error("progressive_jpeg_too_large"):
        run_detect(path)
