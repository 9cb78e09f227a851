"""Simulated mouse and keyboard input to the map and the dock. This runs inside QGIS."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager

from qgis.core import QgsApplication, QgsGeometry, QgsPointXY, QgsRectangle, QgsVectorLayerUtils
from qgis.gui import QgsAttributeDialog
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QMessageBox, QPushButton

from mural_qgis.base.survey_ref import SurveyRef
from mural_qgis.engine.child_process import build_clean_environment
from support.plugin.qgis_driver import DATA_DIRECTORY, get_plugin, iface, wait_for_tasks, wait_until

canvas = iface.mapCanvas()
iface.mainWindow().resize(1280, 900)


def get_dock():
    return get_plugin().dock


def get_session():
    return get_plugin().context.session


def get_review():
    return get_plugin().context.damage_review


def trigger_action(name):
    action = get_dock().named_actions[name]
    assert action.isEnabled(), f"action '{name}' is disabled"
    action.trigger()


def wait_seconds(duration_s):
    deadline = time.monotonic() + duration_s
    wait_until(lambda: time.monotonic() > deadline)


def has_pending_edits():
    autosave = get_session().layers.autosave
    return bool(autosave and autosave.has_pending_edits)


def wait_for_save():
    """Wait until every edit and decision is committed, and the review queues are reloaded."""
    session = get_session()
    wait_for_tasks()
    wait_until(lambda: not has_pending_edits())
    wait_until(lambda: not session.catalog.writer.is_busy)
    session.watcher.poll()
    wait_until(lambda: not session.catalog.writer.is_busy)


def read_quantities():
    """Wait for the dock's quantities, and return their cells by class name."""
    dock = get_dock()
    wait_for_save()
    wait_until(lambda: not dock.totals.is_stale)
    assert not dock.totals.error, dock.totals.error
    table = dock.quantities_panel.table
    items = [table.topLevelItem(index) for index in range(table.topLevelItemCount())]
    columns = range(1, table.columnCount())
    return {item.text(0): [item.text(column) for column in columns] for item in items}


def create_cave(directory):
    """Create `directory`/cave.gpkg in the New cave dialog."""
    trigger_action("new")
    dialog = get_dock().cave_actions.cave_dialog
    dialog.cave_edit.setText("cave")
    dialog.output_directory.setFilePath(str(directory))
    dialog.accept_button.click()
    wait_for_tasks()


def add_wall(mosaic_name, wall="", date="", pixel_size=""):
    trigger_action("add")
    dialog = get_dock().cave_actions.wall_dialog
    dialog.mosaic_file.setFilePath(str(DATA_DIRECTORY / mosaic_name))
    dialog.wall_combo.setEditText(wall)
    dialog.date_edit.setText(date)
    dialog.pixel_size_edit.setText(pixel_size)
    dialog.accept_button.click()
    wait_for_save()


def open_catalog_copy(directory, name):
    """Copy the prepared cave `name` to `directory`/cave.gpkg, and open it."""
    shutil.copytree(DATA_DIRECTORY / name, directory, dirs_exist_ok=True)
    show_survey(directory / "cave.gpkg")
    get_plugin().context.model_parameters = {"MODEL": str(DATA_DIRECTORY / "threshold.onnx")}


def show_survey(catalog, wall="", survey=""):
    get_plugin().context.show_survey(SurveyRef(catalog, wall, survey))
    wait_for_save()


def open_review_tab():
    dock = get_dock()
    dock.show_panel(dock.review_panel)
    QgsApplication.processEvents()
    return dock.review_panel


def type_keys(*keys):
    """Send each string or `Qt.Key` to the widget that has the keyboard focus."""
    for key in keys:
        widget = QgsApplication.focusWidget() or QgsApplication.activeWindow()
        (QTest.keyClicks if isinstance(key, str) else QTest.keyClick)(widget, key)


def focus_field(field):
    """Focus `field`, and select its text."""
    QgsApplication.setActiveWindow(field.window())  # Xvfb has no window manager
    field.setFocus()
    field.selectAll()


