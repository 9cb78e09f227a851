"""Finding Python interpreters, and the platforms for which the engine's libraries have wheels."""

from __future__ import annotations

import platform
import sys
import sysconfig
from pathlib import Path

from qgis.core import QgsApplication, QgsProcessingException

from ..base.resources import tr

MIN_PYTHON = (3, 11)
MAX_PYTHON = (3, 14)
# The latest Python often lacks wheels: 3.14 has no onnxruntime for Intel Macs.
MAX_PORTABLE_PYTHON = (3, 13)
# The limits come from the wheels of onnxruntime (x86_64) and pyproj (arm64).
MIN_MACOS_BY_MACHINE = {"x86_64": 13, "arm64": 14}
# Darwin 22 is macOS 13. `platform.mac_ver` returns 10.16 in programs built with an older SDK.
DARWIN_VERSION_OFFSET = 9


def check_macos_version() -> None:
    """Raise QgsProcessingException on a macOS version for which a library has no wheel."""
    if platform.system() != "Darwin":
        return
    min_version = MIN_MACOS_BY_MACHINE[platform.machine()]
    if int(platform.release().partition(".")[0]) < min_version + DARWIN_VERSION_OFFSET:
        message = tr("The engine's libraries require macOS {} or later on this Mac. Update macOS.")
        raise QgsProcessingException(message.format(min_version))


def build_check_script() -> str:
    """Return a script that exits with status 0 if its interpreter can run the engine."""
    max_python = MAX_PORTABLE_PYTHON if platform.system() == "Darwin" else MAX_PYTHON
    # The Python of some QGIS builds can import these modules only inside QGIS's environment.
    return (
        "import ctypes, ensurepip, sqlite3, ssl, sys; "
        f"sys.exit(not {MIN_PYTHON} <= sys.version_info[:2] <= {max_python})"
    )


def find_python(*prefixes: Path | str) -> str | None:
    """Return the first Python executable in one of the installation `prefixes`."""
    names = ("python{}.{}".format(*sys.version_info), "python3", "python")
    suffix = ".exe" if sys.platform == "win32" else ""
    candidates = (
        Path(prefix) / subdirectory / f"{name}{suffix}"
        for prefix in prefixes
        for subdirectory in ("bin", "Scripts", "")
        for name in names
    )
    return next((str(candidate) for candidate in candidates if candidate.is_file()), None)


def find_qgis_python() -> str | None:
    """Return QGIS's Python interpreter. On Windows and macOS, `sys.executable` is QGIS itself."""
    return find_python(
        sys.base_prefix,
        QgsApplication.applicationDirPath(),
        sysconfig.get_config_var("BINDIR") or sys.prefix,
    )


def is_in_app_bundle(python: str) -> bool:
    """Return whether `python` is part of a macOS application.

    Such an interpreter cannot run the engine. It starts only if PYTHONHOME is set, and its code
    signature forbids loading third-party extension modules.
    """
    return ".app/Contents/" in Path(python).as_posix()
