"""The VRT that is written with a survey."""

import numpy as np
import pytest
from affine import Affine

from support.factories import write_raster
from support.images.displayed_mosaic import read_displayed_mosaic


@pytest.mark.parametrize("white_level", [4095, 65535])
@pytest.mark.parametrize("mask_type", ["none", "nodata", "alpha", "mask"])
def test_16_bit_mosaic_is_displayed_in_true_colour(
    run_detect, catalog, tmp_path, white_level, mask_type
):
    rgb = np.empty((3, 200, 300))
    rgb[:], rgb[:, :50] = np.c_[[200, 120, 40]][..., None], np.c_[[255, 0, 0]][..., None]
    valid_mask = np.ones((200, 300), bool)
    valid_mask[150:] = mask_type == "none"
    bands = np.rint(rgb * valid_mask * white_level / 255).astype(np.uint16)
    profile = {"crs": "EPSG:32646", "transform": Affine(0.001, 0, 500_000, 0, -0.001, 4_400_000)}
    profile |= {
        "none": {},
        "nodata": {"nodata": 0},
        "mask": {"mask": valid_mask},
        "alpha": {"photometric": "RGB", "alpha": "YES"},
    }[mask_type]
    if mask_type == "alpha":
        bands = np.r_[bands, (valid_mask[None] * white_level).astype(np.uint16)]
    run_detect(write_raster(tmp_path / "north.tif", bands, **profile))
    pixels, bounds = read_displayed_mosaic(catalog)
    assert pixels.dtype == np.uint8
    assert np.array_equal(pixels[:3], rgb * valid_mask)
    if mask_type == "none":
        assert len(pixels) == 3
    else:
        assert np.array_equal(pixels[3], valid_mask * 255)
    assert bounds == pytest.approx((500_000, 4_399_999.8, 500_000.3, 4_400_000), abs=1e-6)
