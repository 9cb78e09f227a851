"""Detect, area, query and export, with the `mural` executable and the bundled model.

`make smoke-windows` and `make smoke-lowest` run this file in their own environments.
"""

import json

import numpy as np
import pytest
import shapely
from PIL import Image

from mural_core.demo.synthetic_damage import add_synthetic_damage
from mural_core.demo.synthetic_mural import PALETTES, generate_mural
from support.commands import run_mural

# Shell patterns and variable references, which must reach the engine unexpanded.
MOSAIC_NAME, MATCHING_NAME, WALL = "北壁[1].png", "北壁1.png", "北壁 100%% %PATH%"
CROP = np.s_[-400:, :600]
MOSAIC_AREA_M2 = 0.4 * 0.6


def read_output(*arguments):
    result = run_mural(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("莫高 窟"), np.random.default_rng(1)
    rgb, _ = add_synthetic_damage(rng, generate_mural(rng, PALETTES["Mogao"]))
    Image.fromarray(rgb[CROP]).save(directory / MOSAIC_NAME)
    Image.new("RGB", (64, 64)).save(directory / MATCHING_NAME)
    path = directory / "cave.gpkg"
    options = ["--catalog", path, "--wall", WALL, "--pixel-size", "1mm"]
    read_output("detect", directory / MOSAIC_NAME, *options)
    return path


@pytest.fixture(scope="module")
def total(catalog):
    rows = json.loads(read_output("area", catalog, "--by", "wall", "--format", "json"))
    return next(row for row in rows if row["class"] == "all")


def test_named_mosaic_is_surveyed_under_the_given_wall_name(total):
    assert total["wall"] == WALL
    assert total["area_m2"] > 0
    assert total["percent"] == pytest.approx(100 * total["area_m2"] / MOSAIC_AREA_M2)


def test_spatial_query_gives_the_total_area(catalog, total):
    sql = "SELECT ST_Area(ST_Union(geom)) AS area_m2 FROM damage"
    (row,) = json.loads(read_output("query", catalog, sql, "--format", "json"))
    assert row["area_m2"] == pytest.approx(total["area_m2"])


def test_exported_outlines_have_the_total_area(catalog, total):
    output_path = catalog.with_name("北壁.geojson")
    read_output("export", catalog, "--out", output_path)
    outlines = shapely.get_parts(shapely.from_geojson(output_path.read_bytes()))
    assert shapely.union_all(outlines).area == pytest.approx(total["area_m2"], rel=1e-4)
