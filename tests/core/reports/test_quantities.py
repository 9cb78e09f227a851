import shutil

import numpy as np
import pytest
from scipy import ndimage

import mural_core
from mural_core.catalog.derived import aggregation
from support.assertions import get_note_codes, raises_mural_error
from support.catalog_edits import execute_sql
from support.factories import (
    PAINT_GREY,
    create_mm_box,
    create_threshold_model,
    create_wall_image,
    write_raster,
)


def calculate_by_class(*catalogs, **options):
    return mural_core.area(*catalogs, **options).set_index("class")


def calculate_total(*catalogs, **options):
    return calculate_by_class(*catalogs, **options).loc["all"]


def insert_finding(catalog, bounds_px, wall, class_key):
    sql = "INSERT INTO damage (geom, wall, class) VALUES (?, ?, ?)"
    execute_sql(catalog, sql, create_mm_box(*bounds_px), wall, class_key)


@pytest.fixture
def south_image(tmp_path):
    """The north wall's damage at the same coordinates, on a wall three times as large."""
    image = np.pad(create_wall_image(), ((0, 400), (0, 0)), constant_values=PAINT_GREY)
    return write_raster(tmp_path / "south.png", image)


def test_overlapping_classes_count_once_in_the_total(surveyed_catalog):
    insert_finding(surveyed_catalog, (50, 10, 150, 30), "north", "flaking")
    rows = calculate_by_class(surveyed_catalog)
    assert dict(rows.area_px) == {"crack": 1000, "falloff": 2200, "flaking": 2000, "all": 4700}
    assert list(rows.accepted_m2) == pytest.approx([0, 0, 0.002, 0.002])
    assert (rows["count"]["all"], rows.unreviewed["all"]) == (3, 2)


def test_overlapping_cracks_count_once_in_the_length(surveyed_catalog):
    insert_finding(surveyed_catalog, (200, 20, 280, 25), "north", "crack")
    assert calculate_by_class(surveyed_catalog).length_m["crack"] == pytest.approx(0.23)


def test_walls_at_the_same_coordinates_are_summed(surveyed_catalog, run_detect, south_image):
    run_detect(south_image, pixel_size="1mm")
    assert calculate_total(surveyed_catalog).area_m2 == pytest.approx(0.0064)


def test_percent_is_a_ratio_of_sums(surveyed_catalog, run_detect, south_image):
    run_detect(south_image, pixel_size="1mm")
    assert calculate_total(surveyed_catalog).percent == pytest.approx(100 * 6400 / 240_000)
    walls = calculate_total(surveyed_catalog, by="wall")
    assert list(walls.percent) == pytest.approx([100 * 3200 / 60_000, 100 * 3200 / 180_000])


@pytest.mark.parametrize("is_redetected", [False, True])
def test_totals_are_clipped_to_a_drawn_surveyed_area(surveyed_catalog, run_detect, is_redetected):
    execute_sql(surveyed_catalog, "UPDATE surveys SET geom = ?", create_mm_box(-50, 0, 150, 100))
    if is_redetected:
        run_detect()
    total = calculate_total(surveyed_catalog)
    assert (total["count"], total.area_px) == (1, 500)
    assert (total.length_m, total.surveyed_m2) == pytest.approx((0.1, 0.015))


def test_unscaled_wall_makes_the_total_incomplete(surveyed_catalog, run_detect, south_image):
    run_detect(south_image)
    total = calculate_total(surveyed_catalog)
    assert (total.area_m2, total.complete) == (pytest.approx(0.0032), False)
    assert "'south' (no scale)" in total.note


def test_newer_incomplete_survey_is_excluded_with_a_note(surveyed_catalog, run_detect, south_image):
    run_detect(south_image, wall="north", survey="2025-01-01", pixel_size="2mm")
    execute_sql(surveyed_catalog, "UPDATE surveys SET complete = 0 WHERE survey = '2025-01-01'")
    total = calculate_total(surveyed_catalog)
    assert total.area_m2 == pytest.approx(0.0032)
    assert "2025-01-01" in total.note


@pytest.mark.parametrize("wall", [None, "nroth"])
def test_orphan_finding_makes_the_total_incomplete_until_assigned(surveyed_catalog, wall):
    insert_finding(surveyed_catalog, (200, 100, 210, 110), wall, "falloff")
    total = calculate_total(surveyed_catalog)
    assert not total.complete
    assert "1 finding(s) belong to no wall" in total.note
    execute_sql(surveyed_catalog, "UPDATE damage SET wall = 'north' WHERE fid = 3")
    total = calculate_total(surveyed_catalog)
    assert (total.complete, total.area_px) == (True, 3300)


def test_intact_wall_has_zero_totals_instead_of_null(tmp_path, run_detect, catalog):
    path = write_raster(tmp_path / "a.png", np.full((9, 9), PAINT_GREY, np.uint8))
    assert run_detect(path, pixel_size="1mm").empty
    (total,) = mural_core.area(catalog).itertuples()
    assert (total.count, total.area_m2, total.percent) == (0, 0, 0)


def test_catalogs_in_a_directory_are_each_counted_once(surveyed_catalog, run_detect, tmp_path):
    (tmp_path / "more").mkdir()
    run_detect(catalog=tmp_path / "more/285.GPKG", site="莫高窟", pixel_size="2mm")
    caves = calculate_total(tmp_path, surveyed_catalog)
    areas_m2 = dict(zip(caves.cave, caves.area_m2, strict=True))
    assert areas_m2 == pytest.approx({"285": 0.0128, "cave": 0.0032})
    assert calculate_total(tmp_path, by="site").area_m2 == pytest.approx(0.016)


def test_foreign_geopackage_in_a_directory_is_skipped(surveyed_catalog, tmp_path, caplog):
    mural_core.findings(surveyed_catalog).to_file(tmp_path / "foreign.gpkg")
    assert calculate_total(tmp_path).area_m2 == pytest.approx(0.0032)
    assert "foreign_geopackage_skipped" in get_note_codes(caplog)
    assert "foreign.gpkg" in caplog.text


def test_backup_is_not_counted_twice(surveyed_catalog, tmp_path):
    shutil.copy(surveyed_catalog, tmp_path / "backup.gpkg")
    with raises_mural_error("duplicate_cave"):
        mural_core.area(tmp_path, by="site")
    assert all("backup.gpkg" in note for note in mural_core.area(tmp_path).note)


@pytest.mark.parametrize("band_bytes", [1, 3000])
def test_totals_are_independent_of_the_band_size(tmp_path, run_detect, monkeypatch, band_bytes):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(300, 200)), 3)
    image = (140 + 45 * noise / noise.std()).clip(0, 255).astype("u1")
    mosaic_path = write_raster(tmp_path / "a.png", image)
    dilating_model = create_threshold_model(tmp_path / "m.onnx", dilation_px=4)
    frames = []
    for name, size in (("single", aggregation.BAND_BYTES), ("banded", band_bytes)):
        monkeypatch.setattr(aggregation, "BAND_BYTES", size)
        catalog = tmp_path / f"{name}.gpkg"
        run_detect(mosaic_path, catalog, model=dilating_model, pixel_size="1mm")
        execute_sql(catalog, "UPDATE damage SET status = 'accepted' WHERE fid % 3 = 0")
        frames.append(mural_core.area(catalog).select_dtypes("number"))
    expected, actual = frames
    assert expected.area_m2.iloc[-1] < expected.area_m2.iloc[:-1].sum()  # the classes overlap
    assert actual.to_numpy(float) == pytest.approx(expected.to_numpy(float), nan_ok=True)
