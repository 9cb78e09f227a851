import pytest

import mural_core
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql
from support.factories import create_mm_box
from support.report_catalogs import INSERT_FINDING_SQL


def calculate_total(catalog, **filters):
    return mural_core.area(catalog, **filters).iloc[-1]


@pytest.mark.parametrize(
    ("filters", "expected_count", "expected_mm2"),
    [
        ({"wall": "NORTH"}, 4, 5100),
        ({"classes": "裂隙"}, 2, 2000),
        ({"classes": ["Crack", "flaking"]}, 3, 3500),
        ({"classes": "soot"}, 0, 0),
        ({"status": "accepted"}, 2, 2800),
        ({"status": "proposed"}, 4, 6400),
        ({"confidence": 0.9}, 4, 4300),  # the proposed losses have confidence 0.8
    ],
)
def test_filtered_total_is_a_union_labelled_with_its_filter(
    two_wall_catalog, filters, expected_count, expected_mm2
):
    total = calculate_total(two_wall_catalog, **filters)
    assert (total["count"], total.area_m2) == (expected_count, pytest.approx(expected_mm2 / 1e6))
    assert total.note.startswith("Only: ")


def test_class_filter_includes_refining_classes(surveyed_catalog):
    outline = create_mm_box(200, 100, 210, 110)
    execute_sql(surveyed_catalog, INSERT_FINDING_SQL, outline, "north", "paint_loss", None)
    assert calculate_total(surveyed_catalog, classes="falloff").area_px == 2300
    assert calculate_total(surveyed_catalog, classes="paint loss").area_px == 100


def test_size_bands_partition_the_findings(surveyed_catalog):
    outline = create_mm_box(200, 100, 205, 105)
    execute_sql(surveyed_catalog, INSERT_FINDING_SQL, outline, "north", "falloff", None)
    totals = mural_core.area(surveyed_catalog, sizes=True).query("`class` == 'all'")
    bands = totals.dropna(subset="size")
    assert dict(zip(bands["size"], bands["count"], strict=True)) == {"< 1 cm²": 1, "10–100 cm²": 2}


def test_date_filters_select_one_survey_per_wall(resurveyed_catalog):
    def get_area_px(**filters):
        return calculate_total(resurveyed_catalog, **filters).area_px

    assert get_area_px(until="2023") == get_area_px(survey="2020/5/1") == 1200 + 1600 + 900
    assert get_area_px() == get_area_px(since="2020") == pytest.approx(1200 + 2800 + 1500, rel=0.05)
    assert "no survey" in calculate_total(resurveyed_catalog, since="2030").note


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"classes": "crak"}, "class_not_found"),
        ({"wall": "nroth"}, "wall_not_found"),
        ({"confidence": 80}, "invalid_confidence_filter"),
        ({"since": "2025", "until": "2020"}, "invalid_date_range"),
        ({"language": "fr"}, "invalid_language"),
        ({"by": "room"}, "invalid_grouping"),
    ],
)
def test_invalid_option_raises_instead_of_reporting_no_damage(surveyed_catalog, options, code):
    with raises_mural_error(code):
        mural_core.area(surveyed_catalog, **options)
