"""The adaptation extension, in a real QGIS."""

from pathlib import Path

import pytest

from support.images.sooty_wall import write_sooty_wall
from support.plugin.qgis_harness import (
    check_scenario,
    create_profile,
    list_scenarios,
    run_scenarios,
)

SCENARIO_SCRIPT = Path(__file__).with_name("scenarios.py")


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    data_directory = create_profile(tmp_path_factory.mktemp("adaptation"))
    write_sooty_wall(data_directory / "east.png")
    return run_scenarios(data_directory, SCENARIO_SCRIPT)


@pytest.mark.parametrize("name", list_scenarios(SCENARIO_SCRIPT))
def test_scenario(failures, name):
    check_scenario(failures, name)
