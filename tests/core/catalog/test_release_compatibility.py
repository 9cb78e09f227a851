"""A catalog and a model written by the released commit d08ca66 must always stay usable.

`expected.json` is that commit's own output. See `generate.py` beside it.
"""

import json
import shutil

import pytest
import shapely

import mural_core
from mural_core.catalog.queries import to_json_rows
from support.catalog_edits import execute_sql
from support.commands import REPOSITORY_ROOT, validate_geopackage

FIXTURE_DIRECTORY = REPOSITORY_ROOT / "tests/fixtures/release_d08ca66"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text(encoding="utf-8"))
# Wording may change, `catalog` is an absolute path, and a migration raises `format_version`.
IGNORED_REPORT_COLUMNS = {"note", "name", "change_name", "catalog"}
IGNORED_TABLE_COLUMNS = {"format_version"}
REPORT_OPTIONS = {
    "area": {},
    "area_by_size": {"sizes": True},
    "area_accepted": {"status": "accepted"},
    "area_earlier": {"survey": "2020-05-01"},
}
# Inference differs slightly between CPUs, so outlines are not compared exactly.
MIN_OUTLINE_IOU = 0.95


@pytest.fixture
def released_catalog(tmp_path):
    return shutil.copytree(FIXTURE_DIRECTORY, tmp_path / "release") / "cave.gpkg"


def assert_rows_match(rows, expected_rows, ignored_columns):
    """Compare the expected columns only, because a later format may add others."""
    assert len(rows) == len(expected_rows)
    for row, expected_row in zip(rows, expected_rows, strict=True):
        for name in expected_row.keys() - ignored_columns:
            expected = expected_row[name]
            if isinstance(expected, float):
                expected = pytest.approx(expected, rel=1e-9)
            assert row[name] == expected, name


def assert_area_matches(catalog, report):
    rows = to_json_rows(mural_core.area(catalog, **REPORT_OPTIONS[report]))
    assert_rows_match(rows, EXPECTED[report], IGNORED_REPORT_COLUMNS)


def test_fixture_contains_every_kind_of_user_work():
    tables = EXPECTED["tables"]
    assert {(row["status"], row["source"]) for row in tables["damage"]} == {
        ("proposed", "model"),
        ("accepted", "model"),
        ("rejected", "model"),
        ("accepted", "manual"),
    }
    deleted_uids = {row["uid"] for row in tables["ruled_ground"]}
    assert deleted_uids - {row["uid"] for row in tables["damage"]}
    assert all(tables[name] for name in ("changes", "motifs", "ruled_motifs", "marks"))


@pytest.mark.parametrize("table", EXPECTED["tables"])
def test_every_row_is_preserved(released_catalog, table):
    rows = to_json_rows(mural_core.query(released_catalog, f"SELECT * FROM {table} ORDER BY fid"))
    assert_rows_match(rows, EXPECTED["tables"][table], IGNORED_TABLE_COLUMNS)


@pytest.mark.parametrize("report", REPORT_OPTIONS)
def test_totals_match_the_release(released_catalog, report):
    assert_area_matches(released_catalog, report)


@pytest.mark.parametrize("report", REPORT_OPTIONS)
def test_recomputed_totals_match_the_release(released_catalog, report):
    execute_sql(released_catalog, "DELETE FROM totals")
    assert_area_matches(released_catalog, report)


def test_motif_priorities_match_the_release(released_catalog):
    rows = mural_core.prioritize_motifs(released_catalog).rows
    assert_rows_match(rows, EXPECTED["priorities"], IGNORED_REPORT_COLUMNS)


def test_repeated_comparison_matches_the_release(released_catalog):
    rows = mural_core.compare(released_catalog).to_dict("records")
    expected = {(row["class"], row["change"]): row["count"] for row in EXPECTED["compare"]}
    assert {(row["class"], row["change"]): row["count"] for row in rows} == expected


def test_taught_model_finds_what_one_pass_found_in_the_release(released_catalog, tmp_path):
    directory = released_catalog.parent
    findings = mural_core.detect(
        directory / "2024-05-01.png", tmp_path / "new.gpkg", model=directory / "taught.onnx"
    )
    expected_classes = {row["class"] for row in EXPECTED["taught_model_findings"]}
    assert set(findings["class"]) == expected_classes > {"soot"}
    expected_outlines = json.loads((directory / "single_pass.json").read_text(encoding="utf-8"))
    for class_key, group in findings.groupby("class"):
        expected, actual = shapely.from_wkt(expected_outlines[class_key]), group.union_all()
        assert (expected & actual).area / (expected | actual).area >= MIN_OUTLINE_IOU, class_key


def test_new_run_preserves_the_reviewed_findings(released_catalog):
    sql = (
        "SELECT fid, uid, class, status, geom FROM damage WHERE status IN ('accepted', 'rejected')"
    )
    reviewed_rows = execute_sql(released_catalog, sql)
    (summary,) = mural_core.survey_walls(
        released_catalog, model=released_catalog.with_name("taught.onnx")
    )
    assert summary.counts["soot"] > 0
    assert execute_sql(released_catalog, sql) == reviewed_rows
    validate_geopackage(released_catalog)
