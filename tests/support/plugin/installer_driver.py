"""Run the plugin's installer in an interpreter that substitutes for QGIS, and print the outcome.

No QGIS for Windows or macOS runs here, so this script replaces the `qgis` package with a stub.
Its argument is a JSON object, which `support.plugin.installer_harness.run_installer` builds.
"""

import json
import os
import platform
import sys
from pathlib import Path
from unittest.mock import MagicMock

config = json.loads(sys.argv[1])


class ProcessingError(Exception):
    pass


def read_setting(name, default, **_):
    return config["settings"].get(name, default)


qgis_core, qt_core = MagicMock(QgsProcessingException=ProcessingError), MagicMock()
qgis_core.QgsApplication.qgisSettingsDirPath.return_value = config["profile"]
qgis_core.QgsApplication.applicationDirPath.return_value = config["application_directory"]
qgis_core.QgsSettings.return_value.value = read_setting
qt_core.QCoreApplication.translate = lambda _, text: text
sys.modules |= {name: MagicMock() for name in ("qgis", "qgis.PyQt", "qgis.PyQt.QtGui")}
sys.modules |= {"qgis.core": qgis_core, "qgis.PyQt.QtCore": qt_core}
sys.path.insert(0, config["profile"])
if darwin_release := config["darwin_release"]:
    del os.environ["PYTHONHOME"]  # QGIS passes it through PyConfig
    platform.system, platform.release = lambda: "Darwin", lambda: darwin_release
    platform.machine = lambda: config["machine"]

from mural_qgis.engine.installer import find_installed_engine, install_engine  # noqa: E402

log_lines, error_message = [], None
feedback = MagicMock(isCanceled=lambda: False, progress=lambda: 0, pushConsoleInfo=log_lines.append)
try:
    install_engine(Path(config["bundle"]) if config["bundle"] else None, feedback)
except ProcessingError as error:
    error_message = str(error)
print(json.dumps({"error": error_message, "log": log_lines, "command": find_installed_engine()}))
