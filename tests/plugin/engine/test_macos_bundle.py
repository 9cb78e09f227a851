"""Set-up on a directory that mirrors QGIS.app 3.44.5, with Linux's Python and the real pip and uv.

Every request goes to a mock proxy, which answers from a directory of generated wheels.
"""

import ensurepip
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from support.commands import REPOSITORY_ROOT
from support.plugin.installer_harness import (
    ENGINE_OUTPUT,
    run_installer,
    write_libraries_wheel,
    write_wheel,
)
from support.plugin.mock_servers import (
    SOCKS_PASSWORD,
    SOCKS_USER,
    IndexHandler,
    SocksHandler,
    serve_directory,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="simulates macOS on Linux")
PYTHON_NAME = "python{}.{}".format(*sys.version_info)
BASE_PYTHON = Path(sys.executable).resolve()
MACOS_12, MACOS_13, MACOS_14 = "21.6.0", "22.6.0", "23.6.0"
MIRROR_HOST = "mirror.invalid"


@pytest.fixture(scope="module")
def qgis_python(tmp_path_factory):
    """An interpreter in Contents/MacOS that finds its library only through PYTHONHOME."""
    contents = tmp_path_factory.mktemp("Applications") / "QGIS LTR.app" / "Contents"
    # Python accepts this incomplete library instead of that of its build prefix.
    (incomplete_library := contents / "lib" / PYTHON_NAME / "lib-dynload").mkdir(parents=True)
    incomplete_library.with_name("os.py").touch()
    for name in ("MacOS", "Frameworks"):
        (contents / name).mkdir()
    (contents / "Frameworks" / "lib").symlink_to(Path(sys.base_prefix) / "lib")
    python = Path(shutil.copy(BASE_PYTHON, contents / "MacOS" / PYTHON_NAME))
    assert b"encodings" in subprocess.run([python, "-c", ""], capture_output=True).stderr
    return python


@pytest.fixture(scope="module")
def index_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("index")
    projects = directory / "simple"
    write_libraries_wheel(projects / "libraries")
    write_wheel(projects / "foreign", "foreign", {}, "py3-none-win_amd64")
    uv_launcher = f'#!/bin/sh\nexec "{find_uv_bin()}" "$@"\n'
    write_wheel(projects / "uv", "uv", {"uv-1.data/scripts/uv": uv_launcher})
    shutil.copytree(Path(ensurepip.__file__).with_name("_bundled"), projects / "pip")
    return directory


@pytest.fixture
def http_proxy(index_directory):
    with serve_directory(IndexHandler, index_directory) as server:
        yield server


@pytest.fixture
def socks_proxy(index_directory):
    with serve_directory(SocksHandler, index_directory) as server:
        yield server


def build_proxy_settings(proxy_type, server, **settings):
    address = {"proxyHost": "127.0.0.1", "proxyPort": server.port}
    return {"proxyEnabled": True, "proxyType": proxy_type} | address | settings


@pytest.fixture
def run_setup(qgis_python, http_proxy, tmp_path):
    def run_on_macos(has_other_python=True, **options):
        (search_directory := tmp_path / "bin").mkdir()
        if has_other_python:  # uv then downloads none
            (search_directory / PYTHON_NAME).symlink_to(BASE_PYTHON)
        variables = {
            "PYTHONHOME": str(qgis_python.parents[1] / "Frameworks"),
            "PATH": os.pathsep.join([str(qgis_python.parent), str(search_directory)]),
            "PIP_INDEX_URL": f"http://{MIRROR_HOST}/simple",
            "PIP_TRUSTED_HOST": MIRROR_HOST,
        }
        settings = build_proxy_settings("HttpProxy", http_proxy)
        options = {"darwin_release": MACOS_13, "settings": settings} | options
        return run_installer(qgis_python, tmp_path / "profile", variables, **options)

    return run_on_macos


def test_engine_is_installed_through_a_socks_proxy(run_setup, socks_proxy):
    credentials = {"proxyUser": SOCKS_USER, "proxyPassword": SOCKS_PASSWORD}
    result = run_setup(settings=build_proxy_settings("Socks5Proxy", socks_proxy, **credentials))
    assert result.error is None, result.log
    assert subprocess.check_output(result.command, text=True).strip() == ENGINE_OUTPUT
    assert f"{MIRROR_HOST}:80" in socks_proxy.requests


def test_python_3_13_is_requested_from_the_pip_mirror_first(run_setup, http_proxy):
    result = run_setup(has_other_python=False)
    downloads = [request for request in http_proxy.requests if "/simple/" not in request]
    assert downloads[0].startswith(f"http://{MIRROR_HOST}/github-release/astral-sh/"), result.log
    assert "/cpython-3.13." in downloads[0]
    assert downloads[-1].endswith(":443"), "uv's default source is the last"
    assert "UV_PYTHON_INSTALL_MIRROR" in result.error


def test_library_without_a_compatible_wheel_is_named(run_setup):
    result = run_setup(requirements=["libraries", "foreign"])
    assert result.error.startswith("The package index has no build of foreign"), result.log
    assert result.command is None


@pytest.mark.parametrize(
    ("machine", "darwin_release", "expected_version"),
    [("x86_64", MACOS_12, "macOS 13"), ("arm64", MACOS_13, "macOS 14")],
)
def test_unsupported_macos_is_refused_before_any_download(
    run_setup, http_proxy, machine, darwin_release, expected_version
):
    assert expected_version in run_setup(machine=machine, darwin_release=darwin_release).error
    assert not http_proxy.requests


def test_bundle_without_python_is_refused(run_setup, tmp_path):
    write_libraries_wheel(tmp_path / "bundle" / "wheels")
    result = run_setup(bundle=tmp_path / "bundle", machine="arm64", darwin_release=MACOS_14)
    assert "Use a bundle that includes Python" in result.error


def test_bundle_without_python_is_not_built(tmp_path):
    command = [sys.executable, REPOSITORY_ROOT / "tools/bundle.py", "macos", tmp_path]
    result = subprocess.run([*command, "--qgis-python=3.12"], capture_output=True, text=True)
    assert "Omit QGIS_PYTHON" in result.stderr
    assert not list(tmp_path.iterdir())
