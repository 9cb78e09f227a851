"""Findings stay on the image in which they were found, and no pixels are counted twice."""

import json
import shutil

import cv2
import numpy as np
import onnxruntime
import pytest
import rasterio
import rasterio.shutil
from affine import Affine

import mural_core
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql
from support.factories import write_raster
from support.images.textured_wall import create_textured_wall

WALL = create_textured_wall()
SURVEY_KEY = {"wall": "north", "survey": "2024-05-01"}


def create_utm_profile(left_px=0):
    transform = Affine(0.001, 0, 500_000 + left_px / 1000, 0, -0.001, 4_400_000)
    return {"crs": "EPSG:32646", "transform": transform}


@pytest.fixture
def north_image(tmp_path):
    return write_raster(tmp_path / "north.tif", WALL, **create_utm_profile())


def test_every_command_rejects_an_overwritten_mosaic(
    surveyed_catalog, north_image, model_path, tmp_path
):
    write_raster(north_image, WALL[::-1, ::-1], **create_utm_profile())
    catalog, rows = surveyed_catalog, execute_sql(surveyed_catalog, "SELECT * FROM surveys")
    commands = [
        lambda: mural_core.survey_walls(catalog, model=model_path),
        lambda: mural_core.set_scale(catalog, pixel_size="2mm"),
        lambda: mural_core.detect_motifs(catalog=catalog),
        lambda: mural_core.restore_mosaics(catalog),
        lambda: mural_core.export(catalog, tmp_path / "overlay.png"),
        lambda: mural_core.pack_catalog(catalog, tmp_path / "packed"),
        lambda: mural_core.preview_detection(
            catalog, tmp_path / "trial.gpkg", extent="0,0,0.1,-0.1", model=model_path
        ),
    ]
    for run_command in commands:
        with raises_mural_error("mosaic_changed"):
            run_command()
    (failure,) = mural_core.detect_motifs(north_image, catalog=catalog, **SURVEY_KEY).failures
    assert failure.error.code == "mosaic_changed"
    assert execute_sql(catalog, "SELECT * FROM surveys") == rows


def test_new_metadata_is_not_a_new_image(surveyed_catalog, north_image):
    with rasterio.open(north_image, "r+") as dataset:
        dataset.update_tags(TIFFTAG_ARTIST="A. Photographer")
        dataset.build_overviews([2])
    assert mural_core.scale(surveyed_catalog, pixel_size="2mm").area_px.sum() == 3200


def test_vrt_changes_with_the_source_of_a_nested_vrt(run_detect, catalog, north_image, tmp_path):
    rasterio.shutil.copy(north_image, tmp_path / "inner.vrt", driver="VRT")
    inner_xml = (tmp_path / "inner.vrt").read_text(encoding="utf-8")
    (tmp_path / "outer.vrt").write_text(inner_xml.replace("north.tif", "inner.vrt"))
    run_detect(tmp_path / "outer.vrt", pixel_size="1mm")
    write_raster(north_image, WALL[::-1], **create_utm_profile())
    with raises_mural_error("mosaic_changed"):
        mural_core.set_scale(catalog, pixel_size="2mm")


def test_relink_finds_the_original_of_an_overwritten_mosaic(surveyed_catalog, north_image):
    shutil.copy(north_image, north_image.with_name("backup.tif"))
    write_raster(north_image, WALL[::-1])
    assert [item.mosaic for item in mural_core.relink_mosaics(surveyed_catalog)] == ["backup.tif"]
    assert len(mural_core.findings(surveyed_catalog)) == 2


def test_replacement_withdraws_the_former_proposals(surveyed_catalog, north_image, model_path):
    write_raster(north_image, WALL[::-1])
    mural_core.add_mosaic(north_image, surveyed_catalog, replace=True, **SURVEY_KEY)
    assert mural_core.findings(surveyed_catalog).empty
    assert execute_sql(surveyed_catalog, "SELECT complete FROM surveys") == [{"complete": 0}]
    mural_core.survey_walls(surveyed_catalog, model=model_path)
    assert mural_core.area(surveyed_catalog).iloc[-1].area_px == 3200


def test_reviewed_survey_accepts_only_an_aligned_replacement(surveyed_catalog, north_image):
    execute_sql(surveyed_catalog, "UPDATE damage SET status = 'accepted'")
    for misaligned in (WALL[::-1, ::-1], np.roll(WALL, 5, 1)):
        write_raster(north_image, misaligned)
        with raises_mural_error("reviews_misaligned"):
            mural_core.add_mosaic(north_image, surveyed_catalog, replace=True, **SURVEY_KEY)
    write_raster(north_image, (WALL * 0.9).astype(np.uint8))
    mural_core.add_mosaic(north_image, surveyed_catalog, replace=True, **SURVEY_KEY)
    assert list(mural_core.findings(surveyed_catalog).status) == ["accepted"] * 2


def test_copy_of_another_wall_is_rejected_under_any_name(surveyed_catalog, tmp_path):
    overlapping = np.c_[WALL[:, 200:], create_textured_wall(1)[:, :200]]
    copies = [
        write_raster(tmp_path / "converted.png", WALL),
        write_raster(tmp_path / "recompressed.jpg", WALL),
        write_raster(
            tmp_path / "half.png", cv2.resize(WALL, (150, 100), None, 0, 0, cv2.INTER_AREA)
        ),
        write_raster(tmp_path / "crop.png", WALL[33:170, 71:260]),
        write_raster(tmp_path / "larger.png", np.r_[create_textured_wall(1)[:77], WALL]),
        write_raster(tmp_path / "tile.tif", overlapping, **create_utm_profile(200)),
    ]
    for path in copies:
        with raises_mural_error("duplicate_mosaic"):
            mural_core.add_mosaic(path, surveyed_catalog, wall="south", pixel_size="1mm")


def test_other_wall_may_have_the_same_size_and_coordinates(surveyed_catalog, tmp_path):
    path = write_raster(tmp_path / "south.tif", create_textured_wall(1), **create_utm_profile())
    assert mural_core.add_mosaic(path, surveyed_catalog, pixel_size="1mm").wall == "south"


def test_run_records_library_versions(surveyed_catalog):
    (run,) = execute_sql(surveyed_catalog, "SELECT library_versions FROM runs")
    versions = json.loads(run["library_versions"])
    assert versions["onnxruntime"] == onnxruntime.__version__
    assert versions["gdal"] == rasterio.__gdal_version__
