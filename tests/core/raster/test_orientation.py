"""Models see a mosaic upright, and its findings stay on it."""

import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image
from rasterio.windows import Window

import mural_core
from mural_core.catalog.survey_assignment import SurveyRequest
from mural_core.catalog.survey_writer import write_survey
from mural_core.raster.footprint import compute_footprint_px
from mural_core.raster.mosaic import open_mosaic
from mural_core.raster.orientation import UPRIGHT
from support.catalog_edits import execute_sql
from support.factories import CRACK_GREY, LOSS_GREY, create_wall_image, write_raster
from support.images.oriented_images import STORAGE_OPERATIONS, write_oriented_image

NOISE = np.random.default_rng(0).integers(20, 230, (270, 300, 3), np.uint8)


def sample_displayed_mosaic(catalog, findings):
    (survey,) = execute_sql(catalog, "SELECT placed_mosaic FROM surveys")
    points = shapely.get_coordinates(findings.sort_values("class").representative_point())
    with rasterio.open(catalog.parent / survey["placed_mosaic"]) as dataset:
        return [value for (value,) in dataset.sample(points, 1)]


@pytest.mark.parametrize("orientation", STORAGE_OPERATIONS)
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_working_view_is_upright(tmp_path, name, orientation):
    with open_mosaic(write_oriented_image(tmp_path / name, NOISE, orientation)) as mosaic:
        view = mosaic.create_working_view()
        assert (view.width, view.height) == (300, 270)
        assert (view.read_window(Window(20, 3, 275, 260)).rgb == NOISE[3:263, 20:295]).all()


@pytest.mark.parametrize("orientation", [2, 3, 6, 7])
def test_findings_have_upright_coordinates_and_lie_on_the_displayed_mosaic(
    tmp_path, run_detect, catalog, orientation
):
    path = write_oriented_image(tmp_path / "a.jpg", create_wall_image(), orientation, quality=100)
    findings = run_detect(path, pixel_size="1mm")
    bounds = findings.sort_values("class").bounds.to_numpy()
    assert bounds * 1000 == pytest.approx(np.array([[50, -25, 250, -20], [30, -140, 90, -100]]))
    greys = sample_displayed_mosaic(catalog, findings)
    assert greys == pytest.approx([CRACK_GREY, LOSS_GREY], abs=2)


def test_overlay_is_upright(tmp_path, run_detect):
    overlays = []
    for path in (
        write_raster(tmp_path / "a/north.png", create_wall_image()),
        write_oriented_image(tmp_path / "north.png", create_wall_image(), 6),
    ):
        run_detect(path, catalog := path.with_name("cave.gpkg"), pixel_size="1mm")
        mural_core.export(catalog, path.with_name("overlay.png"))
        overlays.append(np.array(Image.open(path.with_name("overlay.png")), int))
    assert overlays[0].shape == overlays[1].shape
    assert np.abs(overlays[0] - overlays[1]).mean() < 1


@pytest.mark.parametrize("options", [{}, {"pixel_size": "1mm"}])
def test_survey_stored_without_the_orientation_keeps_its_coordinates(
    tmp_path, run_detect, catalog, options
):
    path = write_oriented_image(tmp_path / "a.jpg", create_wall_image(), 6, quality=100)
    with open_mosaic(path) as mosaic:
        mosaic.orientation = UPRIGHT  # as earlier versions read the file
        request, footprint_px = SurveyRequest(**options), compute_footprint_px(mosaic)
        with write_survey(catalog, mosaic, request, footprint_px) as (_, survey):
            size = survey.georeference.pixel_to_crs.a
    findings = run_detect(path, **options)
    crack = findings[findings["class"] == "crack"].geometry.iloc[0]
    assert np.array(crack.bounds) / size == pytest.approx([20, -250, 25, -50])
    greys = sample_displayed_mosaic(catalog, findings)
    assert greys == pytest.approx([CRACK_GREY, LOSS_GREY], abs=2)
