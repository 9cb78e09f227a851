"""The sheet specification. The plugin's tests cover its layout and printing."""

from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st

import mural_core
from mural_core.reports.sheets.density import calculate_density
from mural_core.reports.sheets.map_scale import choose_map_layout, parse_scale
from support.assertions import get_note_codes, raises_mural_error
from support.catalog_edits import execute_sql
from support.factories import LOSS_GREY, PAINT_GREY, create_mm_box, write_raster
from support.report_catalogs import INSERT_FINDING_SQL

FRAME_SIZES_MM = [(280.0, 230.0), (160.0, 340.0)]
LENGTHS_M = st.floats(0.05, 12)


def draft_pages(catalog, *kinds, **options):
    output_directory = Path(mkdtemp(dir=catalog.parent)) / "layers"
    specification = mural_core.draft_sheets(
        catalog, output_directory, frame_sizes_mm=FRAME_SIZES_MM, kinds=kinds, **options
    )
    return specification.to_json()["pages"]


@given(LENGTHS_M, LENGTHS_M, st.floats(-100, 100), st.sampled_from([None, 10, 20, 50]))
def test_sheets_cover_the_wall_at_their_scale(width, height, left, denominator):
    wall = shapely.box(left, -height, left + width, 0)
    layout = choose_map_layout(wall, FRAME_SIZES_MM, denominator)
    assert shapely.union_all([shapely.box(*tile) for tile in layout.tiles.values()]).covers(wall)
    for tile in layout.tiles.values():
        size_mm = np.subtract(tile[2:], tile[:2]) * 1000 / layout.denominator
        assert size_mm == pytest.approx(FRAME_SIZES_MM[layout.frame_index])


@given(LENGTHS_M, LENGTHS_M, st.floats(-100, 100))
def test_default_scale_is_the_largest_standard_one_that_fits_one_sheet(width, height, left):
    layout = choose_map_layout(shapely.box(left, -height, left + width, 0), FRAME_SIZES_MM, None)
    (tile,) = layout.tiles.values()
    assert f"{layout.denominator:e}"[:3] in ("1.0", "2.0", "2.5", "5.0")
    assert max((width, height) / np.subtract(tile[2:], tile[:2])) > 0.38


def test_empty_sheet_is_omitted():
    arch = shapely.box(0, 0, 8, 4) - shapely.box(2, 0, 6, 3)
    layout = choose_map_layout(arch, FRAME_SIZES_MM[:1], 10)
    assert list(layout.tiles) == ["A1", "A2", "A3", "B1", "B3"]


@pytest.mark.parametrize("text", ["1:20", "1：20", " 1 / 20", "20", "１∶２０"])
def test_scale_is_parsed_in_common_notations(text):
    assert parse_scale(text) == 20


@pytest.mark.parametrize(
    ("scale", "code"), [("1:0", "invalid_map_scale"), ("100:1", "too_many_sheets")]
)
def test_unprintable_scale_is_rejected(surveyed_catalog, scale, code):
    with raises_mural_error(code):
        draft_pages(surveyed_catalog, "condition", scale=scale)


@given(st.lists(st.tuples(LENGTHS_M, LENGTHS_M), max_size=8), st.sampled_from([0.5, 1, 5]))
def test_densities_sum_to_the_damaged_area(centres, cell_size):
    region = shapely.Point(6, 6).buffer(6)
    damage = shapely.union_all([shapely.Point(xy).buffer(0.7) for xy in centres]) & region
    cells, percentages = calculate_density(shapely.get_parts(damage), region, cell_size)
    assert shapely.area(cells) @ percentages / 100 == pytest.approx(damage.area, abs=1e-4)
    assert shapely.area(cells).sum() == pytest.approx(region.area, abs=1e-4)


def test_page_json_has_the_keys_that_the_plugin_reads(surveyed_catalog):
    (page,) = draft_pages(surveyed_catalog, "condition")
    assert list(page) == [
        "title", "fields", "frame", "warnings", "notes", "legends", "maps", "is_stacked",
        "key_plan", "denominator", "grid_m", "table", "charts",
    ]  # fmt: skip
    assert list(page["legends"][0]) == ["headings", "cells", "sides", "symbols", "totals"]
    assert list(page["maps"][0]) == ["layers", "extent", "caption"]


