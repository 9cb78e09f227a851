"""Write a directory from which the plugin and its engine can be installed offline."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from build_plugin import build_plugin, read_project_metadata

BUNDLED_PYTHON_VERSION = "3.12"
MANYLINUX_TAGS = [
    "manylinux2014_x86_64",
    *(f"manylinux_2_{minor}_x86_64" for minor in range(17, 29)),
]
README_TEMPLATE = """\
1. In QGIS, choose Plugins > Manage and Install Plugins > Install from ZIP, and select {zip}.
2. In the Mural Survey panel, press Set up, and select this directory as the bundle.

1. 在 QGIS 中选择“插件 > 管理并安装插件 > 从 ZIP 文件安装”，并选择 {zip}。
2. 在 Mural Survey 面板中点击“安装”，并将本文件夹选作离线安装包。
"""


class Platform(NamedTuple):
    uv_target: str
    standalone_python: str
    wheel_tags: list[str]
    min_macos_version: str | None = None


PLATFORMS = {
    "windows": Platform("x86_64-pc-windows-msvc", "windows-x86_64-none", ["win_amd64"]),
    "macos": Platform("aarch64-apple-darwin", "macos-aarch64-none", ["macosx_14_0_arm64"], "14.0"),
    "macos-intel": Platform(
        "x86_64-apple-darwin", "macos-x86_64-none", ["macosx_13_0_x86_64"], "13.0"
    ),
    "linux": Platform("x86_64-manylinux_2_28", "linux-x86_64-gnu", MANYLINUX_TAGS),
}


def _run_module(module: str, *arguments: str, stdin: str | None = None, **variables: str) -> str:
    environment = os.environ | variables
    command = [sys.executable, "-m", module, *arguments]
    process = subprocess.run(
        command, input=stdin, stdout=subprocess.PIPE, text=True, env=environment
    )
    if process.returncode:
        raise SystemExit(f"{module} exited with {process.returncode}. No bundle was written.")
    return process.stdout


def _download_wheels(platform: Platform, python_version: str, directory: Path) -> None:
    """Resolve versions with uv, because pip evaluates environment markers for this machine."""
    options = ("--only-binary=:all:", f"--python-version={python_version}", "--quiet")
    pins_path = directory / "pins.txt"
    _run_module(
        "uv", "pip", "compile", "-", *options, f"--python-platform={platform.uv_target}",
        "--no-header", "--no-annotate", f"--python={sys.executable}", f"--output-file={pins_path}",
        stdin="\n".join(read_project_metadata()["dependencies"]),
        MACOSX_DEPLOYMENT_TARGET=platform.min_macos_version or "",
    )  # fmt: skip
    _run_module(
        "pip", "download", *options, "--no-deps",
        *(f"--platform={tag}" for tag in platform.wheel_tags),
        f"--dest={directory / 'wheels'}", f"--requirement={pins_path}",
    )  # fmt: skip


def _download_python(platform: Platform, path: Path) -> None:
    request = f"cpython-{BUNDLED_PYTHON_VERSION}-{platform.standalone_python}"
    options = ("--only-downloads", "--all-platforms", "--all-arches", "--output-format=json")
    url = json.loads(_run_module("uv", "python", "list", request, *options))[0]["url"]
    try:
        urllib.request.urlretrieve(url, path)
    except OSError as error:
        raise SystemExit(f"Python could not be downloaded from {url}: {error}") from error


def build_bundle(platform_name: str, qgis_python: str | None, output_directory: Path) -> Path:
    """Write a bundle into `output_directory`, and return its path.

    Args:
        qgis_python: The Python version of the target QGIS. Without it, a Python is bundled.
    """
    platform, version = PLATFORMS[platform_name], read_project_metadata()["version"]
    if qgis_python and platform.min_macos_version:
        raise SystemExit("QGIS's Python cannot run the engine on macOS. Omit QGIS_PYTHON.")
    bundle_directory = output_directory / f"mural-bundle-{version}-{platform_name}"
    output_directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=output_directory) as temporary_directory:
        staging_directory = Path(temporary_directory) / "bundle"
        readme = README_TEMPLATE.format(zip=build_plugin(staging_directory).name)
        (staging_directory / "README.txt").write_text(readme, encoding="utf-8")
        if not qgis_python:
            _download_python(platform, staging_directory / "python.tar.gz")
        _download_wheels(platform, qgis_python or BUNDLED_PYTHON_VERSION, staging_directory)
        shutil.rmtree(bundle_directory, ignore_errors=True)
        return staging_directory.rename(bundle_directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=PLATFORMS)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument(
        "--qgis-python", help="Use this Python of QGIS, as in 3.12, instead of bundling one."
    )
    arguments = parser.parse_args()
    print(build_bundle(arguments.platform, arguments.qgis_python, arguments.output_directory))


if __name__ == "__main__":
    main()
