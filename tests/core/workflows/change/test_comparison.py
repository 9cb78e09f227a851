import json

import cv2
import numpy as np
import pytest
import shapely
from affine import Affine

import mural_core
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql
from support.commands import REPOSITORY_ROOT, SHARED_DATA_DIRECTORY, run_mural, validate_geopackage
from support.factories import create_mm_box, write_raster
from support.report_catalogs import (
    DATES,
    create_earlier_image,
    create_later_image,
    create_resurveyed_catalog,
    create_texture,
    simulate_new_photograph,
)

INSERT_FINDING_SQL = "INSERT INTO damage (geom, wall, survey, class) VALUES (?, 'north', ?, ?)"
LATER_IMAGE = create_later_image()
EXPECTED_MM2 = {"new": 1500, "grown": 1200, "unchanged": 2800, "no_longer_seen": 900, "missed": 0}


@pytest.fixture
def resurveyed_catalog(tmp_path, model_path):
    return create_resurveyed_catalog(tmp_path, model_path)


def compare_areas_mm2(catalog, class_key="all"):
    rows = mural_core.compare(catalog).query("`class` == @class_key")
    return dict(zip(rows.change, rows.area_m2 * 1e6, strict=True))


def add_seam_and_light_gradient(image):
    y, x = np.indices(image.shape, np.float32)
    source_x = x + 2 * np.sin(y / 60)
    warped = cv2.remap(image, source_x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    return (warped * (0.9 + 0.1 * x / x.max())).astype(np.uint8)


def test_command_reports_each_kind_of_change(resurveyed_catalog):
    rows = json.loads(run_mural("compare", resurveyed_catalog, "--format", "json").stdout)
    totals = [row for row in rows if row["class"] == "all"]
    areas_mm2 = {row["change"]: row["area_m2"] * 1e6 for row in totals}
    assert areas_mm2 == pytest.approx(EXPECTED_MM2, rel=0.06)
    assert [row["count"] for row in totals] == [1, 1, 1, 1, 0]


def test_result_states_its_precision(resurveyed_catalog):
    first_row = mural_core.compare_surveys(resurveyed_catalog).rows[0]
    assert first_row["residual_mm"] < 0.2
    assert "Detection limits: growth 2 mm" in first_row["note"]


def test_matching_findings_are_linked(resurveyed_catalog):
    mural_core.compare(resurveyed_catalog)
    links = execute_sql(
        resurveyed_catalog,
        "SELECT a.area_px AS earlier_px, b.area_px AS later_px FROM change_links "
        "JOIN damage a ON a.uid = earlier_uid JOIN damage b ON b.uid = later_uid ORDER BY 1",
    )
    assert [link["earlier_px"] for link in links] == [1200, 1600]
    assert [link["later_px"] for link in links] == pytest.approx([1200, 2800], rel=0.04)


def test_repeated_comparison_replaces_the_stored_one(resurveyed_catalog):
    mural_core.compare(resurveyed_catalog)
    mural_core.compare(resurveyed_catalog)
    assert len(execute_sql(resurveyed_catalog, "SELECT * FROM change_links")) == 2
    validate_geopackage(resurveyed_catalog)


@pytest.mark.parametrize(
    ("later_image", "options"),
    [
        (
            cv2.resize(LATER_IMAGE, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST),
            {"pixel_size": "0.5mm", "resolution": "2px"},
        ),
        (np.rot90(LATER_IMAGE), {}),
        (add_seam_and_light_gradient(LATER_IMAGE), {}),
    ],
    ids=["higher resolution", "rotated", "seam and light gradient"],
)
def test_change_is_independent_of_capture_conditions(tmp_path, model_path, later_image, options):
    catalog = create_resurveyed_catalog(tmp_path, model_path, later_image, **options)
    assert compare_areas_mm2(catalog) == pytest.approx(EXPECTED_MM2, rel=0.06)


def test_only_the_common_surveyed_area_is_compared(resurveyed_catalog):
    sql = "UPDATE surveys SET geom = ? WHERE survey = ?"
    execute_sql(resurveyed_catalog, sql, create_mm_box(0, 0, 480, 150), DATES[0])
    expected = EXPECTED_MM2 | {"new": 0, "grown": 0, "unchanged": 1200}
    assert compare_areas_mm2(resurveyed_catalog) == pytest.approx(expected, rel=0.06)


def test_damage_omitted_from_the_earlier_survey_is_unchanged(resurveyed_catalog):
    catalog = resurveyed_catalog
    execute_sql(catalog, "UPDATE damage SET status = 'rejected' WHERE fid = 1 AND area_px = 1200")
    execute_sql(catalog, INSERT_FINDING_SQL, create_mm_box(350, 250, 400, 300), DATES[1], "soot")
    expected = EXPECTED_MM2 | {"unchanged": 2800 + 2500}
    assert compare_areas_mm2(catalog) == pytest.approx(expected, rel=0.06)


def test_new_loss_is_new_when_its_outline_also_encloses_an_old_one(resurveyed_catalog):
    catalog = resurveyed_catalog
    (old_loss,) = execute_sql(
        catalog, "SELECT fid FROM damage WHERE survey = ? AND area_px < 1250", DATES[1]
    )
    execute_sql(
        catalog, "UPDATE damage SET status = 'rejected' WHERE area_px BETWEEN 1400 AND 1550"
    )
    outline = create_mm_box(60, 40, 180, 290)
    execute_sql(catalog, "UPDATE damage SET geom = ? WHERE fid = ?", outline, old_loss["fid"])
    totals = mural_core.compare(catalog).query("`class` == 'all'").set_index("change")
    assert list(totals["count"]) == [1, 1, 0, 1, 0]
    assert 1500 < totals.area_px["new"] < 60 * 40  # the outline includes a margin of intact paint


def test_manual_class_in_both_surveys_is_compared_as_drawn(tmp_path, model_path):
    catalog = create_resurveyed_catalog(tmp_path, model_path, LATER_IMAGE)
    for date, right in zip(DATES, (380, 400), strict=True):
        outline = create_mm_box(350, 250, right, 300)
        execute_sql(catalog, INSERT_FINDING_SQL, outline, date, "detachment")
    expected = {"grown": 1000, "unchanged": 1500}
    assert compare_areas_mm2(catalog, "detachment") == pytest.approx(expected, rel=0.01)


def test_different_model_settings_are_rejected_until_both_surveys_are_reviewed(
    tmp_path, model_path
):
    unchanged_image = simulate_new_photograph(create_earlier_image())
    catalog = create_resurveyed_catalog(tmp_path, model_path, unchanged_image, confidence=0.99)
    with raises_mural_error("model_mismatch"):
        mural_core.compare(catalog)
    execute_sql(catalog, "UPDATE damage SET status = 'accepted'")
    expected = dict.fromkeys(EXPECTED_MM2, 0) | {"missed": 3700}
    assert compare_areas_mm2(catalog) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    "later_image", [create_texture(seed=1), np.full((360, 480), 150, np.uint8)]
)
def test_failed_registration_stores_nothing(tmp_path, model_path, later_image):
    catalog = create_resurveyed_catalog(tmp_path, model_path, later_image)
    with raises_mural_error("registration_failed"):
        mural_core.compare(catalog)
    assert not execute_sql(catalog, "SELECT * FROM comparisons")


