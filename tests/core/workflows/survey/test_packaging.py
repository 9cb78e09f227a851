"""Copying a catalog and the files that it references into one directory."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import rasterio.shutil

import mural_core
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql
from support.commands import validate_geopackage
from support.factories import create_wall_image, write_raster
from support.images.displayed_mosaic import WORLD_FILE_PROFILE, read_displayed_mosaic

JOURNAL_VERSION_BYTES = slice(18, 20)  # of the SQLite header: 1 for a rollback journal, 2 for WAL


def test_packed_catalog_is_self_contained(tmp_path, run_detect, model_path):
    source = tmp_path / "source"
    catalog, image = source / "220窟.gpkg", create_wall_image()
    north = write_raster(source / "a" / "wall.png", image)
    south = write_raster(source / "b" / "wall.png", image[::-1], **WORLD_FILE_PROFILE)
    tile = write_raster(source / "tiles" / "tile.tif", image[:100])
    rasterio.shutil.copy(tile, source / "a" / "joined.vrt", driver="VRT")
    run_detect(north, catalog, wall="north", pixel_size="1mm")
    run_detect(south, catalog, wall="south", units="mm")
    run_detect(source / "a" / "joined.vrt", catalog, wall="east", pixel_size="1mm")
    shutil.copy(model_path, source / "custom.onnx")
    (source / "b" / "detail.jpg").write_bytes(b"photo")
    expected = {wall: read_displayed_mosaic(catalog, wall) for wall in ("north", "south", "east")}
    # An open WAL connection, like QGIS's, keeps the edits below in the WAL file.
    with closing(sqlite3.connect(catalog)) as gis_connection:
        gis_connection.execute("PRAGMA journal_mode = WAL")
        gis_connection.execute("SELECT * FROM cave").fetchall()
        execute_sql(catalog, "UPDATE cave SET model = 'custom.onnx'")
        sql = "UPDATE damage SET photo = 'b/detail.jpg', status = 'rejected' WHERE fid = 1"
        execute_sql(catalog, sql)
        packed = mural_core.pack_catalog(catalog, tmp_path / "packed")
    shutil.rmtree(source)
    directory = packed.parent.rename(tmp_path / "别 处")
    packed = directory / packed.name

    assert packed.read_bytes()[JOURNAL_VERSION_BYTES] == b"\1\1"
    for wall, (expected_pixels, expected_bounds) in expected.items():
        pixels, bounds = read_displayed_mosaic(packed, wall)
        assert np.array_equal(pixels, expected_pixels)
        assert bounds == expected_bounds
    sql = "SELECT photo, model, status FROM damage, cave WHERE damage.fid = 1"
    (row,) = execute_sql(packed, sql)
    assert ((directory / row["photo"]).read_bytes(), row["status"]) == (b"photo", "rejected")
    expected_areas = mural_core.area(packed).area_m2.tolist()
    for survey in execute_sql(packed, "SELECT mosaic FROM surveys"):
        mural_core.detect(directory / survey["mosaic"], packed, model=directory / row["model"])
    assert mural_core.area(packed).area_m2.tolist() == pytest.approx(expected_areas)
    validate_geopackage(packed)


def test_non_empty_output_directory_is_rejected(surveyed_catalog, tmp_path):
    with raises_mural_error("output_directory_not_empty"):
        mural_core.pack_catalog(surveyed_catalog, tmp_path)
    assert surveyed_catalog.exists()


def test_failure_removes_the_output_directory(surveyed_catalog, north_image, tmp_path):
    north_image.unlink()
    with raises_mural_error("surveyed_mosaic_missing"):
        mural_core.pack_catalog(surveyed_catalog, tmp_path / "packed")
    assert surveyed_catalog.exists()
    assert not (tmp_path / "packed").exists()


def test_retry_replaces_only_what_a_killed_pack_left(surveyed_catalog, tmp_path):
    running, killed = tmp_path / "running", tmp_path / "killed"

    def capture_unfinished_pack(*_):
        shutil.copytree(running, killed, dirs_exist_ok=True)
        with raises_mural_error("output_directory_not_empty"):
            mural_core.pack_catalog(surveyed_catalog, running)

    mural_core.pack_catalog(surveyed_catalog, running, progress=capture_unfinished_pack)
    (killed / "notes.txt").write_text("a user's file")
    with raises_mural_error("output_directory_not_empty"):
        mural_core.pack_catalog(surveyed_catalog, killed)
    (killed / "notes.txt").unlink()
    packed = mural_core.pack_catalog(surveyed_catalog, killed)
    assert mural_core.area(packed).area_px.iloc[-1] == 3200
    assert {path.name for path in killed.iterdir()} == {path.name for path in running.iterdir()}
