"""`mural site`, on a directory tree and on a CSV manifest."""

import numpy as np
import pytest

import mural_core
from support.catalog_edits import execute_sql
from support.commands import run_mural
from support.factories import create_wall_image, write_raster


@pytest.fixture
def mosaic_directory(tmp_path):
    """Three mosaics in two caves, and one file that is not a raster."""
    directory = tmp_path / "mosaics"
    for shift_px, name in enumerate(("5/north.png", "5/south.png", "6/east.tif")):
        write_raster(directory / name, np.roll(create_wall_image(), shift_px, 1))
    (directory / "5/broken.tif").write_text("not a raster")
    return directory


def run_site(directory, model_path):
    options = ["--site", "云冈", "--pixel-size", "1mm", "--model", model_path]
    result = run_mural("site", directory, "--out", directory, *options)
    assert (result.returncode, result.stderr.count("Error:")) == (1, 1)
    assert "broken.tif" in result.stderr
    return result


def test_unreadable_mosaic_does_not_stop_the_others(mosaic_directory, model_path):
    assert "already complete" not in run_site(mosaic_directory, model_path).stderr
    totals = mural_core.area(mosaic_directory).query("`class` == 'all'")
    assert list(zip(totals.site, totals.cave, totals.area_m2.round(6), strict=True)) == [
        ("Yungang", "5", 0.0064),
        ("Yungang", "6", 0.0032),
    ]


def test_second_run_skips_completed_walls(mosaic_directory, model_path):
    run_site(mosaic_directory, model_path)
    assert run_site(mosaic_directory, model_path).stderr.count("already complete") == 3
    assert len(execute_sql(mosaic_directory / "yungang-5.gpkg", "SELECT * FROM runs")) == 2


def test_invalid_manifest_rows_are_reported_individually(mosaic_directory, tmp_path, model_path):
    manifest_path, output_directory = tmp_path / "walls.csv", tmp_path / "out"
    manifest_path.write_text(
        "Cave;Wall;Mosaic;Date;Pixel size (mm)\n"
        "../5;north;mosaics/5/north.png;31.5.2024;2,0\n"
        "../5;North;mosaics/5/south.png;2024/5/31;2\n"
        "6;east;mosaics/6/east.tif;1/2/2024;1\n"
        "6;west;;;\n"
    )
    result = run_mural("site", manifest_path, "--out", output_directory, "--model", model_path)
    errors = [line for line in result.stderr.splitlines() if line.startswith("Error")]
    assert [line.split(": ")[1] for line in errors] == [
        f"walls.csv, row {row}" for row in (3, 4, 5)
    ]
    assert "duplicate those of walls.csv, row 2" in errors[0]
    assert "ambiguous" in errors[1]
    assert "Column 'mosaic' is empty" in errors[2]
    (catalog,) = tmp_path.rglob("*.gpkg")
    assert catalog.parent == output_directory
    assert mural_core.findings(catalog).area_m2.sum() == pytest.approx(0.0128)