def test_inconsistent_scales_produce_a_warning(tmp_path, model_path):
    change = mural_core.compare(create_resurveyed_catalog(tmp_path, model_path, pixel_size="1.1mm"))
    assert any("disagree by 10.0%" in warning for warning in change.attrs["remarks"])


def test_editing_a_finding_invalidates_the_change_areas(resurveyed_catalog):
    mural_core.compare(resurveyed_catalog)
    execute_sql(resurveyed_catalog, "UPDATE damage SET status = 'rejected' WHERE fid = 1")
    rows = execute_sql(resurveyed_catalog, "SELECT area_m2 FROM changes")
    assert {row["area_m2"] for row in rows} == {None}
    assert not execute_sql(resurveyed_catalog, "SELECT * FROM change_totals")


def test_bottom_up_mosaic_is_registered(tmp_path, run_detect, catalog):
    images = create_earlier_image(), LATER_IMAGE[::-1]
    for date, image, y_scale in zip(DATES, images, (-1, 1), strict=True):
        transform = Affine(1, 0, 5, 0, y_scale, 5)
        path = write_raster(tmp_path / f"{date}.tif", image, transform=transform)
        run_detect(path, wall="north", survey=date, units="mm")
    assert compare_areas_mm2(catalog) == pytest.approx(EXPECTED_MM2, rel=0.01)
    (new_loss,) = mural_core.query(
        catalog, "SELECT geom FROM changes WHERE change = 'new'"
    ).geometry
    assert shapely.bounds(new_loss) == pytest.approx([0.105, 0.085, 0.155, 0.115])


@pytest.mark.parametrize(
    ("dates", "code"),
    [
        ({"before": DATES[1], "after": DATES[0]}, "invalid_survey_order"),
        ({"before": "2019-01-01"}, "no_survey_pair"),
    ],
)
def test_invalid_dates_are_rejected(resurveyed_catalog, dates, code):
    with raises_mural_error(code):
        mural_core.compare(resurveyed_catalog, **dates)


@pytest.mark.skipif(not SHARED_DATA_DIRECTORY.is_dir(), reason="../shared/data is missing")
def test_only_pasted_losses_are_change_on_a_real_mural(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY_ROOT / "benchmarks")
    from compare import measure_mural

    totals = measure_mural(SHARED_DATA_DIRECTORY / "probes/dev/drummer-1.jpg", tmp_path, 1.15, None)
    assert totals["false_change_px"] < 0.05 * totals["damage_px"]
    assert totals["pasted"] == 10
    assert totals["new"] + totals["grown"] == totals["detected"] > 0