def test_legend_has_the_quantities_in_the_requested_language(surveyed_catalog):
    (page,) = draft_pages(surveyed_catalog, "condition", language="zh")
    assert [row[:3] for row in page["legends"][0]["cells"]] == [
        ["裂隙", "1", "0.001000"],
        ["脱落", "1", "0.002200"],
        ["全部病害", "2", "0.003200"],
    ]


def test_legend_omits_a_class_with_only_rejected_findings(surveyed_catalog):
    execute_sql(surveyed_catalog, "UPDATE damage SET status = 'rejected' WHERE class = 'crack'")
    (page,) = draft_pages(surveyed_catalog, "condition")
    assert [row[0] for row in page["legends"][0]["cells"]] == ["Falloff", "All damage"]


def test_unreviewed_warning_is_shown_until_all_findings_are_reviewed(surveyed_catalog):
    assert "未经审核" in draft_pages(surveyed_catalog, "condition", language="zh")[0]["warnings"]
    sql = "UPDATE damage SET status = iif(class = 'crack', 'rejected', 'accepted')"
    execute_sql(surveyed_catalog, sql)
    assert draft_pages(surveyed_catalog, "condition")[0]["warnings"] == ""


def test_unscaled_wall_has_no_metric_content(run_detect, catalog):
    run_detect()
    pages = draft_pages(catalog, "summary", "condition", "density", scale="1:20")
    assert "m²" not in str(pages)
    for page in pages[1:]:
        assert (page["grid_m"], page["fields"]["scale"]) == (None, "Not to scale")
        assert "Not to scale" in page["warnings"]


def test_split_wall_has_an_overview_before_its_detail_sheets(surveyed_catalog):
    overview, *details = draft_pages(surveyed_catalog, "condition", scale="2:1")
    assert (overview["fields"]["scale"], overview["key_plan"]) == ("1:2", None)
    assert [page["fields"]["sheet"] for page in details][:2] == ["2 / 7 (A1)", "3 / 7 (A2)"]
    assert all(page["key_plan"] and page["fields"]["scale"] == "2:1" for page in details)


def test_long_table_is_paginated(two_wall_catalog):
    for index in range(30):
        outline = create_mm_box(index, 150, index + 1, 160)
        execute_sql(two_wall_catalog, INSERT_FINDING_SQL, outline, "north", f"own {index}", None)
    _, *pages = draft_pages(two_wall_catalog, "summary")
    assert [len(page["table"]["cells"]) for page in pages] == [28, 9]


def test_mosaic_is_downsampled_to_print_resolution(tmp_path, run_detect, catalog):
    image = np.full((40, 9001), PAINT_GREY, np.uint8)
    image[:, 6000:6300] = LOSS_GREY
    run_detect(write_raster(tmp_path / "long.png", image), pixel_size="1mm", resolution="4px")
    draft_pages(catalog, "condition")
    with rasterio.open(next(tmp_path.glob("*/layers/*.tif"))) as dataset:
        assert dataset.width == 2250  # one dot at 300 dpi and 1:50 is 4.2 mm
        samples = dataset.sample([(x, -0.02) for x in (5.99, 6.01, 6.29, 6.31)])
        assert [rgba[0] for rgba in samples] == [PAINT_GREY, LOSS_GREY, LOSS_GREY, PAINT_GREY]


def test_change_sheet_states_the_detection_limits(resurveyed_catalog):
    mural_core.compare(resurveyed_catalog)
    (page,) = draft_pages(resurveyed_catalog, "change")
    assert "Detection limits" in page["notes"]


def test_outdated_comparison_has_no_sheet(resurveyed_catalog, caplog):
    mural_core.compare(resurveyed_catalog)
    execute_sql(resurveyed_catalog, "UPDATE damage SET status = 'rejected' WHERE fid = 1")
    with raises_mural_error("no_sheets"):
        draft_pages(resurveyed_catalog, "change")
    assert "comparison_outdated" in get_note_codes(caplog)
