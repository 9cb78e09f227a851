"""The steps of the walk-through, for `screenshots.py`. This runs inside QGIS."""

from pathlib import Path
from typing import Any

from qgis.core import QgsProject
from qgis.PyQt.QtCore import QPoint, Qt
from qgis.PyQt.QtGui import QPainter
from qgis.PyQt.QtWidgets import QDockWidget, QToolBar

from support.plugin.qgis_driver import (
    DATA_DIRECTORY,
    get_plugin,
    iface,
    run_all_scenarios,
    wait_until,
)
from support.plugin.qgis_user import (
    canvas,
    click_map,
    draw_rectangle,
    draw_shape,
    enter_reviewer,
    get_dock,
    get_review,
    get_session,
    handle_modal_dialog,
    press_keys,
    read_quantities,
    trigger_action,
    wait_for_save,
    wait_seconds,
)

window = iface.mainWindow()


def save_screenshot(name: str, dialog: Any = None) -> None:
    """Save the main window as NAME.png, with `dialog` drawn over the map."""
    iface.messageBar().clearWidgets()
    wait_seconds(0.5)
    wait_until(lambda: not canvas.isDrawing())
    pixmap = window.grab()
    if dialog:
        painter, corner = QPainter(pixmap), canvas.mapTo(window, QPoint(30, 30))
        painter.drawPixmap(corner, dialog.grab())
        painter.drawRect(corner.x() - 1, corner.y() - 1, dialog.width() + 1, dialog.height() + 1)
        painter.end()
    pixmap.save(str(DATA_DIRECTORY / f"{name}.png"))


def capture_form(form: Any) -> None:
    save_screenshot("4-form", form)
    form.reject()


def simplify_window() -> None:
    for toolbar in window.findChildren(QToolBar, options=Qt.FindChildOption.FindDirectChildrenOnly):
        toolbar.setVisible(toolbar is get_plugin().toolbar or "Navig" in toolbar.objectName())
    for dock in window.findChildren(QDockWidget):
        dock.setVisible(dock is get_dock())
    window.resize(1200, 740)


def create_cave(directory: Path) -> None:
    cave_actions = get_dock().cave_actions
    cave_actions.create_demo(directory)
    wait_for_save()
    mosaic = get_session().survey.mosaic
    QgsProject.instance().clear()
    trigger_action("new")
    dialog = cave_actions.cave_dialog
    dialog.cave_edit.setText("Synthetic demo")
    dialog.output_directory.setFilePath(str(directory))
    dialog.accept_button.click()
    wait_for_save()
    trigger_action("add")
    dialog = cave_actions.wall_dialog
    dialog.mosaic_file.setFilePath(str(mosaic))
    dialog.wall_combo.setEditText("north")
    dialog.date_edit.setText("2024-05-31")
    dialog.accept_button.click()
    read_quantities()


def scenario_walk_through(directory: Path) -> None:
    dock, layers = get_dock(), get_session().layers
    iface.newProject()
    simplify_window()
    create_cave(directory)
    layers.zoom_to_wall()
    trigger_action("measure_scale")
    distance_px = click_map(250, -500).distance(click_map(1250, -500))
    dialog = dock.wall_actions.distance_dialog
    dialog.value_edit.setText(f"{distance_px / 1000:.3f} m")
    save_screenshot("1-scale", dialog)
    dialog.accept_button.click()
    wait_for_save()
    trigger_action("exclude")
    draw_rectangle(0.64, -0.55, 0.86, -1.01)
    wait_for_save()
    trigger_action("preview")
    read_quantities()
    save_screenshot("2-trial")
    trigger_action("detect_wall")
    wait_for_save()
    enter_reviewer("Demo")
    press_keys("na4a")
    read_quantities()
    save_screenshot("3-review")
    with handle_modal_dialog(capture_form):
        press_keys("f")
    get_review().clear_current()
    layers.zoom_to_wall()
    dock.show_panel(dock.draw_panel)
    class_combo = dock.draw_panel.class_combo
    class_combo.setCurrentIndex(class_combo.findData("detachment"))
    trigger_action("draw_area")
    draw_shape((0.55, -0.12), (0.7, -0.1), (0.74, -0.3), (0.66, -0.5), (0.54, -0.42))
    read_quantities()
    save_screenshot("5-draw")


run_all_scenarios(globals())
