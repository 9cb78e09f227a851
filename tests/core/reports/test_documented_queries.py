"""The ten queries of docs/queries.md, on a catalog whose results can be calculated manually."""

import re

import numpy as np
import pytest

import mural_core
from support.catalog_edits import execute_sql
from support.commands import REPOSITORY_ROOT
from support.factories import create_wall_image, write_raster
from support.report_catalogs import DATES, SPECIAL_WALL_NAME, create_two_wall_catalog

MANUAL_PAGE = (REPOSITORY_ROOT / "docs/queries.md").read_text("utf-8")
QUERIES = re.findall(r"```sql\n(.*?)```", MANUAL_PAGE, re.DOTALL)
WALLS = [SPECIAL_WALL_NAME, "north", "unscaled"]
EXPECTED_COLUMNS = [
    {"area_m2": [0.0022, 0.0022, 0.0008]},
    {"length_m": [0.2, 0.2], "width_mm": [5, 5]},
    {"wall": WALLS, "waiting": [2, 1, 0], "accepted": [0, 3, 1], "rejected": [0, 0, 1]},
    {"class": ["flaking"]},
    {"area_m2": [0.0032, 0.0051, np.nan], "percent": [3200 / 900, 5100 / 600, 2200 / 600]},
    {"wall": ["north"], "through": ["flaking"]},
    {"wall": WALLS[:2], "area_m2": [0.0032, 0.0051]},
    {"wall": ["north"] * 3, "distance_m": [0, 0.07, 0.07]},
    {"class": ["crack", "falloff"], "reviewed": [2, 1], "accepted_percent": [50, 100]},
]


@pytest.fixture(scope="module")
def reviewed_catalog(tmp_path_factory, model_path):
    directory = tmp_path_factory.mktemp("reviewed")
    catalog = create_two_wall_catalog(directory, model_path)
    mosaic_path = write_raster(directory / "unscaled.png", create_wall_image()[::-1])
    mural_core.detect(mosaic_path, catalog, survey=DATES[1], model=model_path)
    for assignment, condition in (
        ("urgency = 'UC3'", "class = 'flaking'"),
        ("status = 'accepted'", "wall = 'north' AND class = 'crack'"),
        ("status = iif(class = 'crack', 'rejected', 'accepted')", "wall = 'unscaled'"),
    ):
        execute_sql(catalog, f"UPDATE damage SET {assignment} WHERE {condition}")
    return catalog


@pytest.mark.parametrize("index", range(len(EXPECTED_COLUMNS)))
def test_documented_query_returns_the_expected_columns(reviewed_catalog, index):
    result = mural_core.query(reviewed_catalog, QUERIES[index])
    for column, expected in EXPECTED_COLUMNS[index].items():
        assert list(result[column]) == pytest.approx(expected, nan_ok=True)


def test_last_documented_query_returns_the_growth_rate(resurveyed_catalog):
    mural_core.compare(resurveyed_catalog)
    (sql,) = QUERIES[len(EXPECTED_COLUMNS) :]
    result = mural_core.query(resurveyed_catalog, sql)
    assert list(result.m2_a_year) == pytest.approx([0.0012 / 4], rel=0.06)
