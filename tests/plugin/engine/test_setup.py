"""Installing the engine from inside QGIS. Building the bundle needs the package index."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.commands import REPOSITORY_ROOT, find_qgis_program
from support.factories import create_threshold_model, create_wall_image, write_raster
from support.plugin.qgis_harness import (
    check_scenario,
    create_profile,
    list_scenarios,
    run_scenarios,
)

SCRIPT = Path(__file__).with_name("setup_scenarios.py")


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("the test bundle is for Linux on x86-64")
    directory = create_profile(tmp_path_factory.mktemp("set up 安装"))
    write_raster(directory / "north.png", create_wall_image())
    create_threshold_model(directory / "threshold.onnx")
    version = subprocess.check_output([find_qgis_program("python3"), "-V"], text=True).split()[1]
    arguments = ["linux", directory, f"--qgis-python={version.rpartition('.')[0]}"]
    subprocess.run([sys.executable, REPOSITORY_ROOT / "tools/bundle.py", *arguments], check=True)
    yield run_scenarios(directory, SCRIPT, MURAL_ENGINE="")
    shutil.rmtree(directory)  # about 1 GB


@pytest.mark.parametrize("name", list_scenarios(SCRIPT))
def test_scenario(failures, name):
    check_scenario(failures, name)
