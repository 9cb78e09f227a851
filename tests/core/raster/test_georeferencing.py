"""Each row of the coordinate table in docs/mosaics.md, against analytically derived values."""

import math
from functools import partial

import pytest
import rasterio
import shapely
from affine import Affine
from PIL import Image
from pyproj import CRS

import mural_core
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql
from support.commands import validate_geopackage
from support.factories import CRACK_GREY, LOSS_GREY, create_mm_box, create_wall_image, write_raster

# The WGS 84 ellipsoid at the latitude of Mogao.
SEMI_MAJOR_M, ECCENTRICITY_SQUARED, LATITUDE = 6378137, 0.00669437999014, math.radians(40)
CURVATURE_TERM = 1 - ECCENTRICITY_SQUARED * math.sin(LATITUDE) ** 2
NORTH_M_PER_RADIAN = SEMI_MAJOR_M * (1 - ECCENTRICITY_SQUARED) / CURVATURE_TERM**1.5
EAST_M_PER_RADIAN = SEMI_MAJOR_M / math.sqrt(CURVATURE_TERM) * math.cos(LATITUDE)
MERCATOR_Y = SEMI_MAJOR_M * math.log(math.tan(math.pi / 4 + LATITUDE / 2))
FEET_CRS = "+proj=tmerc +lat_0=40 +lon_0=94 +k=1 +ellps=WGS84 +units=ft"


def create_transform(pixel_size, x=0.0, y=0.0):
    return Affine(pixel_size, 0, x, 0, -pixel_size, y)


def create_local_profile(unit, metres_per_unit, transform):
    crs = f'LOCAL_CS["Local",LOCAL_DATUM["Local",0],UNIT["{unit}",{metres_per_unit}]]'
    return {"crs": crs, "transform": transform}


UTM_PROFILE = {"crs": "EPSG:32646", "transform": create_transform(0.002, 500_000, 4_430_000)}
# name: (the raster profile, the user's options, the true pixel width and height in metres)
CASES = {
    "utm": (UTM_PROFILE, {}, (0.002 / 0.9996,) * 2),
    "degrees": (
        {"crs": "EPSG:4326", "transform": create_transform(1e-8, 94.8, 40)},
        {},
        (math.radians(1e-8) * EAST_M_PER_RADIAN, math.radians(1e-8) * NORTH_M_PER_RADIAN),
    ),
    "feet": ({"crs": FEET_CRS, "transform": create_transform(0.01, 5, 5)}, {}, (0.003048,) * 2),
    "web mercator": (
        {"crs": "EPSG:3857", "transform": create_transform(0.001, 1e7, MERCATOR_Y)},
        {},
        (
            0.001 / SEMI_MAJOR_M * EAST_M_PER_RADIAN,
            0.001 / SEMI_MAJOR_M * NORTH_M_PER_RADIAN * math.cos(LATITUDE),
        ),
    ),
    "local m": (create_local_profile("metre", 1, create_transform(0.002, 3, 4)), {}, (0.002,) * 2),
    "local cm": (create_local_profile("centimetre", 0.01, create_transform(0.2)), {}, (0.002,) * 2),
    "local mm": (
        create_local_profile("millimetre", 0.001, create_transform(2, 9)),
        {},
        (0.002,) * 2,
    ),
    "units": ({"transform": create_transform(0.5, 100, 900)}, {"units": "mm"}, (0.0005,) * 2),
    "non-square": ({"transform": Affine(1, 0, 0, 0, -3, 5)}, {"units": "cm"}, (0.01, 0.03)),
    "south-up": ({"transform": Affine(2, 0, 7, 0, 2, 7)}, {"units": "mm"}, (0.002,) * 2),
    "rotated": (
        {"transform": Affine.rotation(30) @ create_transform(2)},
        {"units": "mm"},
        (0.002,) * 2,
    ),
    "pixel size": ({}, {"pixel_size": "0.5mm"}, (0.0005,) * 2),
    "pixel size overrides crs": (UTM_PROFILE, {"pixel_size": "3mm"}, (0.003,) * 2),
}


@pytest.fixture
def write_wall(tmp_path):
    def write_with_profile(profile, name="wall.tif"):
        return write_raster(tmp_path / name, create_wall_image(), **profile)

    return write_with_profile


def get_finding(findings, class_key):
    return findings[findings["class"] == class_key].iloc[0]


@pytest.mark.parametrize("case", CASES)
def test_measurements_are_true_metric_values(write_wall, run_detect, catalog, case):
    profile, options, (width_m, height_m) = CASES[case]
    findings = run_detect(write_wall(profile), **options)
    crack, loss = get_finding(findings, "crack"), get_finding(findings, "falloff")
    approx = partial(pytest.approx, rel=2e-6)
    assert loss.area_m2 == approx(2200 * width_m * height_m)
    assert crack.area_m2 == approx(1000 * width_m * height_m)
    assert (crack.length_m, crack.width_mm) == approx((200 * width_m, 5000 * height_m))
    total = mural_core.area(catalog).iloc[-1]
    assert (total.area_m2, total.length_m) == approx((3200 * width_m * height_m, 200 * width_m))
    assert total.percent == approx(100 * 3200 / 60000)
    validate_geopackage(catalog)


