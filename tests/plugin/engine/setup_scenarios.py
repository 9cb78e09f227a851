"""Installing the engine from its dialog. The proxy is a mock that forwards nothing."""

import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from qgis.core import QgsApplication, QgsProcessingException, QgsSettings

from support.plugin.qgis_driver import (
    DATA_DIRECTORY,
    expect_logged_error,
    get_plugin,
    run_all_scenarios,
    run_detect,
    wait_for_tasks,
    wait_until,
)
from support.plugin.qgis_user import get_dock, get_message, read_quantities, trigger_action

INSTALL_ROOT = Path(QgsApplication.qgisSettingsDirPath()) / "mural"
requested_paths, may_respond = [], threading.Event()


class MockProxyHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        requested_paths.append(self.path)
        may_respond.wait()
        self.send_error(404)

    do_CONNECT = do_GET

    def log_message(self, *_):
        pass


def start_mock_proxy():
    proxy = ThreadingHTTPServer(("127.0.0.1", 0), MockProxyHandler)
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    settings = {"Enabled": True, "Type": "HttpProxy", "Host": "127.0.0.1"}
    for name, value in (settings | {"Port": proxy.server_port}).items():
        QgsSettings().setValue(f"proxy/proxy{name}", value)
    for name in list(os.environ):
        if name.startswith("PIP_") or name.lower() == "no_proxy":
            del os.environ[name]
    os.environ.update(
        PIP_CONFIG_FILE=os.devnull, PIP_INDEX_URL="https://index.invalid/simple", PIP_RETRIES="0"
    )


def start_setup(bundle=""):
    dialog = get_plugin().setup_dialog
    if not dialog.isVisible():
        trigger_action("new")  # this action requires the engine
    assert dialog.isVisible() and dialog.start_button.isDefault()
    dialog.bundle_directory.setFilePath(str(bundle))
    dialog.start_button.click()
    return dialog


def scenario_missing_engine_is_reported(directory):
    expect_logged_error("The engine is not set up")
    assert get_dock().engine_banner.isVisible()
    try:
        run_detect(directory)
    except QgsProcessingException as error:
        message = str(error)
    assert "Set up engine" in message


def scenario_cancelled_download_leaves_no_files(directory):
    dialog = start_setup()
    wait_until(lambda: requested_paths)
    assert requested_paths == ["index.invalid:443"], "pip must use the user's index and proxy"
    assert 0 < dialog.progress_bar.value() < 100
    dialog.cancel_button.click()
    wait_for_tasks()
    assert not list(INSTALL_ROOT.iterdir()) and get_dock().engine_banner.isVisible()


def scenario_invalid_bundle_is_reported(directory):
    expect_logged_error("not a Mural Survey bundle")
    dialog = start_setup(directory)
    wait_for_tasks()
    assert "not a Mural Survey bundle" in dialog.status_label.text()


def scenario_failed_download_is_reported_with_its_log(directory):
    expect_logged_error("The libraries could not be installed")
    may_respond.set()
    dialog = start_setup()
    wait_for_tasks()
    expected = "The libraries could not be installed. Check the network"
    assert dialog.status_label.text().startswith(expected)
    assert "index.invalid" in dialog.log_view.toPlainText() and dialog.log_view.isVisible()
    assert not list(INSTALL_ROOT.iterdir())


def scenario_bundle_installs_without_network(directory):
    requested_paths.clear()
    dialog = start_setup(next(DATA_DIRECTORY.glob("mural-bundle-*")))
    wait_until(lambda: not get_plugin().context.tasks.running, 280)
    assert not dialog.isVisible(), dialog.status_label.text()
    assert get_message() == "The engine is ready." and not get_dock().engine_banner.isVisible()
    assert run_detect(directory)["COUNT"] == 2
    assert read_quantities()["All damage"][1] == "0.003200"
    assert not requested_paths


start_mock_proxy()
run_all_scenarios(globals())
