"""The restoration extension, in a real QGIS."""

from pathlib import Path

import pytest

from support.factories import create_threshold_model, create_wall_image, write_raster
from support.plugin.qgis_harness import (
    check_scenario,
    create_profile,
    list_scenarios,
    run_scenarios,
)

SCENARIO_SCRIPT = Path(__file__).with_name("scenarios.py")


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    data_directory = create_profile(tmp_path_factory.mktemp("restoration in qgis"))
    write_raster(data_directory / "north.png", create_wall_image())
    create_threshold_model(data_directory / "threshold.onnx")
    return run_scenarios(data_directory, SCENARIO_SCRIPT)


@pytest.mark.parametrize("name", list_scenarios(SCENARIO_SCRIPT))
def test_scenario(failures, name):
    check_scenario(failures, name)
