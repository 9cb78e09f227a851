"""The limits that bound memory on a gigapixel mosaic, tested on small ones with lowered limits."""

import tracemalloc

import numpy as np
import pytest
import rasterio
from rasterio.windows import Window

import mural_core
from mural_core.base import thread_pool
from mural_core.catalog.derived import aggregation
from mural_core.catalog.survey_assignment import SurveyRequest
from mural_core.geometry import stitching
from mural_core.inference import pipeline
from mural_core.inference.model import DetectionModel
from mural_core.raster.mosaic import Mosaic
from mural_core.workflows.restoration.raster_writer import OUTPUT_COMPRESSION, create_tiff_like
from mural_core.workflows.survey.detection import run_detection
from support.catalog_edits import execute_sql
from support.factories import (
    CRACK_GREY,
    LOSS_GREY,
    PAINT_GREY,
    create_mm_box,
    create_threshold_model,
    write_raster,
)


def write_dense_wall(path, height):
    """Write a 256 px wide image with one connected crack network and a grid of small losses."""
    y, x = np.mgrid[:height, :256]
    is_crack = ((x - y // 3 % 2 - 5) % 64 < 3) | (y % 64 < 3)
    is_loss = ((x - 20) % 32 < 6) & ((y - 20) % 32 < 6)
    image = np.select([is_crack, is_loss], [CRACK_GREY, LOSS_GREY], PAINT_GREY)
    return write_raster(path, image.astype(np.uint8))


def test_eightfold_mosaic_needs_less_than_twice_the_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "RUNS_PER_BATCH", 1000)
    monkeypatch.setattr(stitching, "MAX_RUNS_PER_COMPONENT", 1000)
    monkeypatch.setattr(aggregation, "BAND_BYTES", 50_000)
    monkeypatch.setattr(thread_pool, "MAX_WORKER_COUNT", 2)
    model = DetectionModel(create_threshold_model(tmp_path / "model.onnx", 256, 16))
    peak_bytes = []
    for height in (100, 1_500, 12_000):  # the first run is a warm-up for one-time allocations
        image_path = write_dense_wall(tmp_path / f"{height}.tif", height)
        tracemalloc.start()
        try:
            run_detection(image_path, image_path.with_suffix(".gpkg"), SurveyRequest(), model)
            peak_bytes.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert peak_bytes[2] < 2 * peak_bytes[1]


def test_splitting_an_oversized_component_preserves_the_totals(tmp_path, run_detect, monkeypatch):
    image_path = write_dense_wall(tmp_path / "wall.tif", 600)
    unsplit = run_detect(image_path, tmp_path / "unsplit.gpkg").query("`class` == 'crack'")
    monkeypatch.setattr(pipeline, "RUNS_PER_BATCH", 100)
    monkeypatch.setattr(stitching, "MAX_RUNS_PER_COMPONENT", 500)
    split = run_detect(image_path, tmp_path / "split.gpkg").query("`class` == 'crack'")
    assert len(unsplit) == 1
    assert len(split) > 3
    assert split.is_valid.all()
    assert split.union_all().equals(unsplit.union_all())
    total = mural_core.area(tmp_path / "split.gpkg", classes="crack").iloc[0]
    assert total.area_px == split.area_px.sum() == unsplit.area_px.sum()
    assert total.length_px == pytest.approx(split.length_px.sum())
    assert total.length_px == pytest.approx(unsplit.length_px.sum(), rel=0.02)


def test_spatial_indexes_stay_complete_after_a_bulk_insert(tmp_path, run_detect, catalog):
    run_detect(write_dense_wall(tmp_path / "wall.tif", 1000), pixel_size="1mm")
    insert = "INSERT INTO damage (geom, wall, class) VALUES (?, 'wall', 'crack')"
    execute_sql(catalog, insert, create_mm_box(10, 10, 13, 50))
    for layer in ("damage", "damage_boxes", "crack_lines"):
        features = mural_core.findings(catalog, layer=layer)
        query = f"SELECT minx, miny, maxx, maxy FROM rtree_{layer}_geom ORDER BY id"
        indexed_bounds = np.array([list(row.values()) for row in execute_sql(catalog, query)])
        assert len(features) == (2 if layer == "crack_lines" else 8 * 31 + 2)
        assert indexed_bounds == pytest.approx(features.bounds.to_numpy(), abs=1e-6)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_output_that_may_exceed_four_gigabytes_is_a_bigtiff(tmp_path):
    size_px, pixels, path = 70_000, np.full((1, 9, 9), PAINT_GREY, np.uint8), tmp_path / "a.tif"
    vrt = (
        f'<VRTDataset rasterXSize="{size_px}" rasterYSize="{size_px}">'
        '<VRTRasterBand dataType="Byte"/></VRTDataset>'
    )
    full_extent, last_window = (
        Window(0, 0, size_px, size_px),
        Window(size_px - 9, size_px - 9, 9, 9),
    )
    with (
        rasterio.open(vrt) as source,
        create_tiff_like(
            Mosaic(path, source), full_extent, path, **OUTPUT_COMPRESSION, sparse_ok=True
        ) as output,
    ):
        output.write(pixels, window=last_window)
    assert path.read_bytes()[:4] == b"II+\0"
    with rasterio.open(path) as output:
        assert np.array_equal(output.read(window=last_window), pixels)
