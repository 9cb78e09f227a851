"""Caves, walls, scales and detection runs, through the dock and the toolbar."""

import shutil

from qgis.core import (
    QgsDistanceArea,
    QgsMapRendererSequentialJob,
    QgsPointXY,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtWidgets import QProgressBar

from mural_qgis.base.survey_ref import SurveyRef
from mural_qgis.catalog.portable.errors import CatalogError
from support.plugin.qgis_driver import (
    DATA_DIRECTORY,
    expect_logged_error,
    get_plugin,
    iface,
    is_close,
    query_rows,
    run_all_scenarios,
    run_detect,
    wait_for_tasks,
    wait_until,
)
from support.plugin.qgis_user import (
    accept_message_box,
    add_wall,
    canvas,
    click_cancel,
    click_map,
    create_cave,
    draw_rectangle,
    draw_shape,
    enter_reviewer,
    get_dock,
    get_message,
    get_review,
    get_session,
    handle_modal_dialog,
    list_message_items,
    open_catalog_copy,
    press_keys,
    press_undo,
    read_quantities,
    set_map_extent,
    show_survey,
    trigger_action,
    wait_for_save,
)

SPECIAL_WALL_NAME = "it's 南|壁\\"


def submit_text(dialog, text):
    assert dialog.isVisible()
    dialog.value_edit.setText(text)
    dialog.accept_button.click()
    wait_for_save()


def start_toolbar_detection(mosaic, catalog):
    get_plugin().actions["detect"].trigger()
    dialog = get_dock().cave_actions.detect_dialog
    dialog.mosaic_file.setFilePath(str(mosaic))
    dialog.catalog_file.setFilePath(str(catalog))
    dialog.site_combo.setCurrentIndex(2)
    dialog.pixel_size_edit.setText("1mm")
    dialog.accept_button.click()


def select_item(combo_box, text):
    combo_box.setCurrentIndex(combo_box.findText(text))
    combo_box.activated.emit(combo_box.currentIndex())
    wait_for_save()


def render_rgb_at(x, y):
    wait_until(lambda: get_session().layers.mosaic in canvas.layers())
    settings = canvas.mapSettings()
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    position = settings.mapToPixel().transform(QgsPointXY(x, y))
    return job.renderedImage().pixelColor(int(position.x()), int(position.y())).getRgb()[:3]


def list_visible_findings():
    return list(get_session().layers.damage.getFeatures())


def scenario_second_run_keeps_every_decision(directory):
    dock, layers = get_dock(), get_session().layers
    create_cave(directory)
    assert dock.wall_banner.isVisible()
    add_wall("spots.png", "north")
    assert layers.damage.name() == "Damage (no scale)"

    trigger_action("measure_scale")
    start, end = click_map(20, -190), click_map(280, -190)
    submit_text(dock.wall_actions.distance_dialog, f"{start.distance(end) / 10} cm")
    scale_text = dock.survey_panel.scale_label.text()
    assert scale_text == f"1 mm a pixel, from {start.distance(end) / 1000:g} m", scale_text
    assert is_close(layers.mosaic.extent().width(), 0.3)

    dock.survey_panel.model_file.setFilePath(str(DATA_DIRECTORY / "threshold.onnx"))
    trigger_action("detect_wall")
    assert read_quantities()["All damage"] == ["5", "0.003900", "0.2000", "6.500"]
    assert dock.tabs.currentWidget() is dock.review_panel
    enter_reviewer("A. Reviewer")
    press_keys("nar4")  # the large loss, the crack, and the 20 x 20 px loss
    set_map_extent(0, -0.2, 0.3, 0)
    trigger_action("draw_area")
    rectangle = draw_rectangle(0.2, -0.15, 0.25, -0.19)
    trigger_action("draw_crack")
    start, end = draw_shape((0.02, -0.06), (0.12, -0.06))
    quantities_before = read_quantities()

    # This model's outlines are 1 px wider.
    dock.survey_panel.model_file.setFilePath(str(DATA_DIRECTORY / "dilated.onnx"))
    trigger_action("detect_wall")
    quantities_after = read_quantities()
    dock.survey_panel.model_file.setFilePath("")
    query = (
        "SELECT class, status, round(area_px), reviewed_by FROM damage WHERE status != 'superseded'"
    )
    expected = [
        ("falloff", "accepted", 2200, "A. Reviewer"),
        ("crack", "rejected", 1000, "A. Reviewer"),
        ("plaster_loss", "accepted", 400, "A. Reviewer"),
        ("falloff", "accepted", round(rectangle.area() * 1e6), "A. Reviewer"),
        ("crack", "accepted", round(start.distance(end) * 1000), "A. Reviewer"),
        ("falloff", "proposed", 22 * 12, None),
        ("falloff", "proposed", 12 * 12, None),
    ]
    assert sorted(query_rows(directory, query), key=str) == sorted(expected, key=str)
    assert quantities_after["Crack"] == quantities_before["Crack"]
    assert abs(float(quantities_after["Crack"][2]) - start.distance(end)) < 0.002
    query = "SELECT 1 FROM damage WHERE reviewed_by NOTNULL AND reviewed_at ISNULL"
    assert not query_rows(directory, query)


def scenario_toolbar_detects_with_the_bundled_model(directory):
    start_toolbar_detection(DATA_DIRECTORY / "mural.jpg", directory / "cave")
    assert get_plugin().context.tasks.running, "the run must be in the background"
    percents = []
    iface.messageBar().currentItem().findChild(QProgressBar).valueChanged.connect(percents.append)
    total = read_quantities()["All damage"]
    assert len(percents) > 2 and percents[-1] == 100
    layers = get_session().layers
    ((finding_count,),) = query_rows(directory, "SELECT count(*) FROM damage")
    assert layers.damage.featureCount() == finding_count > 0
    assert layers.mosaic.extent() == QgsRectangle(0, -2, 3, 0)
    assert canvas.extent().contains(layers.mosaic.extent()) and canvas.extent().height() < 4
    categories = layers.damage.renderer().categories()
    assert "Crack, proposed" in [category.label() for category in categories]
    ((area_m2,),) = query_rows(directory, "SELECT area_m2 FROM totals WHERE class = 'all'")
    assert abs(float(total[1]) / area_m2 - 1) < 1e-3
    assert get_dock().title_label.text() == "Mogao cave"


def scenario_cancelled_detection_leaves_no_catalog(directory):
    start_toolbar_detection(DATA_DIRECTORY / "huge.vrt", directory / "cave.gpkg")
    wait_until(lambda: get_plugin().context.tasks.running[0].progress() > 0)
    click_cancel()
    wait_for_tasks()
    assert get_message() == "Cancelled."
    assert not list(directory.glob("cave*"))


def scenario_invalid_mosaic_reopens_the_form_with_a_one_line_error(directory):
    expect_logged_error("notes.tif cannot be opened")
    (directory / "notes.tif").write_text("not an image")
    start_toolbar_detection(directory / "notes.tif", directory / "cave.gpkg")
    wait_for_tasks()
    dialog = get_dock().cave_actions.detect_dialog
    assert dialog.isVisible() and dialog.pixel_size_edit.text() == "1mm"
    message = dialog.error_label.text()
    dialog.reject()
    assert "notes.tif" in message and "GeoTIFF, VRT, JPEG or PNG" in message, message
    assert "\n" not in message and "Traceback" not in message


def scenario_opening_an_invalid_catalog_adds_no_layer(directory):
    expect_logged_error("notes.tif is not a GeoPackage")
    (path := directory / "notes.tif").write_text("not a catalog")
    get_plugin().context.show_survey(SurveyRef(path))
    assert str(path) in get_message() and not QgsProject.instance().count()


def scenario_engine_hint_is_replaced_by_the_plugins_hint(directory):
    open_catalog_copy(directory, "spots")
    add_wall("north.png", "south")
    assert get_message().endswith("Use Set scale.") and "--" not in get_message(), get_message()


def scenario_unscaled_findings_align_with_their_mosaic(directory):
    assert run_detect(directory, PIXEL_SIZE="")["COUNT"] == 2
    mosaic = get_session().layers.mosaic
    assert mosaic.name() == "Mosaic (no scale)"
    points = [finding.geometry().pointOnSurface().asPoint() for finding in list_visible_findings()]
    assert [mosaic.dataProvider().sample(point, 1)[0] for point in points] == [10, 250]
    assert read_quantities()["Falloff"][1] == "2200"
    assert get_dock().quantities_panel.table.headerItem().text(2) == "Area px"


def scenario_qgis_measures_true_areas_after_a_pixel_size_is_set(directory):
    expect_logged_error("Processing: .*'1'")
    run_detect(directory, PIXEL_SIZE="")
    damage, dialog = get_session().layers.damage, get_dock().wall_actions.pixel_size_dialog
    trigger_action("pixel_size")
    submit_text(dialog, "1")
    assert "'1'" in dialog.error_label.text() and "unit" in dialog.error_label.text()
    submit_text(dialog, "1mm")
    assert damage.name() == "Damage" and len(list(directory.glob("cave.mosaics/*.vrt"))) == 1
    for ellipsoid in ("NONE", "EPSG:7030"):
        calculator = QgsDistanceArea()
        calculator.setSourceCrs(damage.crs(), QgsProject.instance().transformContext())
        calculator.setEllipsoid(ellipsoid)
        assert is_close(calculator.measureArea(damage.getFeature(2).geometry()), 0.0022)


def scenario_set_scale_refuses_an_invalid_point_when_it_is_clicked(directory):
    open_catalog_copy(directory, "spots")
    dialog = get_dock().wall_actions.distance_dialog
    set_map_extent(-0.05, -0.25, 0.35, 0.05)
    trigger_action("measure_scale")
    click_map(-0.003, -0.1)
    assert "outside the mosaic" in get_message()
    start = click_map(0.02, -0.1)
    for x, y, expected_text in ((0.03, -0.1, "20 pixels"), (0.2, -0.203, "outside the mosaic")):
        click_map(x, y)
        assert expected_text in get_message() and not dialog.isVisible()
    end = click_map(0.28, -0.1)
    assert not list_message_items()
    submit_text(dialog, f"{2 * start.distance(end)} m")
    assert is_close(get_session().survey.pixel_size, 0.002)


def scenario_set_scale_keeps_the_origin_and_shows_the_distance(directory):
    shutil.copy(DATA_DIRECTORY / "north.png", directory)
    # The world file puts the top left corner at (5, 3), at 1 mm a pixel.
    (directory / "north.pgw").write_text("0.001\n0\n0\n-0.001\n5.0005\n2.9995\n")
    run_detect(directory, directory / "north.png", PIXEL_SIZE="", UNITS="m")
    wait_for_save()
    trigger_action("measure_scale")
    start, end = click_map(5.02, 2.9), click_map(5.28, 2.9)
    submit_text(get_dock().wall_actions.distance_dialog, "0.27 m")
    factor, extent = 0.27 / start.distance(end), get_session().layers.mosaic.extent()
    assert is_close(extent.xMinimum(), 5 * factor) and is_close(extent.yMaximum(), 3 * factor)
    assert get_dock().survey_panel.scale_label.text().endswith("from 0.27 m")


def scenario_pixel_size_replaces_an_implausible_crs(directory):
    open_catalog_copy(directory, "degrees")
    # As a release without a plausibility check stored a mosaic in metres that is tagged as degrees.
    statement = "UPDATE surveys SET pixel_to_crs = '[0.001, 0, 0, 0, -0.001, 0]'"
    get_session().catalog.writer.submit_write(lambda db: db.execute(statement).rowcount)
    wait_for_save()
    trigger_action("pixel_size")
    submit_text(get_dock().wall_actions.pixel_size_dialog, "1mm")
    assert not get_session().layers.damage.crs().isGeographic(), get_message()
    assert is_close(get_session().layers.mosaic.extent().width(), 0.3)


def scenario_map_shows_one_survey_at_a_time(directory):
    dock = get_dock()
    open_catalog_copy(directory, "spots")
    add_wall("north.png", SPECIAL_WALL_NAME, "2020-01-02", "1mm")
    add_wall("16bit.tif", SPECIAL_WALL_NAME, "2019-01-02", "1mm")
    assert render_rgb_at(0.15, -0.1) == (200, 100, 50), "16-bit colours must be unchanged"
    trigger_action("detect_cave")
    wait_for_tasks()
    assert "Findings: 7." in get_message() and not list_visible_findings()
    select_item(dock.survey_combo, "2020-01-02")
    assert [finding["wall"] for finding in list_visible_findings()] == [SPECIAL_WALL_NAME] * 2
    assert render_rgb_at(0.28, -0.18) == (150, 150, 150), "grey must not be stretched"
    select_item(dock.wall_combo, "north")
    assert len(list_visible_findings()) == 5
    assert QgsProject.instance().count() == 4
    dock.quantities_panel.scope_combo.setCurrentIndex(1)
    assert read_quantities()["All damage"][:2] == ["7", "0.007100"]
    dock.quantities_panel.scope_combo.setCurrentIndex(0)


def scenario_renamed_wall_keeps_its_findings(directory):
    open_catalog_copy(directory, "spots")
    trigger_action("rename")
    submit_text(get_dock().wall_actions.rename_dialog, "east")
    assert get_dock().wall_combo.currentText() == "east"
    assert len(list_visible_findings()) == 5


def scenario_removing_a_survey_shows_the_remaining_wall(directory):
    open_catalog_copy(directory, "spots")
    add_wall("north.png", SPECIAL_WALL_NAME, "2020-01-02", "1mm")
    select_item(get_dock().wall_combo, "north")
    with handle_modal_dialog(accept_message_box):
        trigger_action("remove")
    wait_for_save()
    assert (get_dock().wall_combo.count(), get_session().survey.wall) == (1, SPECIAL_WALL_NAME)


def scenario_totals_are_clipped_to_the_surveyed_area(directory):
    open_catalog_copy(directory, "spots")
    trigger_action("outline")
    outline = draw_rectangle(-0.005, 0.005, 0.14, -0.205)
    wait_for_save()
    trigger_action("exclude")
    door = draw_rectangle(0.02, -0.09, 0.1, -0.15)
    crack_m2 = (outline.xMaximum() - 0.05) * 0.005
    surveyed_m2 = outline.xMaximum() * 0.2 - door.area()
    count, area, _, percent = read_quantities()["All damage"]
    assert count == "1" and abs(float(area) / crack_m2 - 1) < 1e-3
    assert abs(float(percent) / (100 * crack_m2 / surveyed_m2) - 1) < 1e-3
    wait_until(lambda: len(get_review().pending_fids) == 1)  # the others are outside the area
    press_undo()
    assert read_quantities()["All damage"][0] == "2"
    trigger_action("reset_area")
    assert read_quantities()["All damage"] == ["5", "0.003900", "0.2000", "6.500"]


def scenario_deleting_the_surveyed_area_is_rolled_back(directory):
    expect_logged_error("one surveyed area")
    open_catalog_copy(directory, "spots")
    layer = get_session().layers.get_layer("surveys")
    layer.startEditing()
    layer.deleteFeature(get_session().survey.fid)
    wait_for_save()
    assert "one surveyed area" in get_message()
    assert query_rows(directory, "SELECT count(*) FROM surveys") == [(1,)]


def scenario_preview_shows_the_visible_extent_without_storing_it(directory):
    open_catalog_copy(directory, "spots")
    layers, query = (
        get_session().layers,
        "SELECT (SELECT count(*) FROM runs), revision FROM surveys",
    )
    expected = query_rows(directory, query)
    set_map_extent(0.05, -0.13, 0.07, -0.11)
    assert get_plugin().context.get_visible_extent() == canvas.extent()
    trigger_action("preview")
    wait_for_save()
    (finding,) = layers.preview.getFeatures()
    assert canvas.extent().buffered(1e-9).contains(finding.geometry().boundingBox())
    assert query_rows(directory, query) == expected
    layer_tree = QgsProject.instance().layerTreeRoot()
    assert layers.damage not in layer_tree.checkedLayers()
    get_dock().survey_panel.preview_banner.button.click()
    assert layers.preview is None and layers.damage in layer_tree.checkedLayers()


def scenario_packed_cave_opens_after_it_is_moved(directory):
    open_catalog_copy(directory / "original", "spots")
    get_review().select_next()
    get_review().set_status("accepted")
    get_dock().cave_actions.pack_cave(directory)
    wait_for_save()
    trigger_action("close")
    assert not QgsProject.instance().count()
    shutil.rmtree(directory / "original")
    moved = next(directory.glob("cave-*")).rename(directory / "别处")
    show_survey(moved / "cave.gpkg")
    assert get_session().layers.mosaic.isValid() and not get_dock().mosaic_banner.isVisible()
    assert query_rows(moved, "SELECT count(*) FROM damage WHERE status = 'accepted'") == [(1,)]


def scenario_relink_finds_a_renamed_mosaic(directory):
    open_catalog_copy(directory / "cave", "spots")
    trigger_action("close")
    (directory / "cave" / "spots.png").rename(directory / "renamed.png")
    trigger_action("reopen")
    assert get_session().layers.mosaic is None and get_dock().mosaic_banner.isVisible()
    get_dock().cave_actions.relink_mosaics(directory)
    wait_for_save()
    assert get_session().layers.mosaic.isValid() and not get_dock().mosaic_banner.isVisible()


def scenario_saved_project_restores_its_survey(directory):
    open_catalog_copy(directory, "spots")
    project = QgsProject.instance()
    assert project.write(str(directory / "work.qgz"))
    project.clear()
    assert get_session().catalog is None
    iface.addProject(str(directory / "work.qgz"))
    wait_for_save()
    assert get_session().survey.wall == "north" and project.count() == 4
    damage = get_session().layers.damage
    assert damage.featureCount() == 5 and is_close(damage.extent().width(), 0.3)


def open_classes_dialog(directory):
    open_catalog_copy(directory, "spots")
    trigger_action("classes")
    return get_dock().cave_actions.classes_dialog


def scenario_model_class_cannot_be_removed(directory):
    dialog = open_classes_dialog(directory)
    dialog.table.setCurrentCell(0, 0)
    dialog.remove_button.click()
    dialog.reject()
    expected = CatalogError("class_required_by_model", name_en="Crack")
    assert dialog.error_label.text() == str(expected)


def scenario_edited_classes_appear_in_the_stored_styles(directory):
    dialog = open_classes_dialog(directory)
    dialog.table.setCurrentCell(9, 0)
    dialog.remove_button.click()
    dialog.table.item(1, 0).setText("Loss")
    dialog.add_button.click()
    dialog.table.setCurrentItem(None)
    dialog.table.item(12, 0).setText("Bat's <b>guano")
    dialog.table.cellWidget(12, 5).setCurrentIndex(3)
    dialog.save_button.click()
    assert "Loss" in read_quantities()
    query = "SELECT class, symbol FROM classes WHERE fid > 13 OR class = 'soot'"
    assert query_rows(directory, query) == [("bat_s_b_guano", "dots")]
    assert get_dock().draw_panel.class_combo.findText("Bat's <b>guano") == 12
    layer = QgsVectorLayer(f"{directory / 'cave.gpkg'}|layername=damage", "", "ogr")
    (survey_rule,) = layer.renderer().rootRule().children()
    symbols = {rule.label(): rule.symbol() for rule in survey_rule.children()}
    assert {"Loss", "Loss, proposed", "Bat's <b>guano"} <= set(symbols)
    outlines = [symbols[name].symbolLayers()[-1] for name in ("Loss", "Loss, proposed")]
    assert [outline.useCustomDashPattern() for outline in outlines] == [False, True]
    assert layer.editorWidgetSetup(layer.fields().indexOf("urgency")).type() == "ValueMap"


run_all_scenarios(globals())