def enter_reviewer(name):
    line_edit = get_dock().review_panel.reviewer_edit
    line_edit.setText(name)
    line_edit.editingFinished.emit()


def press_keys(letters):
    for letter in letters:
        QTest.keyClick(canvas, letter)


def press_undo():
    QTest.keyClick(canvas, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)


def set_map_extent(*bounds):
    canvas.setExtent(QgsRectangle(*bounds))


def click_map(x, y, button=Qt.MouseButton.LeftButton):
    """Click the screen pixel nearest to the map point (x, y), and return that pixel's map point."""
    QgsApplication.processEvents()  # a resize of the canvas may be pending
    map_to_pixel = canvas.getCoordinateTransform()
    exact_position = map_to_pixel.transform(QgsPointXY(x, y))
    position = QPoint(round(exact_position.x()), round(exact_position.y()))
    QTest.mouseClick(canvas.viewport(), button, Qt.KeyboardModifier.NoModifier, position)
    return map_to_pixel.toMapCoordinates(position)


def draw_shape(*points):
    """Click each point, finish with a right click, and return the points that were clicked."""
    clicked_points = [click_map(*point) for point in points]
    click_map(*points[-1], Qt.MouseButton.RightButton)
    QgsApplication.processEvents()
    return clicked_points


def draw_rectangle(left, top, right, bottom):
    corners = draw_shape((left, top), (right, top), (right, bottom), (left, bottom))
    return QgsRectangle(corners[0], corners[2])


def create_square_finding(layer, left_mm, top_mm, size_mm=10):
    """Return an unsaved `flaking` feature on the wall "north"."""
    bounds_mm = (left_mm, -top_mm - size_mm, left_mm + size_mm, -top_mm)
    geometry = QgsGeometry.fromRect(QgsRectangle(*(value / 1000 for value in bounds_mm)))
    geometry.convertToMultiType()
    get_index = layer.fields().indexOf
    attributes = {get_index("class"): "flaking", get_index("wall"): "north"}
    return QgsVectorLayerUtils.createFeature(layer, geometry, attributes)


@contextmanager
def handle_modal_dialog(handler):
    """Pass the first modal dialog that opens to `handler`."""
    timer, titles = QTimer(), []

    def poll_dialog():
        if dialog := QgsApplication.activeModalWidget():
            timer.stop()
            titles.append(dialog.windowTitle())
            try:
                handler(dialog)
            except BaseException:
                dialog.reject()
                raise

    timer.timeout.connect(poll_dialog)
    timer.start(20)
    try:
        yield
    finally:
        timer.stop()
    assert titles, "no modal dialog opened"


def fill_form(**values):
    """Fill in the open attribute form, and press OK."""
    windows = (window for window in QgsApplication.topLevelWidgets() if window.isVisible())
    (dialog,) = (window for window in windows if window.inherits("QgsAttributeDialog"))
    form = sip.cast(dialog, QgsAttributeDialog).attributeForm()
    for name, value in values.items():
        form.changeAttribute(name, value)
    form.save()
    dialog.accept()


def accept_message_box(box):
    role = QMessageBox.ButtonRole.AcceptRole
    next(button for button in box.buttons() if box.buttonRole(button) == role).click()


def list_message_items():
    """Return the plugin's items in the message bar, newest first."""
    return [item for item in iface.messageBar().items() if item.title() == "Mural Survey"]


def get_message():
    return list_message_items()[0].text()


def click_cancel():
    """Click Cancel on the plugin's newest progress bar."""
    buttons = list_message_items()[0].findChildren(QPushButton)
    next(button for button in buttons if button.text() == "Cancel").click()


def start_engine(*arguments):
    """Start the engine as another program would, without saving pending edits."""
    command = [os.environ["MURAL_ENGINE"], *map(str, arguments)]
    return subprocess.Popen(command, env=build_clean_environment(), stdout=subprocess.DEVNULL)
