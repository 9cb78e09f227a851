"""Copying what the engine needs out of OSGeo4W, the layout of every official QGIS for Windows.

OSGeo4W keeps Python in `apps/Python312`, but the DLLs that it loads (SQLite, OpenSSL, the Visual
C++ runtime) in `bin`, with QGIS's GDAL and Qt. The engine must not search `bin`.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
from pathlib import Path

CPP_RUNTIME_PATTERNS = ("msvcp140*.dll", "vcruntime140*.dll", "concrt140.dll", "vcomp140.dll")
_DLL_NAME_PATTERN = re.compile(rb"(?<![\w.+-])[\w.+-]+\.dll(?=\0)", re.IGNORECASE)
_IGNORE_UNUSED_PACKAGES = shutil.ignore_patterns("site-packages", "__pycache__", "test", "idlelib")


def find_dll_directory() -> Path | None:
    """Return OSGeo4W's `bin` directory, or None if QGIS is not part of OSGeo4W."""
    root = os.environ.get("OSGEO4W_ROOT")
    return Path(root) / "bin" if root else None


def copy_python(dll_directory: Path, destination: Path) -> None:
    """Copy the running Python to `destination`, with the DLLs that it loads from `dll_directory`.

    The copy also outlives a QGIS update, which deletes QGIS's versioned directory.
    """
    source = Path(sys.base_prefix)
    for name in ("DLLs", "Lib"):
        shutil.copytree(source / name, destination / name, ignore=_IGNORE_UNUSED_PACKAGES)
    # Not python3.exe: `venv` looks for its launcher under the name of the running executable.
    for path in (source / "python.exe", *source.glob("*.dll")):
        shutil.copy(path, destination)
    binaries = [*destination.glob("*.*"), *(destination / "DLLs").glob("*.*")]
    present_names = {path.name.lower() for path in binaries}
    candidates = {
        path.name.lower(): path
        for path in dll_directory.glob("*.dll")
        if path.name.lower() not in present_names
    }
    while binaries:
        # A binary's import table holds each DLL name as a null-terminated string.
        for name in _DLL_NAME_PATTERN.findall(binaries.pop().read_bytes()):
            if dependency := candidates.pop(name.decode().lower(), None):
                binaries.append(Path(shutil.copy(dependency, destination)))


def copy_cpp_runtime(dll_directory: Path, environment_directory: Path) -> None:
    """Make a virtual environment prefer the Visual C++ runtime in `dll_directory`."""
    (destination := environment_directory / "runtime").mkdir()
    for pattern in CPP_RUNTIME_PATTERNS:
        for path in dll_directory.glob(pattern):
            shutil.copy(path, destination)
    (environment_directory / "Lib" / "site-packages" / "cpp_runtime.pth").write_text(
        "import os, sys; os.add_dll_directory(os.path.join(sys.prefix, 'runtime'))\n"
    )
