"""Running scenarios inside a real QGIS that has the plugin installed from its zip.

A test module calls `create_profile`, and passes `run_scenarios` a script of `scenario_` functions.
That script imports from `qgis_driver` and `qgis_user`, and ends with
`run_all_scenarios(globals())`.
"""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.commands import MURAL_EXECUTABLE, REPOSITORY_ROOT, find_qgis_program

QGIS_TIMEOUT_S = 900


def build_zip(output_directory):
    command = [sys.executable, REPOSITORY_ROOT / "tools" / "build_plugin.py", output_directory]
    return Path(subprocess.check_output(command, text=True).strip())


def create_profile(directory):
    """Create a QGIS profile that has the plugin and uses no network. Return `directory`."""
    profile = directory / "profiles" / "default"
    with zipfile.ZipFile(build_zip(directory)) as archive:
        archive.extractall(profile / "python" / "plugins")
    (profile / "QGIS").mkdir(exist_ok=True)
    (profile / "QGIS" / "QGIS3.ini").write_text(
        "[PythonPlugins]\nmural_qgis=true\nprocessing=true\n"
        "[core]\nNewsFeed\\httpsfeedqgisorg\\disabled=true\n"
        "[app]\nnews-feed\\items\\httpsfeedqgisorg\\disabled=true\n"
        "[fonts]\ndownloadMissingFonts=false\n"
        "[plugin-manager]\nautomatically-check-for-updates=false\n"
    )
    return directory


def run_qgis(data_directory, program, *arguments, timeout_s=QGIS_TIMEOUT_S, **variables):
    """Run `qgis` or `qgis_process` on the profile in `data_directory`, with extra `variables`."""
    prefix = find_qgis_program("qgis").parents[1]
    environment = {"MURAL_ENGINE": str(MURAL_EXECUTABLE)} | dict(os.environ)
    environment |= {
        "QT_QPA_PLATFORM": "xcb",
        "QGIS_CUSTOM_CONFIG_PATH": str(data_directory),
        "MURAL_TEST_FILES": str(data_directory),
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",  # for QGIS's own Python
    }
    python_path = [REPOSITORY_ROOT / "tests"]
    if (prefix / "conda-meta").exists():  # set what activating the environment would
        environment |= {"QGIS_PREFIX_PATH": str(prefix), "PROJ_DATA": str(prefix / "share/proj")}
        python_path += [prefix / "share/qgis/python", prefix / "share/qgis/python/plugins"]
    environment |= {"PYTHONPATH": os.pathsep.join(map(str, python_path))} | variables
    # Debian's wrapper scripts pass options that the binaries reject.
    binary = find_qgis_program(f"{program}.bin")
    # QGIS needs an X server: without one it crashes when it accesses the clipboard.
    # Unlike the timeout of `subprocess`, the program `timeout` ends QGIS, and not only xvfb-run.
    command = ["xvfb-run", "-a", "-s", "-screen 0 1280x900x24"]
    command += ["timeout", "--foreground", "--verbose", "--signal=KILL", str(timeout_s)]
    command += [binary if binary.exists() else find_qgis_program(program), *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def list_scenarios(script):
    return re.findall(r"^def (scenario_\w+)", script.read_text(encoding="utf-8"), re.MULTILINE)


def run_scenarios(data_directory, script, language="en", timeout_s=QGIS_TIMEOUT_S, **variables):
    """Return the traceback of each scenario in `script`, which is empty if it passed.

    The variable MURAL_SCENARIOS is a regular expression that selects scenarios by name.
    """
    options = ["--nologo", "--noversioncheck", "--lang", language, "--code", script]
    process = run_qgis(data_directory, "qgis", *options, timeout_s=timeout_s, **variables)
    assert process.returncode == 0, (process.stdout + process.stderr)[-3000:]
    return json.loads((data_directory / "failures.json").read_text())


def check_scenario(failures, name):
    """Fail with the scenario's traceback, if it has one."""
    if name not in failures and os.environ.get("MURAL_SCENARIOS"):
        pytest.skip("MURAL_SCENARIOS excludes this scenario")
    assert not failures[name], failures[name]
