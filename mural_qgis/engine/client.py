"""Running the engine as a child process, which keeps its numpy, GDAL and PROJ out of QGIS."""

from __future__ import annotations

import json
import os
import shutil
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback, QgsSettings

from ..base.resources import get_language, tr
from .child_process import build_clean_environment, run_child_process
from .installer import find_installed_engine
from .messages import format_event

ENGINE_SETTING = "mural/engine"


def find_engine() -> list[str] | None:
    """Return the engine's command: from MURAL_ENGINE, the setting or the plugin's installation."""
    for candidate in (os.environ.get("MURAL_ENGINE"), QgsSettings().value(ENGINE_SETTING, "")):
        if candidate and (program := shutil.which(candidate)):
            return [program]
    return find_installed_engine()


def _parse_event(line: str) -> dict[str, Any]:
    """Return the JSON event in `line`, or an `output` event if it is plain text or truncated."""
    if line.startswith('{"event"') and line.endswith("}\n"):
        return json.loads(line)
    return {"event": "output", "message": line.strip()}


def run_engine(arguments: list[str], feedback: QgsProcessingFeedback) -> dict[str, Any] | None:
    """Run `mural ARGUMENTS` in QGIS's language, and forward its progress and notes to `feedback`.

    Cancelling kills the engine. It writes in one transaction, so the catalog stays consistent.

    Returns:
        The `result` event, or None if the run was cancelled.

    Raises:
        QgsProcessingException: The engine is missing, reported an error or crashed.
    """
    if not (engine := find_engine()):
        raise QgsProcessingException(
            tr("The engine is not set up. Use Plugins > Mural Survey > Set up engine.")
        )
    last_events: dict[str, Any] = {}
    errors: list[str] = []

    def handle_line(line: str) -> None:
        event = _parse_event(line)
        event_type = event["event"]
        last_events[event_type] = event
        if event_type == "progress":
            feedback.setProgress(100 * event["done"] / event["total"])
        elif event_type == "note":
            feedback.pushInfo(format_event(event))
        elif event_type == "error":
            errors.append(format_event(event))
        elif event_type == "output":
            feedback.pushConsoleInfo(event["message"])

    command = [*engine, "--json-lines", *arguments]
    environment = build_clean_environment() | {"MURAL_LANGUAGE": get_language()}
    exit_status = run_child_process(command, environment, feedback, handle_line)
    if exit_status == 0 and "result" in last_events:
        return last_events["result"]
    if feedback.isCanceled():
        return None
    if errors:
        raise QgsProcessingException(" ".join(errors))
    detail = last_events["output"]["message"] if "output" in last_events else exit_status
    raise QgsProcessingException(tr("The engine stopped unexpectedly: {}").format(detail))
