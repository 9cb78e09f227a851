"""Repository paths, and wrappers for the external programs that tests run."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
SHARED_DATA_DIRECTORY = REPOSITORY_ROOT.parent / "shared" / "data"
IS_WINDOWS = sys.platform == "win32"
MURAL_EXECUTABLE = Path(sysconfig.get_path("scripts"), "mural.exe" if IS_WINDOWS else "mural")
# The return code after `Popen.kill`. SIGKILL is 9.
KILLED_RETURN_CODE = 1 if IS_WINDOWS else -9


def run_mural(*arguments, prefix=(), **options):
    """Run `mural` and capture its output. `prefix` is a wrapper command and its arguments."""
    command = [*prefix, MURAL_EXECUTABLE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)


def find_qgis_program(name):
    """Return the path of a program in the QGIS that `make test` found or installed."""
    qgis_path = (
        os.environ.get("MURAL_QGIS")
        or shutil.which("qgis")
        or REPOSITORY_ROOT / ".venv/qgis/bin/qgis"
    )
    return Path(qgis_path).resolve().with_name(name)


def validate_geopackage(path):
    """Assert that GDAL's GeoPackage validator reports no error and no warning."""
    validator = ["-m", "osgeo_utils.samples.validate_gpkg", "-k", "--extra", "--warning-as-error"]
    python = sys.executable if IS_WINDOWS else find_qgis_program("python3")
    result = subprocess.run([python, *validator, path], capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
