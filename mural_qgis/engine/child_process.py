"""Cancellable child processes, with no console window and none of QGIS's library paths."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from qgis.core import QgsFeedback, QgsProcessingException
from qgis.PyQt.QtCore import Qt

from ..base.resources import tr

QGIS_VARIABLE_PREFIXES = (
    "PYTHON", "PROJ_", "GDAL_", "OGR_", "CPL_", "GEOTIFF_", "QT_", "LD_", "DYLD_",
)  # fmt: skip


def build_clean_environment() -> dict[str, str]:
    """Return this process's environment without the variables that select QGIS's libraries."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(QGIS_VARIABLE_PREFIXES)
    }
    # Windows searches PATH for DLLs, and QGIS adds its own directories to it.
    if qgis_root := environment.get("OSGEO4W_ROOT"):
        directories = environment.get("PATH", "").split(os.pathsep)
        environment["PATH"] = os.pathsep.join(
            directory for directory in directories if not Path(directory).is_relative_to(qgis_root)
        )
    return environment


def _start_process(command: list[str], environment: dict[str, str]) -> subprocess.Popen:
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _kill_process_tree(process: subprocess.Popen) -> None:
    """Kill `process` and its descendants, which would otherwise keep the pipe open."""
    if process.returncode is not None:
        return
    if sys.platform == "win32":
        command = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
        _start_process(command, dict(os.environ)).communicate()
    else:
        with suppress(ProcessLookupError, PermissionError):  # the process has just exited
            os.killpg(process.pid, signal.SIGKILL)


def run_child_process(
    command: list[str],
    environment: dict[str, str],
    feedback: QgsFeedback,
    on_line: Callable[[str], None],
) -> int:
    """Run `command` until it exits or `feedback` is cancelled, and return its exit status.

    Args:
        on_line: Called with each line of standard output and standard error.

    Raises:
        QgsProcessingException: The program could not be started.
    """
    try:
        process = _start_process(command, environment)
    except OSError as error:
        raise QgsProcessingException(
            tr("{} could not be started: {}").format(command[0], error.strerror)
        ) from error

    def kill_process() -> None:
        _kill_process_tree(process)

    # This thread blocks on the pipe, so it would never receive a queued signal.
    feedback.canceled.connect(kill_process, Qt.ConnectionType.DirectConnection)
    with process:
        if feedback.isCanceled():
            kill_process()
        for line in process.stdout or ():
            on_line(line)
    feedback.canceled.disconnect(kill_process)
    return process.returncode
