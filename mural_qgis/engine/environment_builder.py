"""Building the engine's virtual environment: its Python, its libraries and an import check."""

from __future__ import annotations

import os
import platform
import shutil
import sys
import tarfile
import zlib
from pathlib import Path

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..base.resources import PLUGIN_DIRECTORY, tr
from . import osgeo4w
from .child_process import build_clean_environment, run_child_process
from .interpreter import (
    MAX_PORTABLE_PYTHON,
    MIN_PYTHON,
    build_check_script,
    find_python,
    find_qgis_python,
    is_in_app_bundle,
)
from .pip_output import find_unavailable_requirement, list_python_mirrors

ENGINE_SOURCE = PLUGIN_DIRECTORY / "engine_source"
REQUIREMENTS_PATH = ENGINE_SOURCE / "requirements.txt"
IMPORT_CHECK_SCRIPT = "import cv2, geopandas, onnx, onnxruntime, pyogrio, rasterio, sqlite3"
PIP_INSTALL = ("install", "--no-input", "--no-user", "--only-binary=:all:", "--progress-bar=off")
MIRROR_VARIABLE = "UV_PYTHON_INSTALL_MIRROR"


class InstallationCancelled(Exception):
    """The user cancelled the installation."""


def build_engine_command(install_directory: Path) -> list[str] | None:
    """Return the engine's command, or None if `install_directory` has no environment."""
    python = find_python(install_directory / "env")
    return [python, "-s", str(ENGINE_SOURCE)] if python else None


def _create_step_error(message: str, lines: list[str]) -> QgsProcessingException:
    return QgsProcessingException(f"{message} ({lines[-1]})" if lines else message)


