"""Read-only SpatiaLite queries."""

import math

import pytest

import mural_core
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql
from support.commands import IS_WINDOWS
from support.factories import create_mm_box

MIXED_TYPES_SQL = "SELECT 'it''s;裂隙' t, ST_Centroid(geom) c, geom FROM damage WHERE fid = {fid}"


def test_query_sees_refreshed_measurements(surveyed_catalog):
    outline = create_mm_box(30, 100, 40, 110)
    execute_sql(surveyed_catalog, "UPDATE damage SET geom = ? WHERE fid = 2", outline)
    sql = "-- two methods\nselect ST_Area(ST_Union(geom)) a, sum(area_m2) b from damage; "
    assert list(mural_core.query(surveyed_catalog, sql).iloc[0]) == pytest.approx([0.0011, 0.0011])


def test_geometry_result_is_a_georeferenced_frame(surveyed_catalog):
    sql = "SELECT fid, geom FROM damage WHERE class = 'falloff'"
    result = mural_core.query(surveyed_catalog, sql)
    assert (result.area.sum(), list(result.fid)) == (pytest.approx(0.0022), [2])
    assert "wall frame" in result.crs.name


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM damage",
        "SELECT 1; DELETE FROM damage",
        "WITH a AS (SELECT 1) DELETE FROM damage",
        "VACUUM INTO '{}/copy.gpkg'",
        "PRAGMA user_version = 1",
        "",
    ],
)
def test_query_cannot_write(surveyed_catalog, tmp_path, sql):
    content, paths = surveyed_catalog.read_bytes(), set(tmp_path.iterdir())
    with pytest.raises(mural_core.MuralError):
        mural_core.query(surveyed_catalog, sql.format(tmp_path))
    assert (surveyed_catalog.read_bytes(), set(tmp_path.iterdir())) == (content, paths)


def test_sql_error_reports_its_cause(surveyed_catalog):
    with raises_mural_error("query_failed") as caught:
        mural_core.query(surveyed_catalog, "SELECT areaa FROM damage")
    assert caught.value.parameters["reason"] == "no such column: areaa"


@pytest.mark.parametrize("directory_name", ["莫高窟 220", "a#b?c%20d", "done!", "it's;a:b"])
def test_directory_name_may_contain_special_characters(tmp_path, run_detect, directory_name):
    if IS_WINDOWS and set(directory_name) & set("?:"):
        pytest.skip("Windows does not allow ? or : in a name")
    catalog = tmp_path / directory_name / "第220窟.gpkg"
    catalog.parent.mkdir()
    run_detect(catalog=catalog)
    assert mural_core.query(catalog, "SELECT count(*) n FROM damage").n[0] == 2


@pytest.mark.parametrize(
    ("expression", "expected"),
    [("coalesce(length_m, 0)", [0, 0.2]), ("length_m + 0", [math.nan, 0.2]), ("r.fid", [1, 1])],
)
def test_first_row_does_not_determine_the_column_type(surveyed_catalog, expression, expected):
    sql = f"SELECT d.fid, {expression} AS x FROM damage d JOIN runs r ORDER BY 1 DESC; -- end"
    result = mural_core.query(surveyed_catalog, sql)
    assert list(result.fid) == [2, 1]
    assert list(result.x) == pytest.approx(expected, nan_ok=True)


def test_values_of_mixed_types_are_returned_unchanged(surveyed_catalog):
    result = mural_core.query(surveyed_catalog, MIXED_TYPES_SQL.format(fid=1))
    assert result.t[0] == "it's;裂隙"
    assert (result.c[0].x, result.geom[0].area) == pytest.approx((0.15, 0.001))


def test_empty_result_keeps_its_columns(surveyed_catalog):
    result = mural_core.query(surveyed_catalog, MIXED_TYPES_SQL.format(fid=9))
    assert list(result.columns) == ["t", "c", "geom"]