@pytest.mark.parametrize("case", CASES)
def test_findings_align_with_the_displayed_raster(tmp_path, write_wall, run_detect, catalog, case):
    profile, options, _ = CASES[case]
    findings = run_detect(write_wall(profile), **options)
    (survey,) = execute_sql(catalog, "SELECT coalesce(placed_mosaic, mosaic) AS path FROM surveys")
    with rasterio.open(tmp_path / survey["path"]) as dataset:
        assert CRS(dataset.crs).equals(findings.crs, ignore_axis_order=True)
        points = shapely.get_coordinates(findings.representative_point())
        assert [value for (value,) in dataset.sample(points, 1)] == [CRACK_GREY, LOSS_GREY]


def test_local_crs_coordinates_are_stored_in_metres(write_wall, run_detect):
    profile = create_local_profile("millimetre", 0.001, create_transform(2, 1000, 3000))
    findings = run_detect(write_wall(profile))
    assert findings.geometry.iloc[0].bounds == pytest.approx((1.1, 2.95, 1.5, 2.96))
    assert "wall frame" in findings.crs.name


def test_dpi_tag_is_not_a_scale(tmp_path, run_detect, catalog):
    Image.fromarray(create_wall_image()).save(tmp_path / "plain.tif", dpi=(300, 300))
    findings = run_detect(tmp_path / "plain.tif")
    crack = get_finding(findings, "crack")
    assert crack.geometry.bounds == (50, -25, 250, -20)
    assert (crack.area_px, crack.length_px) == (1000, 200)
    assert findings[["area_m2", "length_m", "width_mm"]].isna().all(axis=None)
    total = mural_core.area(catalog).iloc[-1]
    assert math.isnan(total.area_m2)
    assert total.percent == pytest.approx(100 * 3200 / 60000)


def test_world_file_is_unscaled_until_units_are_given(north_image, run_detect):
    north_image.with_suffix(".pgw").write_text("2\n0\n0\n-2\n101\n899\n")
    crack = get_finding(run_detect(), "crack")
    assert crack.geometry.bounds == (200, 850, 600, 860)
    assert math.isnan(crack.area_m2)
    crack = get_finding(run_detect(units="mm"), "crack")
    assert crack.geometry.bounds == pytest.approx((0.2, 0.85, 0.6, 0.86))
    assert crack.length_m == pytest.approx(0.4)


def test_second_real_crs_is_reprojected_to_the_catalog_crs(tmp_path, write_wall, run_detect):
    run_detect(write_raster(tmp_path / "a.tif", create_wall_image()[::-1], **UTM_PROFILE))
    profile, _, (width_m, height_m) = CASES["degrees"]
    second_image = write_wall(profile, "b.tif")
    findings = run_detect(second_image)
    assert findings.crs.to_epsg() == 32646
    corner = (94.8 + 50e-8, 40 - 25e-8)
    assert findings.to_crs(4326).geometry.iloc[0].bounds[:2] == pytest.approx(corner, abs=1e-11)
    assert findings.area_m2.sum() == pytest.approx(3200 * width_m * height_m, rel=2e-6)
    assert list(run_detect(second_image).uid) == list(findings.uid)


@pytest.mark.parametrize(
    ("first_profile", "second_profile", "code"),
    [
        (UTM_PROFILE, {}, "wall_frame_in_real_catalog"),
        ({}, UTM_PROFILE, "real_crs_in_wall_catalog"),
    ],
)
def test_catalog_cannot_mix_real_crs_with_wall_frame(
    tmp_path, write_wall, run_detect, first_profile, second_profile, code
):
    run_detect(write_raster(tmp_path / "a.tif", create_wall_image()[::-1], **first_profile))
    with raises_mural_error(code) as caught:
        run_detect(write_wall(second_profile, "b.tif"))
    assert "--pixel-size" in str(caught.value.option_hint)


@pytest.mark.parametrize("repeats_detection", [True, False])
def test_rescaling_transforms_manual_edits(run_detect, catalog, repeats_detection):
    before = run_detect()
    execute_sql(catalog, "UPDATE damage SET status = 'accepted' WHERE class = 'crack'")
    for layer in ("damage", "marks"):
        insert = f"INSERT INTO {layer} (geom, wall, class) VALUES (?, 'north', 'flaking')"
        execute_sql(catalog, insert, shapely.box(200, -190, 220, -180))
    rescale = run_detect if repeats_detection else partial(mural_core.scale, catalog)
    after = rescale(pixel_size="1mm")
    assert len(execute_sql(catalog, "SELECT * FROM runs")) == 1 + repeats_detection
    assert list(after.uid[:2]) == list(before.uid)
    assert list(after.area_m2) == pytest.approx([0.001, 0.0022, 0.0002])
    (mark,) = mural_core.query(catalog, "SELECT geom FROM marks").geometry
    assert mark.bounds == pytest.approx(create_mm_box(200, 180, 220, 190).bounds)
    (line,) = mural_core.findings(catalog, layer="crack_lines").geometry
    assert line.length == pytest.approx(0.2)
    (vrt_path,) = catalog.parent.glob("cave.mosaics/*")
    with rasterio.open(vrt_path) as dataset:
        assert dataset.res == (0.001, 0.001)


@pytest.mark.parametrize(
    ("profile", "options", "code"),
    [
        ({}, {"units": "mm"}, "units_without_geotransform"),
        (UTM_PROFILE, {"units": "mm"}, "units_conflict_with_crs"),
        ({}, {"units": "mm", "pixel_size": "1mm"}, "conflicting_scale"),
        (
            {"crs": "EPSG:4326", "transform": create_transform(1, 500, 4000)},
            {},
            "outside_crs_range",
        ),
    ],
)
def test_inconsistent_scale_is_rejected(write_wall, run_detect, profile, options, code):
    with raises_mural_error(code):
        run_detect(write_wall(profile), **options)
