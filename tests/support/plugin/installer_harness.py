"""Running the plugin's installer on a simulated QGIS installation, with tiny generated wheels."""

import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path
from types import SimpleNamespace

from support.commands import REPOSITORY_ROOT

CHECKED_MODULES = ("cv2", "geopandas", "onnx", "onnxruntime", "pyogrio", "rasterio")
ENGINE_OUTPUT = "engine started"
DRIVER_PATH = Path(__file__).with_name("installer_driver.py")


def write_wheel(directory, name, files, tag="py3-none-any"):
    """Write version 1 of the distribution `name`, from a mapping of member names to text."""
    files = files | {
        f"{name}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{name}-1.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{name}-1.dist-info/RECORD": "",
    }
    directory.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(directory / f"{name}-1-{tag}.whl", "w") as archive:
        for member_name, text in files.items():
            member = zipfile.ZipInfo(member_name)
            member.external_attr = 0o100755 << 16
            archive.writestr(member, text)


def write_libraries_wheel(directory, **sources):
    """Write `libraries`, which has each module that set-up imports, empty or from `sources`."""
    files = {f"{name}.py": sources.get(name, "") for name in CHECKED_MODULES}
    write_wheel(directory, "libraries", files)


def _copy_plugin(profile, requirements):
    plugin_directory = profile / "mural_qgis"
    for name in ("base", "engine"):
        shutil.copytree(REPOSITORY_ROOT / "mural_qgis" / name, plugin_directory / name)
    (plugin_directory / "__init__.py").touch()
    (engine_source := plugin_directory / "engine_source").mkdir()
    (engine_source / "requirements.txt").write_text("\n".join(requirements))
    (engine_source / "__main__.py").write_text(f"import sqlite3, ssl; print({ENGINE_OUTPUT!r})")


def run_installer(
    python,
    profile,
    variables,
    *,
    requirements=("libraries",),
    bundle=None,
    settings=None,
    darwin_release=None,
    machine="x86_64",
):
    """Run set-up in `python`, and return its `error`, its `log` and the engine's `command`.

    Args:
        python: The interpreter that substitutes for QGIS.
        variables: Environment variables, which replace the user's pip, uv and proxy settings.
        settings: QGIS's proxy settings, by name.
        darwin_release: The kernel version of the Mac to simulate, with its `machine`.
    """
    _copy_plugin(profile, requirements)
    config = {
        "profile": str(profile),
        "application_directory": str(python.parent),
        "bundle": bundle and str(bundle),
        "settings": settings or {},
        "darwin_release": darwin_release,
        "machine": machine,
    }
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PIP_", "UV_", "VIRTUAL_ENV", "CONDA_"))
        and not name.lower().endswith("_proxy")
    }
    environment |= {"PIP_CONFIG_FILE": os.devnull, "PIP_RETRIES": "0", "PIP_NO_CACHE_DIR": "1"}
    environment |= {"UV_NO_CONFIG": "1", "UV_HTTP_RETRIES": "0"} | variables
    command = [python, DRIVER_PATH, json.dumps(config)]
    process = subprocess.run(command, env=environment, cwd=profile, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return SimpleNamespace(**json.loads(process.stdout))
