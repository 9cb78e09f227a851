"""Installing the engine's Python environment in the user's QGIS profile.

The environment holds only the engine's dependencies. The engine runs from the plugin's directory,
so a plugin update needs no new installation unless the dependencies change.
"""

from __future__ import annotations

import shutil
import zlib
from pathlib import Path

from qgis.core import QgsApplication, QgsProcessingException, QgsProcessingFeedback

from ..base.resources import tr
from .environment_builder import (
    REQUIREMENTS_PATH,
    EnvironmentBuilder,
    InstallationCancelled,
    build_engine_command,
)
from .interpreter import check_macos_version
from .proxy import open_proxy

READY_MARKER = "ready"


def _get_install_directory() -> Path:
    """Return a directory named by a short hash of the requirements: Windows limits path length."""
    checksum = zlib.crc32(REQUIREMENTS_PATH.read_bytes())
    return Path(QgsApplication.qgisSettingsDirPath()) / "mural" / f"{checksum:08x}"


def find_installed_engine() -> list[str] | None:
    """Return the engine's command if an installation has completed, and otherwise None."""
    is_ready = REQUIREMENTS_PATH.exists() and (_get_install_directory() / READY_MARKER).exists()
    return build_engine_command(_get_install_directory()) if is_ready else None


def install_engine(bundle: Path | None, feedback: QgsProcessingFeedback) -> str | None:
    """Install the engine's environment. A failure restores the previous installation.

    Args:
        bundle: A directory written by tools/bundle.py, or None to download the dependencies.

    Returns:
        The installation directory, or None if `feedback` was cancelled.

    Raises:
        QgsProcessingException: A step failed.
    """
    if not REQUIREMENTS_PATH.exists():
        raise QgsProcessingException(
            tr("This copy of the plugin contains no engine. Install the plugin from its zip.")
        )
    if bundle and not (bundle / "wheels").is_dir():
        raise QgsProcessingException(
            tr("{} is not a Mural Survey bundle: it has no 'wheels' directory.").format(bundle)
        )
    check_macos_version()
    directory = _get_install_directory()
    backup = directory.with_suffix(".old")
    if find_installed_engine():  # back up the installation, for rollback on failure
        shutil.rmtree(backup, ignore_errors=True)
        directory.rename(backup)
    shutil.rmtree(directory, ignore_errors=True)
    try:
        directory.mkdir(parents=True)
        with open_proxy() as proxy_variables:
            EnvironmentBuilder(directory, bundle, proxy_variables, feedback).build_environment()
        (directory / READY_MARKER).touch()
    except InstallationCancelled:
        return None
    finally:
        _commit_or_roll_back(directory, backup)
    return str(directory)


def _commit_or_roll_back(directory: Path, backup: Path) -> None:
    """Delete all other installations if `directory` is complete, or else restore `backup`."""
    if (directory / READY_MARKER).exists():
        for obsolete in set(directory.parent.iterdir()) - {directory}:
            shutil.rmtree(obsolete, ignore_errors=True)
        return
    shutil.rmtree(directory, ignore_errors=True)
    if backup.exists() and not directory.exists():
        backup.rename(directory)
