"""A restoration has the colour encoding and the orientation of its original."""

import numpy as np
import pytest
import rasterio
from PIL import Image, ImageOps

from mural_core.raster.mosaic import open_mosaic
from mural_core.workflows.restoration.pipeline import restore_image
from support.factories import write_raster
from support.images.colour_encodings import ENCODING_WRITERS
from support.images.oriented_images import write_oriented_image

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
HOLES = np.zeros((48, 64), bool)
HOLES[8:16, 16:32] = True
PAINT = np.uint8([90, 150, 170])
RGB = np.where(HOLES[..., None], np.uint8(240), PAINT)


@pytest.fixture
def mask_path(tmp_path):
    return write_raster(tmp_path / "mask.png", HOLES * np.uint8(255))


@pytest.mark.parametrize("name", ENCODING_WRITERS)
def test_fill_is_written_in_the_original_encoding(tmp_path, mask_path, averaging_model, name):
    write_file, tolerance = ENCODING_WRITERS[name]
    source = write_file(tmp_path / name, RGB)
    restored_path = restore_image(source, mask_path, averaging_model).paths.restored
    with open_mosaic(source) as original, open_mosaic(restored_path) as restored:
        assert restored.reader.encoding.model == original.reader.encoding.model
        assert restored.dataset.dtypes == original.dataset.dtypes
        expected, actual = (item.read_full_extent().rgb for item in (original, restored))
    assert (actual[~HOLES] == expected[~HOLES]).all()
    assert np.abs(actual[HOLES].astype(int) - PAINT).max() <= tolerance + 1


def test_white_is_zero_is_preserved(tmp_path, mask_path, averaging_model):
    source = write_raster(tmp_path / "a.tif", 255 - RGB[..., 0], photometric="MINISWHITE")
    restored_path = restore_image(source, mask_path, averaging_model).paths.restored
    assert (np.array(Image.open(restored_path)) == PAINT[0]).all()


@pytest.mark.parametrize(("orientation", "mask_orientation"), [(3, 0), (6, 0), (7, 0), (8, 8)])
def test_mask_applies_as_a_viewer_displays_the_image(
    tmp_path, mask_path, averaging_model, orientation, mask_orientation
):
    if mask_orientation:
        write_oriented_image(mask_path, HOLES * np.uint8(255), mask_orientation)
    source = write_oriented_image(tmp_path / "a.png", RGB, orientation)
    paths = restore_image(source, mask_path, averaging_model).paths
    with rasterio.open(paths.restored) as restored:
        assert (restored.read().T == PAINT).all() and restored.overviews(1)
    with paths.mask.open("rb") as file:
        assert (np.array(ImageOps.exif_transpose(Image.open(file))) == HOLES * 255).all()
