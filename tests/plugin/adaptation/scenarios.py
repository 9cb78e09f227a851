"""Scenarios of the adaptation extension. test_in_qgis.py runs them inside QGIS."""

import os

from qgis.core import QgsPointXY, QgsProject
from qgis.PyQt.QtCore import QEvent, QPoint, QPointF, Qt
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication

from support.plugin.qgis_driver import (
    expect_logged_error,
    get_plugin,
    iface,
    query_rows,
    run_all_scenarios,
    run_detect,
    wait_for_tasks,
    wait_until,
)
from support.plugin.qgis_user import (
    canvas,
    click_map,
    get_dock,
    get_session,
    set_map_extent,
    wait_seconds,
)

LEFT_BUTTON, NO_MODIFIER = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def get_extension():
    return get_plugin().extensions["adaptation"]


def open_panel(directory):
    # GDAL logs this when QGIS opens an image without a geotransform.
    expect_logged_error("east.png. There is no affine transformation")
    run_detect(directory, "east.png", MODEL="fast")
    wait_until(lambda: get_plugin().context.get_mosaic_layer() is not None)
    wait_for_tasks()
    get_plugin().actions["teach"].trigger()
    wait_seconds(0.2)
    set_map_extent(0, -0.64, 1.2, 0)
    panel = get_extension().panel
    panel.commands["brush"].trigger()
    return panel


def drag_mouse(*map_points):
    pixels = [canvas.getCoordinateTransform().transform(QgsPointXY(*xy)) for xy in map_points]
    positions = [QPoint(round(pixel.x()), round(pixel.y())) for pixel in pixels]
    QTest.mousePress(canvas.viewport(), LEFT_BUTTON, NO_MODIFIER, positions[0])
    for position in positions:
        event = QMouseEvent(
            QEvent.Type.MouseMove, QPointF(position), LEFT_BUTTON, LEFT_BUTTON, NO_MODIFIER
        )
        QApplication.sendEvent(canvas.viewport(), event)
    QTest.mouseRelease(canvas.viewport(), LEFT_BUTTON, NO_MODIFIER, positions[-1])


def paint_marks(panel):
    """Mark an intact polygon, an intact line and nine points of soot."""
    panel.class_box.setCurrentIndex(panel.class_box.findData("intact"))
    drag_mouse((0.17, -0.05), (0.23, -0.05), (0.23, -0.2), (0.17, -0.2), (0.17, -0.05))
    drag_mouse((0.4, -0.1), (0.4, -0.3), (0.41, -0.5))
    panel.class_box.setCurrentIndex(panel.class_box.findData("soot"))
    for y in (-0.11, -0.33, -0.54):
        for x in (0.1, 0.3, 0.5):
            click_map(x, y)


def scenario_brush_edits_are_saved_to_the_catalog(directory):
    paint_marks(panel := open_panel(directory))
    click_map(0.2, -0.6)
    click_map(0.2, -0.6, Qt.MouseButton.RightButton)
    assert [layer.featureCount() for layer in panel.marks.load_layers()] == [9, 1, 1]
    counts = query_rows(directory, "SELECT wall, class, count(*) FROM marks GROUP BY 1, 2")
    assert counts == [("east", "intact", 2), ("east", "soot", 9)]
    get_extension().dock.close()
    assert canvas.mapTool() != panel.brush
    assert not QgsProject.instance().mapLayersByName("Marked points")


def scenario_taught_model_is_used_only_after_it_is_kept(directory):
    paint_marks(panel := open_panel(directory))
    layers = get_session().layers
    panel.commands["use_fast_model"].trigger()
    wait_for_tasks()
    base_model_rows = query_rows(directory, "SELECT model FROM cave")
    assert "yolo-mural-fast" in base_model_rows[0][0]
    for decision in ("discard", "keep"):
        panel.commands["teach"].trigger()
        wait_until(layers.get_preview_count)
        soot_report = panel.report_label.text().partition("Soot: ")[2]
        assert "missed: 100.0% before" in soot_report
        assert "fraction of the wall: 0.0% before" in soot_report
        assert "soot" in {feature["class"] for feature in layers.preview.getFeatures()}
        assert query_rows(directory, "SELECT model FROM cave") == base_model_rows
        if screenshot_path := os.environ.get("MURAL_SCREENSHOT"):
            wait_seconds(1)
            iface.mainWindow().grab().save(screenshot_path)
        panel.commands[decision].trigger()
        wait_for_tasks()
        assert (layers.get_preview_count() is None) == (decision == "discard")
    assert "taught-" in panel.model_label.text()
    panel.commands["detect"].trigger()
    wait_for_tasks()
    assert query_rows(directory, "SELECT count(*) FROM damage WHERE class = 'soot'")[0][0] >= 18
    get_extension().dock.close()


def scenario_dock_selects_the_fast_model(directory):
    fast_check = get_dock().survey_panel.fast_check
    for is_checked, expected in ((True, "fast"), (False, "")):
        fast_check.setChecked(is_checked)
        assert get_plugin().context.model_parameters["MODEL"] == expected


run_all_scenarios(globals())
