"""Set-up on a directory that mirrors OSGeo4W's, with a real Windows Python. Needs Wine.

The layout follows OSGeo4W's packages python3-core, sqlite3, openssl and msvcrt2019.
"""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.commands import IS_WINDOWS
from support.plugin.installer_harness import ENGINE_OUTPUT, run_installer, write_libraries_wheel

pytestmark = pytest.mark.skipif(
    not IS_WINDOWS or "WINEPREFIX" not in os.environ, reason="run by `make test-windows`"
)
# Wine then lacks the Visual C++ runtime, as a new Windows installation does.
DLL_OVERRIDES = "msvcp140,msvcp140_1,vcruntime140,vcruntime140_1=n"
SITE_CUSTOMIZATION = "import os; os.add_dll_directory(os.environ['OSGEO4W_ROOT'] + '/bin')"


def create_osgeo4w(root):
    """Rearrange this Python into `root`, and return the executable in `bin`."""
    source, prefix = Path(sys.base_prefix), root / "apps" / "Python312"
    for name in ("DLLs", "Lib"):
        shutil.copytree(
            source / name, prefix / name, ignore=shutil.ignore_patterns("site-packages")
        )
    (prefix / "Lib" / "site-packages").mkdir()
    (prefix / "Lib" / "site-packages" / "sitecustomize.py").write_text(SITE_CUSTOMIZATION)
    (bin_directory := root / "bin").mkdir()
    for directory in (prefix, bin_directory):
        for name in ("python.exe", "python3.exe"):
            shutil.copy(source / "python.exe", directory / name)
        for path in source.glob("python3*.dll"):
            shutil.copy(path, directory)
    for path in (source / "Library" / "bin").glob("*.dll"):
        if not path.name.startswith(("api-ms-", "ucrtbase")):
            shutil.copy(path, bin_directory)
    (bin_directory / "gdal310.dll").touch()
    return bin_directory / "python3.exe"


@pytest.fixture(scope="module")
def engine_command(tmp_path_factory):
    """The engine that a bundle without Python installed, after QGIS has been uninstalled."""
    directory = tmp_path_factory.mktemp("安装")
    python = create_osgeo4w(root := directory / "QGIS 3.44.5")
    onnxruntime_dll = Path(find_spec("onnxruntime").origin).parent / "capi" / "onnxruntime.dll"
    write_libraries_wheel(
        directory / "bundle" / "wheels",
        onnxruntime=f"import ctypes; ctypes.WinDLL({str(onnxruntime_dll)!r})",
    )
    variables = {
        "OSGEO4W_ROOT": str(root),
        "PYTHONHOME": str(root / "apps" / "Python312"),
        "PATH": os.pathsep.join([str(root / "bin"), str(Path(os.environ["WINDIR"], "system32"))]),
        "WINEPATH": "",
        "WINEDLLOVERRIDES": f"{os.environ['WINEDLLOVERRIDES']};{DLL_OVERRIDES}",
    }
    result = run_installer(python, directory / "profile", variables, bundle=directory / "bundle")
    assert result.error is None, result.log
    shutil.rmtree(root)
    return result.command


def test_engine_runs_without_the_dlls_of_qgis(engine_command):
    assert subprocess.check_output(engine_command, text=True).strip() == ENGINE_OUTPUT


def test_missing_cpp_runtime_is_copied_from_qgis(engine_command):
    assert list(Path(engine_command[0]).parents[1].glob("runtime/msvcp140.dll"))


def test_gdal_of_qgis_is_not_copied(engine_command):
    assert not list(Path(engine_command[0]).parents[2].rglob("gdal*.dll"))
