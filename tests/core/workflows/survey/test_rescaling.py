"""Implausible scales, and correcting a scale about the mosaic's own origin."""

import json

import pytest
from affine import Affine

import mural_core
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql
from support.commands import validate_geopackage
from support.factories import create_mm_box, create_wall_image, write_raster
from support.images.displayed_mosaic import read_displayed_mosaic

# 1 mm per pixel, with the top left corner at (3, 2) m.
METRE_TRANSFORM = Affine(0.001, 0, 3, 0, -0.001, 2)


@pytest.mark.parametrize(
    ("profile", "options"),
    [
        ({}, {"pixel_size": "0.5m"}),
        ({}, {"pixel_size": "0.5um"}),
        ({"crs": "EPSG:4326", "transform": METRE_TRANSFORM}, {}),
        ({"transform": METRE_TRANSFORM}, {"units": "mm"}),
        ({"transform": Affine.scale(0.5, -0.5)}, {"units": "m"}),
    ],
)
def test_implausible_scale_is_rejected(run_detect, catalog, tmp_path, profile, options):
    with raises_mural_error("implausible_scale"):
        run_detect(write_raster(tmp_path / "wall.tif", create_wall_image(), **profile), **options)
    assert not catalog.exists()


def test_scale_keeps_the_origin_and_records_the_measurement(run_detect, catalog, tmp_path):
    image = write_raster(tmp_path / "north.tif", create_wall_image(), transform=METRE_TRANSFORM)
    run_detect(image, units="m")
    with raises_mural_error("implausible_scale"):
        mural_core.set_scale(catalog, points="3,2,3.2,2", distance="220m")
    mural_core.set_scale(catalog, points="3,2,3.2,2", distance="220mm")
    crack = run_detect(image).iloc[0]
    assert crack.geometry.bounds == pytest.approx([1.1 * x for x in (3.05, 1.975, 3.25, 1.98)])
    (row,) = execute_sql(catalog, "SELECT scale_source, scale_measurement FROM surveys")
    assert row["scale_source"] == "distance"
    expected = {"points_px": [[0, 0], [200, 0]], "distance_m": pytest.approx(0.22)}
    assert json.loads(row["scale_measurement"]) == expected

    mural_core.set_scale(catalog, pixel_size="2mm")
    run_detect(image, pixel_size="2mm")
    assert read_displayed_mosaic(catalog)[1] == pytest.approx((6, 3.6, 6.6, 4))
    assert execute_sql(catalog, "SELECT fid FROM surveys WHERE scale_measurement NOTNULL") == []


def test_scale_corrects_walls_that_were_stored_in_degrees(run_detect, catalog, tmp_path):
    profile = {"crs": "EPSG:4326", "transform": Affine(1e-8, 0, 0, 0, -1e-8, 0)}
    run_detect(write_raster(tmp_path / "north.tif", create_wall_image(), **profile))
    run_detect(write_raster(tmp_path / "south.tif", create_wall_image()[::-1], **profile))
    # Store the walls as an engine without the plausibility check did: 0.001 degrees per pixel.
    for wall, expected_code in (("north", "crs_shared_with_other_survey"), ("south", None)):
        transform = "[0.001, 0, 0, 0, -0.001, 0]"
        execute_sql(catalog, "UPDATE surveys SET pixel_to_crs = ? WHERE wall = ?", transform, wall)
        sql = "UPDATE damage SET geom = ? WHERE wall = ? AND class = ?"
        for class_key, box in (("crack", (50, 20, 250, 25)), ("falloff", (30, 100, 90, 140))):
            execute_sql(catalog, sql, create_mm_box(*box), wall, class_key)
        if expected_code:
            with raises_mural_error(expected_code):
                mural_core.set_scale(catalog, wall=wall, pixel_size="2mm")
    findings = mural_core.scale(catalog, wall="north", pixel_size="2mm")
    assert findings.area.sum() == pytest.approx(3400 * 4e-6) == findings.area_m2.sum()
    assert "wall frame" in findings.crs.name
    assert mural_core.findings(catalog, wall="south").area_m2.isna().all()
    assert read_displayed_mosaic(catalog, "south")[1] == pytest.approx((0, -0.2, 0.3, 0))
    validate_geopackage(catalog)