class EnvironmentBuilder:
    """Builds the environment in `directory`, from `bundle` or else from the package index."""

    def __init__(
        self,
        directory: Path,
        bundle: Path | None,
        proxy_variables: dict[str, str],
        feedback: QgsProcessingFeedback,
    ) -> None:
        self._directory, self._bundle, self._feedback = directory, bundle, feedback
        self._environment_directory = directory / "env"
        self._python_directory = directory / "python"
        # Inside the installation, so that a killed step leaves no files elsewhere.
        self._temporary_directory = directory / "tmp"
        self._variables = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self._temporary_directory))
        self._variables |= {"PYTHONUTF8": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        self._variables |= proxy_variables

    def build_environment(self) -> None:
        """Run every step. Raises QgsProcessingException or InstallationCancelled."""
        self._temporary_directory.mkdir()
        self._start_stage(2, tr("Preparing Python…"))
        pip_command = self._create_environment()
        self._start_stage(15, tr("Installing the engine's libraries…"))
        self._install_requirements(pip_command)
        self._start_stage(90, tr("Testing the engine…"))
        self._check_engine(pip_command[0])
        shutil.rmtree(self._temporary_directory)

    def _create_environment(self) -> list[str]:
        """Create the virtual environment, and return a pip command that installs into it."""
        python = self._extract_bundled_python() or self._prepare_qgis_python()
        if python and self._run_command([python, "-I", "-c", build_check_script()])[0] == 0:
            self._run_checked(
                [python, "-I", "-m", "venv", str(self._environment_directory)],
                tr("A Python environment could not be created."),
            )
            return [str(find_python(self._environment_directory)), "-m", "pip"]
        if self._bundle:
            raise QgsProcessingException(
                tr(
                    "The bundle has no Python for this computer, and QGIS's Python cannot run the "
                    "engine. Use a bundle that includes Python."
                )
            )
        shutil.rmtree(self._python_directory, ignore_errors=True)
        return self._create_environment_with_uv()

    def _extract_bundled_python(self) -> str | None:
        if not self._bundle or not (archive_path := self._bundle / "python.tar.gz").exists():
            return None
        root = self._directory.resolve()
        try:
            with tarfile.open(archive_path) as archive:
                for member in archive:
                    self._raise_if_cancelled()
                    if not (root / member.name).resolve().is_relative_to(root):
                        raise tarfile.TarError(member.name)
                    archive.extract(member, self._directory)
        except (tarfile.TarError, EOFError, zlib.error) as error:
            message = tr("{} is truncated or corrupt. Copy or export it again.")
            raise QgsProcessingException(message.format(archive_path)) from error
        return find_python(self._python_directory)

    def _prepare_qgis_python(self) -> str | None:
        """Return QGIS's Python or a self-contained copy, or None if it cannot run the engine."""
        python = find_qgis_python()
        if not python or is_in_app_bundle(python) or sys.version_info[:2] < MIN_PYTHON:
            return None
        if dll_directory := osgeo4w.find_dll_directory():
            shutil.rmtree(self._python_directory, ignore_errors=True)
            osgeo4w.copy_python(dll_directory, self._python_directory)
            return find_python(self._python_directory)
        return python

    def _create_environment_with_uv(self) -> list[str]:
        self._start_stage(5, tr("Downloading Python…"))
        tool_directory = self._temporary_directory / "tools"
        pip_lines = self._install_tools(tool_directory)
        search_path = os.pathsep.join(str(tool_directory / name) for name in ("bin", "Scripts"))
        major, minor = MAX_PORTABLE_PYTHON
        version_range = ">={}.{},<{}.{}".format(*MIN_PYTHON, major, minor + 1)
        command = [str(shutil.which("uv", path=search_path)), "venv", "--no-project", "--no-cache"]
        command += ["--python", version_range, str(self._environment_directory)]
        environment = build_clean_environment()
        environment["UV_PYTHON_INSTALL_DIR"] = str(self._python_directory)
        # uv ignores pip's configuration. It verifies the checksum of a download from any mirror.
        mirrors = [] if MIRROR_VARIABLE in environment else list_python_mirrors(pip_lines)
        for source in [*({MIRROR_VARIABLE: mirror} for mirror in mirrors), {}]:
            exit_status, lines = self._run_command(command, environment | source)
            if exit_status == 0:
                return [str(find_python(self._environment_directory)), str(tool_directory / "pip")]
        message = tr(
            "Python could not be downloaded. Check the network, install Python {version} "
            "yourself, set {variable} to a mirror, or use a bundle."
        )
        raise _create_step_error(
            message.format(version=f"{major}.{minor}", variable=MIRROR_VARIABLE), lines
        )

    def _install_tools(self, tool_directory: Path) -> list[str]:
        """Install uv and pip with QGIS's Python, and return pip's output lines."""
        if not (python := find_qgis_python()):
            raise QgsProcessingException(tr("QGIS's own Python was not found. Use a bundle."))
        # On macOS, QGIS passes the prefix to its interpreter directly, and exports no variable.
        environment = dict(os.environ, PYTHONHOME=sys.base_prefix)
        self._run_checked(
            [python, "-m", "pip", "--version"],
            tr("QGIS's Python cannot run pip. Install pip for it, or use a bundle."),
            environment,
        )
        return self._run_pip(
            [python, "-m", "pip", *PIP_INSTALL, "--no-compile", "--target", str(tool_directory)],
            ["pip", "uv"],
            environment,
        )

    def _install_requirements(self, pip_command: list[str]) -> None:
        command = [*pip_command, *PIP_INSTALL, "--no-compile"]
        requirements = ["-r", str(REQUIREMENTS_PATH)]
        if not self._bundle:
            self._run_pip(command, requirements)
            return
        command += ["--no-index", "--find-links", (self._bundle / "wheels").as_uri()]
        self._run_checked(
            [*command, *requirements],
            tr("The bundle lacks a library for this computer, or for this version of the plugin."),
        )

    def _run_pip(
        self, command: list[str], requirements: list[str], environment: dict[str, str] | None = None
    ) -> list[str]:
        """Install `requirements` from the package index, and return pip's output lines."""
        exit_status, lines = self._run_command([*command, *requirements], environment)
        if exit_status == 0:
            return lines
        if requirement := find_unavailable_requirement(lines):
            message = tr(
                "The package index has no build of {requirement} for this computer ({system}). "
                "Update the operating system or, if pip uses a mirror, select another one."
            )
            system = f"{platform.system()} {platform.release()}, {platform.machine()}"
            raise QgsProcessingException(message.format(requirement=requirement, system=system))
        message = tr(
            "The libraries could not be installed. Check the network, the proxy in QGIS's "
            "options, and the free space on the disk."
        )
        raise _create_step_error(message, lines)

    def _check_engine(self, python: str) -> None:
        import_command = [python, "-s", "-c", IMPORT_CHECK_SCRIPT]
        message = tr("The engine was installed, but failed its import or start-up check.")
        if not (dll_directory := osgeo4w.find_dll_directory()):
            self._run_checked(import_command, message)
        # The system's Visual C++ runtime comes first: QGIS's may be too old for onnxruntime.
        elif self._run_command(import_command)[0]:
            osgeo4w.copy_cpp_runtime(dll_directory, self._environment_directory)
            self._run_checked(
                import_command,
                tr(
                    "The engine's libraries cannot be loaded. Install Microsoft's latest Visual "
                    "C++ Redistributable (x64), and set up the engine again."
                ),
            )
        self._run_checked([*(build_engine_command(self._directory) or ()), "--version"], message)

    def _raise_if_cancelled(self) -> None:
        if self._feedback.isCanceled():
            raise InstallationCancelled

    def _start_stage(self, percent: int, text: str) -> None:
        self._feedback.setProgress(percent)
        self._feedback.setProgressText(text)

    def _run_command(
        self, command: list[str], environment: dict[str, str] | None = None
    ) -> tuple[int, list[str]]:
        """Return the exit status of `command` and its non-empty output lines."""
        lines = []

        def handle_line(line: str) -> None:
            lines.append(line.strip())
            self._feedback.pushConsoleInfo(line.rstrip())
            # pip reports no total, so progress approaches 85% asymptotically.
            if line.startswith("Collecting"):
                self._feedback.setProgress(0.94 * self._feedback.progress() + 0.06 * 85)

        environment = (environment or build_clean_environment()) | self._variables
        exit_status = run_child_process(command, environment, self._feedback, handle_line)
        self._raise_if_cancelled()
        return exit_status, list(filter(None, lines))

    def _run_checked(
        self, command: list[str], error_message: str, environment: dict[str, str] | None = None
    ) -> None:
        exit_status, lines = self._run_command(command, environment)
        if exit_status:
            raise _create_step_error(error_message, lines or [str(exit_status)])
