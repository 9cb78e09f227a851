"""The plugin in a QGIS whose locale is Chinese."""

import re

from qgis.core import QgsApplication
from qgis.PyQt.QtWidgets import QAbstractButton, QLabel

from support.plugin.qgis_driver import expect_logged_error, run_all_scenarios, wait_for_tasks
from support.plugin.qgis_user import (
    get_dock,
    get_session,
    open_catalog_copy,
    open_review_tab,
    read_quantities,
    trigger_action,
)


def find_english_words(text):
    return set(re.findall("[a-z]{4,}", text))


def scenario_dock_is_in_chinese(directory):
    open_catalog_copy(directory, "spots")
    open_review_tab()
    assert list(read_quantities()) == ["全部病害", "裂隙", "脱落"]
    widgets = [*get_dock().findChildren(QLabel), *get_dock().findChildren(QAbstractButton)]
    english_words = find_english_words(" ".join(widget.text() for widget in widgets))
    assert english_words <= {"cave", "gpkg"}, english_words


def scenario_layer_names_are_in_chinese(directory):
    open_catalog_copy(directory, "spots")
    assert get_session().layers.damage.name() == "病害"


def scenario_algorithm_names_are_in_chinese(directory):
    algorithm = QgsApplication.processingRegistry().algorithmById("mural:scale")
    assert algorithm.displayName() == "设定壁面比例"


def scenario_engine_errors_are_in_chinese(directory):
    expect_logged_error("“0.5”")
    open_catalog_copy(directory, "spots")
    trigger_action("pixel_size")
    dialog = get_dock().wall_actions.pixel_size_dialog
    dialog.value_edit.setText("0.5")
    dialog.accept_button.click()
    wait_for_tasks()
    message = dialog.error_label.text()
    dialog.reject()
    assert "“0.5”" in message and "单位" in message and not find_english_words(message), message


run_all_scenarios(globals())
