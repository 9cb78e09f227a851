"""The scenario runner and its basic functions. This runs inside the QGIS of `qgis_harness`."""

import faulthandler
import json
import os
import re
import sqlite3
import sys
import threading
import time
import traceback
from contextlib import closing
from pathlib import Path

import processing
import qgis.utils
from osgeo import gdal
from qgis.core import Qgis, QgsApplication, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QTimer

DATA_DIRECTORY = Path(os.environ["MURAL_TEST_FILES"])
SCENARIO_TIMEOUT_S = 600
DEFAULT_TIMEOUT_S = int(os.environ.get("MURAL_TEST_TIMEOUT_S", 120))
ERROR_LEVELS = (Qgis.MessageLevel.Warning, Qgis.MessageLevel.Critical)  # GDAL's errors are warnings
HARMLESS_ERROR_PATTERNS = (
    # QGIS 3.22 logs this when a layer is saved twice in one edit session.
    "Unbalanced call to leaveUpdateMode",
    # QGIS probes every raster for a transformation, which an unscaled mosaic does not have.
    "There is no affine transformation and no GCPs",
    # The engine took the lock just before a commit, which the plugin repeats.
    "(?si:(commit errors|execute (insert|update)|delete from).*database is locked)",
)
GDAL_LOG = DATA_DIRECTORY / "gdal.log"
iface = qgis.utils.iface
_logged_errors, _expected_error_patterns = [], []


def get_plugin():
    return qgis.utils.plugins["mural_qgis"]


def wait_until(condition, timeout_s=DEFAULT_TIMEOUT_S):
    """Process Qt events until `condition()` is true."""
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, f"the condition was false for {timeout_s} s"
        QgsApplication.processEvents()
        time.sleep(0.005)


def wait_for_tasks():
    wait_until(lambda: not get_plugin().context.tasks.running)


def run_algorithm(name, **parameters):
    """Run `mural:NAME` synchronously in the current project, and return its outputs."""
    context = processing.tools.dataobjects.createContext()
    return processing.run(f"mural:{name}", parameters, context=context)


def run_detect(directory, mosaic="north.png", **options):
    """Run the threshold model on `mosaic` at 1 mm a pixel, into `directory`/cave.gpkg."""
    parameters = {
        "INPUT": str(DATA_DIRECTORY / mosaic),
        "CATALOG": str(directory / "cave.gpkg"),
        "MODEL": str(DATA_DIRECTORY / "threshold.onnx"),
        "PIXEL_SIZE": "1mm",
    }
    return run_algorithm("detect", **parameters | options)


def query_rows(directory, sql):
    with closing(sqlite3.connect(directory / "cave.gpkg")) as db:
        return db.execute(sql).fetchall()


def is_close(actual, expected):
    return abs(actual / expected - 1) < 1e-4


def expect_logged_error(pattern):
    """Let the current scenario log errors that match the regular expression `pattern`."""
    _expected_error_patterns.append(pattern)


def _record_logged_error(message, tag, level):
    # The message bar logs what it shows. The plugin's warnings there are prompts, not errors.
    is_prompt = level == Qgis.MessageLevel.Warning and message.startswith("Mural Survey :")
    if level in ERROR_LEVELS and not is_prompt:
        _logged_errors.append(f"{tag}: {message}")


def _take_unexpected_errors(gdal_log):
    QgsApplication.processEvents()  # the messages of render threads are queued
    _logged_errors.extend(line.strip() for line in gdal_log if line.startswith("ERROR"))
    pattern = "|".join([*HARMLESS_ERROR_PATTERNS, *_expected_error_patterns])
    errors = [
        f"Error in QGIS's log: {error}\n"
        for error in dict.fromkeys(_logged_errors)
        if not re.search(pattern, error)
    ]
    _logged_errors.clear()
    _expected_error_patterns.clear()
    return errors


def _record_worker_thread_layers(tracebacks):
    """Append to `tracebacks` when Python opens a file as a vector layer off the main thread.

    That deadlocks QGIS only occasionally, so a scenario would not detect it otherwise.
    """
    initialize = QgsVectorLayer.__init__

    def initialize_and_check(layer, *arguments, **options):
        initialize(layer, *arguments, **options)
        if layer.providerType() == "ogr" and threading.get_ident() != threading.main_thread().ident:
            stack = "".join(traceback.format_stack())
            tracebacks.append(f"{stack}{layer.source()} was opened off the main thread\n")

    QgsVectorLayer.__init__ = initialize_and_check


def _reset_project():
    for layer in QgsProject.instance().mapLayers().values():
        if layer.isEditable():
            layer.rollBack()
    QgsProject.instance().clear()
    iface.messageBar().clearWidgets()


def _run_scenarios(scenarios):
    failures, tracebacks = {}, []
    results_path = DATA_DIRECTORY / "failures.json"
    results_path.write_text(json.dumps(failures))
    sys.excepthook = lambda *error: tracebacks.append("".join(traceback.format_exception(*error)))
    QgsApplication.messageLog().messageReceived.connect(_record_logged_error)
    # GDAL reports a failed read, as in rendering, to stderr and not to the message log.
    gdal.SetConfigOption("CPL_LOG", str(GDAL_LOG))
    gdal.Error(gdal.CE_Warning, 0, "This message makes GDAL create the log.")
    gdal_log = GDAL_LOG.open(encoding="utf-8", errors="replace")
    _record_worker_thread_layers(tracebacks)
    for name, scenario in scenarios.items():
        # An unexpected modal dialog would block indefinitely.
        faulthandler.dump_traceback_later(SCENARIO_TIMEOUT_S, exit=True, file=2)
        directory = DATA_DIRECTORY / "莫高 窟" / name
        directory.mkdir(parents=True)
        try:
            scenario(directory)
            wait_for_tasks()
        except Exception:
            tracebacks.append(traceback.format_exc())
        _reset_project()
        failures[name] = "".join(tracebacks + _take_unexpected_errors(gdal_log))
        tracebacks.clear()
        results_path.write_text(json.dumps(failures))
    os._exit(0)


def run_all_scenarios(namespace):
    """Call each `scenario_` function in `namespace` with a new directory, once QGIS has started.

    A scenario fails on an exception, on an error in QGIS's or GDAL's log, and on a vector
    layer that is opened off the main thread.
    """
    pattern = re.compile(f"scenario_.*({os.environ.get('MURAL_SCENARIOS', '')})")
    scenarios = {name: value for name, value in namespace.items() if pattern.match(name)}
    QTimer.singleShot(0, lambda: _run_scenarios(scenarios))
