import pytest
from affine import Affine

from mural_core.raster.georeferencing import WALL_FRAME, Georeference
from mural_core.raster.resolution import compute_downsample_factor
from support.assertions import raises_mural_error


@pytest.mark.parametrize(
    ("pixel_size_mm", "resolution", "expected_factor"),
    [(2, None, 1), (0.5, None, 1), (0.3, None, 1.6667), (0.25, None, 2), (0.08, None, 6.25),
     (0.08, "Native", 1), (0.1, "1 mm", 10), (2, "1mm", 1), (1, "3px", 3), (1, "1.5px", 1.5),
     (0.251, None, 2), (0.253, None, 1.9763)],
)  # fmt: skip
def test_downsampling_gives_the_requested_resolution(pixel_size_mm, resolution, expected_factor):
    transform = Affine.scale(pixel_size_mm / 1000, -pixel_size_mm / 1000)
    georeference = Georeference(transform, WALL_FRAME, WALL_FRAME, "pixel_size")
    assert compute_downsample_factor(georeference, resolution) == expected_factor


def test_downsampled_mosaic_is_measured_at_its_own_scale(run_detect):
    findings = run_detect(pixel_size="0.1mm").set_index("class")
    assert findings.area_m2["falloff"] == pytest.approx(2200e-8)
    assert findings.length_m["crack"] == pytest.approx(0.02, rel=0.03)


def test_metric_resolution_is_rejected_for_an_unscaled_wall(run_detect):
    with raises_mural_error("resolution_needs_scale"):
        run_detect(resolution="1mm")
