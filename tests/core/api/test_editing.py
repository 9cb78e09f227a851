"""Renaming walls, removing surveys and editing classes."""

import datetime

import pytest

import mural_core
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql
from support.commands import validate_geopackage
from support.factories import create_wall_image, write_raster


@pytest.fixture
def two_wall_catalog(surveyed_catalog, run_detect, tmp_path):
    image = write_raster(tmp_path / "south.png", create_wall_image()[:100])
    run_detect(image, survey="2024-05-01", pixel_size="1mm")
    return surveyed_catalog


def read_classes_by_key(catalog):
    return {row["class"]: row for row in mural_core.list_classes(catalog)}


def test_renamed_wall_keeps_its_findings(surveyed_catalog):
    assert mural_core.rename_wall(surveyed_catalog, "NORTH", " 北壁  上 ") == "北壁 上"
    findings = mural_core.findings(surveyed_catalog)
    assert list(zip(findings.wall, findings.status, strict=True)) == [("北壁 上", "proposed")] * 2
    validate_geopackage(surveyed_catalog)


def test_wall_can_change_only_its_letter_case(surveyed_catalog):
    assert mural_core.rename_wall(surveyed_catalog, "north", "North") == "North"


@pytest.mark.parametrize(
    ("wall", "new_name", "code"),
    [
        ("north", "Ｓouth", "wall_name_in_use"),
        ("north", " ", "wall_name_empty"),
        ("east", "west", "wall_not_in_catalog"),
    ],
)
def test_invalid_rename_changes_nothing(two_wall_catalog, wall, new_name, code):
    content = two_wall_catalog.read_bytes()
    with raises_mural_error(code):
        mural_core.rename_wall(two_wall_catalog, wall, new_name)
    assert two_wall_catalog.read_bytes() == content


def test_editing_a_missing_catalog_creates_no_file(catalog):
    with raises_mural_error("catalog_not_found"):
        mural_core.rename_wall(catalog, "north", "south")
    assert not catalog.exists()


def test_removed_survey_is_excluded_from_totals(two_wall_catalog):
    mural_core.remove_survey(two_wall_catalog, "north", datetime.date(2024, 5, 1))
    assert mural_core.area(two_wall_catalog).iloc[-1].area_px == 1000


def test_removed_survey_keeps_its_reviewed_findings(surveyed_catalog):
    execute_sql(surveyed_catalog, "UPDATE damage SET status = 'accepted' WHERE fid = 1")
    mural_core.remove_survey(surveyed_catalog, "north", "2024/5/1")
    rows = execute_sql(surveyed_catalog, "SELECT status FROM damage ORDER BY fid")
    assert [row["status"] for row in rows] == ["accepted", "superseded"]


def test_removing_an_unknown_survey_is_an_error(surveyed_catalog):
    with raises_mural_error("survey_not_in_catalog"):
        mural_core.remove_survey(surveyed_catalog, "north", "2020-01-01")


@pytest.mark.parametrize(
    ("name", "expected_key"),
    [("Hairline crack", "hairline_crack"), ("All", "all_2"), ("Soot!", "soot_2")],
)
def test_new_class_gets_an_unused_key(surveyed_catalog, name, expected_key):
    assert mural_core.set_class(surveyed_catalog, name_en=name, model_class="crack") == expected_key
    assert read_classes_by_key(surveyed_catalog)[expected_key]["model_class"] == "crack"


def test_class_update_changes_only_the_given_fields(surveyed_catalog):
    expected = read_classes_by_key(surveyed_catalog)
    expected["soot"]["colour"] = "#000000"
    mural_core.set_class(surveyed_catalog, "soot", colour="#000000")
    assert read_classes_by_key(surveyed_catalog) == expected


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"name_en": "PAINT  ｌoss"}, "class_name_duplicate"),
        ({"colour": "#000000"}, "class_name_missing"),
        ({"key": "unknown", "name_en": "Other"}, "class_key_not_found"),
        ({"name_en": "Other", "model_class": "unknown"}, "class_key_not_found"),
    ],
)
def test_invalid_class_is_rejected(surveyed_catalog, fields, code):
    with raises_mural_error(code):
        mural_core.set_class(surveyed_catalog, **fields)


@pytest.mark.parametrize(
    ("key", "code"), [("crack", "class_required_by_model"), ("paint_loss", "class_in_use")]
)
def test_class_in_use_cannot_be_removed(surveyed_catalog, key, code):
    execute_sql(surveyed_catalog, "UPDATE damage SET class = 'paint_loss' WHERE fid = 2")
    with raises_mural_error(code):
        mural_core.remove_class(surveyed_catalog, key)


def test_removed_class_keeps_its_reviewed_regions(surveyed_catalog):
    execute_sql(surveyed_catalog, "UPDATE damage SET class = 'paint_loss' WHERE fid = 2")
    execute_sql(surveyed_catalog, "DELETE FROM damage WHERE fid = 2")
    mural_core.remove_class(surveyed_catalog, "paint_loss")
    assert "paint_loss" not in read_classes_by_key(surveyed_catalog)
    rows = execute_sql(surveyed_catalog, "SELECT DISTINCT class FROM ruled_ground")
    assert rows == [{"class": "falloff"}]
