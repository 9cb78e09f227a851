"""The plugin, installed from its zip into a new profile of a real QGIS."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from affine import Affine
from PIL import Image

import mural_core
from mural_core.cli import main
from mural_core.demo.synthetic_damage import add_synthetic_damage
from mural_core.demo.synthetic_mural import PALETTES, generate_mural
from support.commands import validate_geopackage
from support.factories import LOSS_GREY, create_threshold_model, create_wall_image, write_raster
from support.plugin.qgis_harness import (
    check_scenario,
    create_profile,
    list_scenarios,
    run_qgis,
    run_scenarios,
)

SCRIPT_LANGUAGES = {
    "ui/survey_scenarios.py": "en",
    "ui/language_scenarios.py": "zh-Hans",
    "session/review_scenarios.py": "en",
    "session/concurrency_scenarios.py": "en",
    "algorithms/processing_scenarios.py": "en",
    "compatibility_scenarios.py": "en",
}
TEST_DIRECTORY = Path(__file__).parent
# Filled with the grey of a crack: pure black would be a surround.
HUGE_VRT = """<VRTDataset rasterXSize="9000" rasterYSize="400000">
<VRTRasterBand dataType="Byte"><NoDataValue>10</NoDataValue><HideNoDataValue>1</HideNoDataValue>
</VRTRasterBand></VRTDataset>"""
MOGAO_GEOREFERENCES = {
    "degrees": ("EPSG:4326", Affine(1e-8, 0, 94.8, 0, -1e-8, 40.04)),
    "mercator": ("EPSG:3857", Affine(1e-3, 0, 10553000, 0, -1e-3, 4872000)),
}


def create_spots_image():
    """Return the wall image plus a 20 x 20 px loss, and fainter ones of 20 x 10 and 10 x 10."""
    image = create_wall_image()
    image[100:120, 150:170] = LOSS_GREY
    image[60:70, 200:220] = image[60:70, 260:270] = LOSS_GREY - 20
    return image


def write_mosaics(directory):
    write_raster(directory / "north.png", create_wall_image())
    write_raster(directory / "spots.png", create_spots_image())
    colour = np.uint16([200, 100, 50])[:, None, None] * 257
    write_raster(directory / "16bit.tif", colour * np.ones((200, 300), np.uint16))
    rng = np.random.default_rng(0)
    mural = add_synthetic_damage(rng, generate_mural(rng, PALETTES["Mogao"]))[0]
    Image.fromarray(np.tile(mural, (2, 2, 1))).save(directory / "mural.jpg")  # several tiles
    (directory / "huge.vrt").write_text(HUGE_VRT)


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory = create_profile(tmp_path_factory.mktemp("qgis"))
    write_mosaics(directory)
    model = create_threshold_model(directory / "threshold.onnx")
    create_threshold_model(directory / "dilated.onnx", dilation_px=1)
    (directory / "commands.txt").write_text(
        " ".join(name for name, command in main.commands.items() if not command.hidden)
    )
    mosaic = write_raster(directory / "spots" / "spots.png", create_spots_image())
    catalog = mosaic.with_name("cave.gpkg")
    mural_core.detect(mosaic, catalog, wall="north", pixel_size="1mm", model=model)
    for name, (crs, transform) in MOGAO_GEOREFERENCES.items():
        path = directory / name / "wall.tif"
        mosaic = write_raster(path, create_spots_image(), crs=crs, transform=transform)
        mural_core.create_catalog(catalog := mosaic.with_name("cave.gpkg"))
        mural_core.add_mosaic(mosaic, catalog)
    return directory


@cache
def run_script_once(data_directory, script):
    return run_scenarios(data_directory, TEST_DIRECTORY / script, SCRIPT_LANGUAGES[script])


@pytest.mark.parametrize(
    ("script", "name"),
    [
        pytest.param(script, name, id=name)
        for script in SCRIPT_LANGUAGES
        for name in list_scenarios(TEST_DIRECTORY / script)
    ],
)
def test_scenario(data_directory, script, name):
    check_scenario(run_script_once(data_directory, script), name)


def test_catalog_edited_by_qgis_is_a_valid_geopackage(data_directory):
    run_script_once(data_directory, "ui/survey_scenarios.py")
    validate_geopackage(next(data_directory.glob("*/scenario_second_run_keeps*/cave.gpkg")))


@pytest.fixture(scope="module")
def batch_catalog(data_directory):
    """A catalog that `qgis_process` wrote."""
    catalog = data_directory / "batch.gpkg"
    parameters = [
        f"INPUT={data_directory / 'north.png'}",
        f"MODEL={data_directory / 'threshold.onnx'}",
        f"CATALOG={catalog}",
        "PIXEL_SIZE=1mm",
    ]
    process = run_qgis(data_directory, "qgis_process", "run", "mural:detect", "--", *parameters)
    assert process.returncode == 0, process.stderr
    return catalog


def test_qgis_process_detects_damage(batch_catalog):
    assert mural_core.area(batch_catalog).iloc[-1].area_m2 == pytest.approx(0.0032)


def test_qgis_process_stores_default_styles(batch_catalog):
    query = "SELECT f_table_name FROM layer_styles WHERE useAsDefault"
    styles = mural_core.query(batch_catalog, query)
    assert set(styles.f_table_name) == {"damage", "crack_lines", "surveys"}
