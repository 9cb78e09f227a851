"""Scenarios of the restoration extension. test_in_qgis.py runs them inside QGIS."""

import shutil

from qgis.core import QgsMapRendererSequentialJob, QgsProcessingException, QgsProject, QgsRectangle
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest

from support.plugin.qgis_driver import (
    DATA_DIRECTORY,
    expect_logged_error,
    get_plugin,
    iface,
    run_algorithm,
    run_all_scenarios,
    run_detect,
    wait_for_tasks,
    wait_until,
)

CRACK_GREY, PAINT_GREY, LOSS_GREY = 10, 150, 250
CRACK_POINT, LOSS_POINT, FILL_EDGE_POINT = (0.1, -0.0225), (0.04, -0.13), (0.15, -0.017)


def get_display():
    return get_plugin().extensions["restoration"].display


def open_restore_dialog(directory):
    mosaic_path = shutil.copy(DATA_DIRECTORY / "north.png", directory)
    run_detect(directory, INPUT=str(mosaic_path))
    wait_until(lambda: get_plugin().context.get_mosaic_layer() is not None)
    wait_for_tasks()
    get_plugin().actions["restore"].trigger()
    dialog = get_plugin().extensions["restoration"].dialog
    dialog.scope_box.setCurrentIndex(0)
    dialog.accepted_only_box.setChecked(False)
    return dialog


def restore_wall(directory):
    dialog = open_restore_dialog(directory)
    dialog.accept_button.click()
    wait_for_tasks()
    return dialog


def list_raster_layers():
    layers = QgsProject.instance().layerTreeRoot().layerOrder()
    return [layer for layer in layers if layer.providerType() == "gdal"]


def render_colours(*points):
    """Render the visible raster layers, and return the colours at `points` of the wall."""
    settings = iface.mapCanvas().mapSettings()
    root = QgsProject.instance().layerTreeRoot()
    settings.setLayers(
        [layer for layer in list_raster_layers() if root.findLayer(layer).isVisible()]
    )
    settings.setExtent(QgsRectangle(0, -0.2, 0.3, 0))
    (job := QgsMapRendererSequentialJob(settings)).start()
    job.waitForFinished()
    pixels = (settings.mapToPixel().transform(*point) for point in points)
    return [job.renderedImage().pixelColor(int(pixel.x()), int(pixel.y())) for pixel in pixels]


def render_damage_greys():
    """Return the grey levels at the crack and at the loss, rounded to tens."""
    return tuple(round(colour.green(), -1) for colour in render_colours(CRACK_POINT, LOSS_POINT))


def press_toggle_key():
    iface.mainWindow().activateWindow()
    QTest.qWaitForWindowActive(iface.mainWindow())
    QTest.keyClick(iface.mapCanvas(), Qt.Key.Key_F9)
    wait_for_tasks()


def scenario_reconstruction_is_shown_outlined_above_the_mosaic(directory):
    restore_wall(directory)
    outline, reconstruction, mosaic = list_raster_layers()
    assert mosaic == get_plugin().context.get_mosaic_layer()
    assert reconstruction.extent() == mosaic.extent()
    assert "reconstruction" in reconstruction.name() and "filled" in outline.name()
    assert render_damage_greys() == (PAINT_GREY, PAINT_GREY)
    assert (directory / "north.restored.tif").exists()
    x, y = FILL_EDGE_POINT
    edge_colours = render_colours(*((x, y + step / 5000) for step in range(-4, 5)))
    assert any(colour.red() > colour.green() + 60 for colour in edge_colours)


def scenario_shortcut_toggles_the_reconstruction(directory):
    restore_wall(directory)
    damage_layer = get_plugin().context.get_damage_layer()
    wait_until(get_display().banner.isVisible, 5)
    wait_until(lambda: damage_layer not in iface.mapCanvas().layers(), 5)
    press_toggle_key()
    assert render_damage_greys() == (CRACK_GREY, LOSS_GREY)
    wait_until(get_display().banner.isHidden, 5)
    wait_until(lambda: damage_layer in iface.mapCanvas().layers(), 5)
    press_toggle_key()
    assert render_damage_greys() == (PAINT_GREY, PAINT_GREY)


def scenario_shortcut_reloads_the_latest_of_two_runs(directory):
    dialog = restore_wall(directory)
    assert render_damage_greys() == (PAINT_GREY, PAINT_GREY)
    get_plugin().context.get_damage_layer().selectByExpression("class = 'crack'")
    get_plugin().actions["restore"].trigger()
    dialog.scope_box.setCurrentIndex(dialog.scope_box.findData("selection"))
    dialog.accept_button.click()
    wait_for_tasks()
    assert len(list_raster_layers()) == 3 and render_damage_greys() == (PAINT_GREY, LOSS_GREY)
    get_display().remove_layers()
    press_toggle_key()
    assert len(list_raster_layers()) == 3 and render_damage_greys() == (PAINT_GREY, LOSS_GREY)


def scenario_preview_writes_nothing_beside_the_mosaic(directory):
    dialog = open_restore_dialog(directory)
    dialog.class_list.item(0).setCheckState(Qt.CheckState.Unchecked)
    dialog.preview_button.click()
    wait_for_tasks()
    assert "preview" in list_raster_layers()[1].name()
    assert render_damage_greys() == (CRACK_GREY, PAINT_GREY)
    assert dialog.isVisible() and not list(directory.glob("*restored*"))
    dialog.class_list.item(0).setCheckState(Qt.CheckState.Checked)
    dialog.reject()


def scenario_algorithm_shows_its_result_on_the_map(directory):
    open_restore_dialog(directory).reject()
    outputs = run_algorithm("restore", CATALOG=str(directory / "cave.gpkg"), CLASSES="脱落", GROW=1)
    assert (directory / "north.restored.tif").samefile(outputs["OUTPUT"])
    assert render_damage_greys() == (CRACK_GREY, PAINT_GREY)


def scenario_algorithm_reports_an_unknown_class(directory):
    expect_logged_error("no class 'rot'")
    run_detect(directory)
    try:
        run_algorithm("restore", CATALOG=str(directory / "cave.gpkg"), CLASSES="rot")
    except QgsProcessingException as error:
        assert "no class 'rot'" in str(error)
    else:
        raise AssertionError("CLASSES='rot' was accepted")


def scenario_cancelled_run_leaves_no_files(directory):
    open_restore_dialog(directory).accept_button.click()
    wait_until(lambda: list(directory.glob(".*.part")))
    get_plugin().context.tasks.running[0].cancel()
    wait_for_tasks()
    assert not list(directory.glob("*restored*")) and len(list_raster_layers()) == 1


run_all_scenarios(globals())
