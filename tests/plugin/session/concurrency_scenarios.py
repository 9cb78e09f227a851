"""The user and the engine writing to one catalog at the same time."""

import sqlite3

from qgis.core import QgsProject, QgsRectangle, QgsVectorLayer
from qgis.PyQt.QtCore import QTimer

from mural_qgis.base.modal_wait import is_edit_in_progress
from support.plugin.qgis_driver import (
    DATA_DIRECTORY,
    iface,
    query_rows,
    run_all_scenarios,
    wait_until,
)
from support.plugin.qgis_user import (
    canvas,
    click_map,
    create_square_finding,
    draw_rectangle,
    fill_form,
    get_review,
    get_session,
    has_pending_edits,
    open_catalog_copy,
    open_review_tab,
    press_keys,
    read_quantities,
    start_engine,
    trigger_action,
    wait_for_save,
    wait_seconds,
)


def start_survey(directory, model_name):
    return start_engine("survey", directory / "cave.gpkg", "--model", DATA_DIRECTORY / model_name)


def scenario_unsaved_edits_survive_an_external_run(directory):
    open_catalog_copy(directory, "spots")
    # The plugin does not autosave a layer that the user added.
    layer = QgsVectorLayer(f"{directory / 'cave.gpkg'}|layername=damage", "", "ogr")
    QgsProject.instance().addMapLayer(layer)
    layer.startEditing()
    crack_fid = next(layer.getFeatures("class = 'crack'")).id()
    layer.changeAttributeValue(crack_fid, layer.fields().indexOf("note"), "damp")
    layer.addFeature(create_square_finding(layer, 200, 160))
    engine = start_survey(directory, "dilated.onnx")
    wait_until(lambda: engine.poll() is not None)
    assert engine.returncode == 0
    assert layer.isModified() and layer.commitChanges(False)
    layer.changeAttributeValue(crack_fid, layer.fields().indexOf("status"), "rejected")
    trigger_action("detect_wall")  # this saves the pending edit first
    assert read_quantities()["All damage"][:2] == ["5", "0.003000"]
    query = (
        "SELECT class, status, round(area_px) FROM damage WHERE status != 'superseded' "
        "ORDER BY 3, 1"
    )
    assert query_rows(directory, query) == [
        ("falloff", "proposed", 100),
        ("flaking", "accepted", 100),
        ("falloff", "proposed", 200),
        ("falloff", "proposed", 400),
        ("crack", "rejected", 1000),
        ("falloff", "proposed", 2200),
    ]
    assert query_rows(directory, "SELECT note FROM damage WHERE note > ''") == [("damp",)]


def scenario_writes_are_queued_while_the_catalog_is_locked(directory):
    open_catalog_copy(directory, "spots")
    read_quantities()
    open_review_tab()
    lock_holder = sqlite3.connect(directory / "cave.gpkg", isolation_level=None)
    assert lock_holder.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    lock_holder.execute("BEGIN IMMEDIATE")
    press_keys("na")
    trigger_action("draw_area")
    draw_rectangle(*canvas.extent().scaled(0.5).toRectF().getCoords())
    wait_seconds(0.3)
    press_keys("r")
    assert len(get_review().pending_fids) == 3 and has_pending_edits()
    assert not query_rows(directory, "SELECT 1 FROM damage WHERE status != 'proposed'")
    QTimer.singleShot(500, lock_holder.close)  # this fires only if the event loop keeps running
    assert get_session().layers.damage.commitChanges(False)
    wait_for_save()
    query = "SELECT status, source FROM damage WHERE status != 'proposed' ORDER BY 1, 2"
    assert query_rows(directory, query) == [
        ("accepted", "manual"),
        ("accepted", "model"),
        ("rejected", "model"),
    ]


def scenario_edits_during_runs_are_saved_exactly_once(directory):
    open_catalog_copy(directory, "spots")
    layer, drawn_count = get_session().layers.damage, 0
    layer.startEditing()
    for model_name in ("dilated.onnx", "threshold.onnx"):
        engine = start_survey(directory, model_name)
        while engine.poll() is None:
            row, column = divmod(drawn_count, 140)
            layer.addFeature(create_square_finding(layer, 2 * column, 150 + 2 * row, 1))
            drawn_count += 1
            wait_seconds(0.11)
        assert engine.returncode == 0
    assert read_quantities()["Flaking"][0] == str(drawn_count)
    query = "SELECT count(DISTINCT uid), round(sum(area_px)) FROM damage WHERE class = 'flaking'"
    assert query_rows(directory, query) == [(drawn_count, drawn_count)]
    assert query_rows(directory, "SELECT count(*) FROM damage WHERE status = 'proposed'") == [(5,)]


def scenario_shapes_drawn_during_a_rescale_keep_their_pixel_position(directory):
    def rescale_wall(pixel_size):
        engine = start_engine("scale", directory / "cave.gpkg", "--pixel-size", pixel_size)
        assert engine.wait() == 0

    def rescale_then_fill_form():
        if not is_edit_in_progress():  # the form is not open yet
            QTimer.singleShot(100, rescale_then_fill_form)
            return
        rescale_wall("4mm")
        get_session().watcher.poll()
        fill_form(**{"class": "soot"})

    open_catalog_copy(directory, "spots")
    layer = get_session().layers.damage
    layer.startEditing()
    rescale_wall("2mm")  # the watcher has not polled since
    layer.addFeature(create_square_finding(layer, 200, 160))
    wait_for_save()
    iface.actionAddFeature().trigger()
    QTimer.singleShot(500, rescale_then_fill_form)  # the form is modal in some QGIS versions
    rectangle = draw_rectangle(0.2, -0.32, 0.3, -0.38)
    wait_until(lambda: layer.isModified() or layer.featureCount() == 7)
    wait_for_save()
    trigger_action("draw_area")
    click_map(0.1, -0.1)
    rescale_wall("1mm")
    read_quantities()
    assert canvas.mapTool().action() is iface.actionPan(), "an unfinished shape must be discarded"
    bounds = {feature["class"]: feature.geometry().boundingBox() for feature in layer.getFeatures()}
    assert bounds["flaking"].toString(6) == QgsRectangle(0.2, -0.17, 0.21, -0.16).toString(6)
    expected = QgsRectangle(*(value / 2 for value in rectangle.toRectF().getCoords()))
    assert bounds["soot"].toString(6) == expected.toString(6)


run_all_scenarios(globals())
