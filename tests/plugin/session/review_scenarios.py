"""Keyboard review and geometry edits. The cave "spots" has five proposals, at 1 mm a pixel."""

from qgis.core import QgsDistanceArea, QgsGeometry, QgsProject, QgsRectangle
from qgis.PyQt.QtCore import QEvent, Qt
from qgis.PyQt.QtGui import QKeyEvent
from qgis.PyQt.QtWidgets import QAction, QApplication

from mural_qgis.catalog.reader import decode_geometry
from mural_qgis.layers.project_layers import open_layer
from support.plugin.qgis_driver import (
    get_plugin,
    iface,
    is_close,
    query_rows,
    run_all_scenarios,
    wait_until,
)
from support.plugin.qgis_user import (
    accept_message_box,
    canvas,
    draw_rectangle,
    draw_shape,
    enter_reviewer,
    fill_form,
    focus_field,
    get_dock,
    get_message,
    get_review,
    get_session,
    handle_modal_dialog,
    open_catalog_copy,
    open_review_tab,
    press_keys,
    press_undo,
    read_quantities,
    trigger_action,
    type_keys,
    wait_for_save,
)

SNAPSHOT_QUERY = (
    "SELECT fid, hex(geom), uid, class, status, source, reviewed_by, reviewed_at FROM damage"
)


def get_current_area_px():
    return round(get_review().current_row["area_px"])


def read_decisions(directory):
    """Return the status of each reviewed finding, by its area in pixels."""
    wait_for_save()
    query = "SELECT round(area_px), status FROM damage WHERE status != 'proposed'"
    return dict(query_rows(directory, query))


def select_findings(directory, *areas_px):
    fids = dict(query_rows(directory, "SELECT round(area_px), fid FROM damage"))
    get_session().layers.damage.selectByIds([fids[area_px] for area_px in areas_px])


def set_filter(panel, **limits):
    """Type `limits` into the filter, and return the areas of the findings that are then visible."""
    for name, value in limits.items():
        panel.limit_spin_boxes[name].setValue(value)
    assert not panel.accept_all_action.isEnabled(), "its count predates the filter"
    wait_until(panel.accept_all_action.isEnabled)
    findings = get_session().layers.damage.getFeatures()
    return sorted(round(finding["area_px"]) for finding in findings)


def select_class_filter(panel, class_key):
    panel.class_combo.setCurrentIndex(panel.class_combo.findData(class_key))
    panel.apply_filter()
    wait_for_save()


def read_accepted_measurements(directory):
    """Return the area, box area and centreline length of each accepted finding, in mm² and mm."""
    read_quantities()
    measurements = []
    query = "SELECT uid, area_m2, reviewed_by FROM damage WHERE status = 'accepted'"
    for uid, area_m2, reviewer in query_rows(directory, query):
        boxes, lines = (
            query_rows(directory, f"SELECT geom FROM {table} WHERE uid = '{uid}'")
            for table in ("damage_boxes", "crack_lines")
        )
        assert reviewer and len(boxes) == 1
        length_m = decode_geometry(lines[0][0]).length() if lines else 0
        box_m2 = decode_geometry(boxes[0][0]).area()
        measurements.append((area_m2 * 1e6, box_m2 * 1e6, length_m * 1000))
    return sorted(measurements)


def assert_accepted_measurements(directory, expected):
    actual = read_accepted_measurements(directory)
    assert len(actual) == len(expected), actual
    for actual_row, expected_row in zip(actual, sorted(expected), strict=True):
        for actual_value, expected_value in zip(actual_row, expected_row, strict=True):
            assert abs(actual_value - expected_value) < 1, actual


def scenario_review_keys_are_inactive_on_other_tabs(directory):
    open_catalog_copy(directory, "spots")
    get_dock().show_panel(get_dock().survey_panel)
    press_keys("na")
    assert not read_decisions(directory)


def scenario_next_key_zooms_to_the_largest_proposal(directory):
    open_catalog_copy(directory, "spots")
    open_review_tab()
    press_keys("n")
    assert get_current_area_px() == 2200
    assert get_plugin().context.get_selected_uids() == [get_review().current_row["uid"]]
    assert canvas.extent().contains(QgsRectangle(0.03, -0.14, 0.09, -0.1))
    assert is_close(canvas.center().x(), 0.06) and is_close(canvas.center().y(), -0.12)


def scenario_undo_reverts_every_keyboard_decision(directory):
    open_catalog_copy(directory, "spots")
    original_rows, review = query_rows(directory, SNAPSHOT_QUERY), get_review()
    open_review_tab()
    press_keys("nnnp")
    assert get_current_area_px() == 1000
    press_keys("r")
    no_modifier = Qt.KeyboardModifier.NoModifier
    auto_repeat = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_R, no_modifier, "r", True)
    QApplication.sendEvent(canvas, auto_repeat)
    press_keys("a3")
    read_quantities()
    assert read_decisions(directory) == {1000: "rejected", 400: "accepted", 200: "accepted"}
    query = "SELECT class FROM damage WHERE status = 'accepted' ORDER BY 1"
    assert query_rows(directory, query) == [("falloff",), ("paint_loss",)]
    assert read_quantities()["All damage"][:2] == ["4", "0.002900"]
    press_keys("aa")
    assert review.current_fid is None and not review.pending_fids
    press_keys("uuuuuu")
    wait_for_save()
    assert query_rows(directory, SNAPSHOT_QUERY) == original_rows
    assert not query_rows(directory, "SELECT 1 FROM ruled_ground")
    assert get_current_area_px() == 1000 and len(review.pending_fids) == 5


def scenario_undo_reverts_only_the_tables_of_its_controller(directory):
    open_catalog_copy(directory, "spots")
    context = get_plugin().context
    motif_review = context.create_review_controller("motifs")
    context.add_layer(open_layer(directory / "cave.gpkg", "motifs"), table="motifs")
    open_review_tab()
    press_keys("na")
    wait_for_save()
    motif_review.add_feature(QgsGeometry.fromRect(QgsRectangle(0, -0.1, 0.1, 0)), "face")
    wait_for_save()  # U is refused while the engine's lock delays this edit
    press_keys("u")
    assert not read_decisions(directory)
    assert query_rows(directory, "SELECT class, status FROM motifs") == [("face", "accepted")]
    motif_review.undo()
    wait_for_save()
    assert not query_rows(directory, "SELECT 1 FROM motifs UNION SELECT 1 FROM ruled_motifs")


def scenario_outlines_stay_hidden_until_the_next_finding(directory):
    open_catalog_copy(directory, "spots")
    open_review_tab()
    layer, layer_tree = get_session().layers.damage, QgsProject.instance().layerTreeRoot()
    press_keys("nh")
    assert layer not in layer_tree.checkedLayers()
    press_keys("n")
    assert layer in layer_tree.checkedLayers()


def scenario_uncertainty_order_sorts_by_confidence_bin_then_size(directory):
    open_catalog_copy(directory, "spots")
    panel, areas_px = open_review_tab(), []
    panel.order_combo.setCurrentIndex(1)
    panel.apply_filter()
    wait_for_save()
    for _ in range(5):
        press_keys("n")
        areas_px.append(get_current_area_px())
    assert areas_px == [200, 100, 2200, 400, 1000]
    panel.order_combo.setCurrentIndex(0)
    panel.apply_filter()


def scenario_bulk_decisions_apply_to_the_filtered_proposals(directory):
    open_catalog_copy(directory, "spots")
    panel, rejected = open_review_tab(), {100: "rejected", 200: "rejected"}
    assert set_filter(panel, max_confidence=0.7) == [100, 200]
    assert not list(get_session().layers.group.centrelines.getFeatures())
    assert panel.reject_all_action.text() == "Reject all 2"
    with handle_modal_dialog(accept_message_box):
        panel.reject_all_action.trigger()
    assert read_decisions(directory) == rejected
    assert set_filter(panel, max_confidence=1, min_area=4, max_area=10) == [400, 1000]
    with handle_modal_dialog(lambda message_box: message_box.reject()):
        panel.accept_all_action.trigger()
    assert read_decisions(directory) == rejected
    with handle_modal_dialog(accept_message_box):
        panel.accept_all_action.trigger()
    assert read_decisions(directory) == rejected | {400: "accepted", 1000: "accepted"}
    press_keys("u")
    assert read_decisions(directory) == rejected
    panel.show_rejected_checkbox.click()
    assert set_filter(panel, min_area=0, max_area=0) == [100, 200, 400, 1000, 2200]
    select_findings(directory, 100)
    press_keys("a")
    assert read_decisions(directory) == {100: "accepted", 200: "rejected"}


def scenario_decision_on_a_selection_changes_only_the_filtered_proposals(directory):
    open_catalog_copy(directory, "spots")
    panel, layer = open_review_tab(), get_session().layers.damage
    press_keys("nanr")
    decisions = {2200: "accepted", 400: "rejected"}
    assert read_decisions(directory) == decisions
    panel.show_rejected_checkbox.click()
    select_class_filter(panel, "crack")
    for key, status in (("r", "rejected"), ("a", "accepted")):
        layer.selectByRect(QgsRectangle(0, -0.2, 0.3, 0))
        assert layer.selectedFeatureCount() == 3
        press_keys(key)
        assert read_decisions(directory) == decisions | {1000: status}
        assert "unchanged: 2" in get_message(), get_message()
        press_keys("u")
        assert read_decisions(directory) == decisions
    for areas_px in ((2200,), (2200, 400)):
        select_findings(directory, *areas_px)
        press_keys("r")
        assert read_decisions(directory) == decisions
        assert "Nothing was changed" in get_message(), get_message()
    press_keys("u")
    assert read_decisions(directory) == {2200: "accepted"}, "a refusal is not an undo step"


def scenario_form_of_a_selection_omits_findings_that_fail_the_filter(directory):
    open_catalog_copy(directory, "spots")
    panel, layer = open_review_tab(), get_session().layers.damage
    press_keys("na")
    wait_for_save()
    select_class_filter(panel, "crack")
    select_findings(directory, 2200, 1000)
    with handle_modal_dialog(lambda dialog: dialog.reject()):
        press_keys("f")
    assert [finding["class"] for finding in layer.getSelectedFeatures()] == ["crack"]


def scenario_filter_keeps_the_centrelines_of_visible_cracks(directory):
    def count_centrelines():
        # As in rendering, the rectangle makes GDAL join the spatial index.
        centrelines = get_session().layers.group.centrelines
        return len(list(centrelines.getFeatures(QgsRectangle(0.1, -0.03, 0.12, -0.01))))

    open_catalog_copy(directory, "spots")
    panel = open_review_tab()
    for class_key, expected_count in (("falloff", 0), ("crack", 1)):
        select_class_filter(panel, class_key)
        assert count_centrelines() == expected_count
    assert set_filter(panel, min_confidence=0.9, min_area=5) == [1000]
    assert count_centrelines() == 1


def scenario_review_keys_reach_the_map_after_a_field_is_confirmed(directory):
    open_catalog_copy(directory, "spots")
    panel = open_review_tab()
    focus_field(panel.reviewer_edit)
    type_keys("Li Wei", Qt.Key.Key_Return, "n", "a")
    wait_for_save()
    focus_field(panel.reviewer_edit)
    type_keys("typo", Qt.Key.Key_Escape, "a")
    wait_for_save()
    focus_field(panel.limit_spin_boxes["min_area"])
    type_keys("3", Qt.Key.Key_Enter)
    wait_for_save()
    type_keys("n", "r")
    assert read_decisions(directory) == {2200: "accepted", 1000: "accepted", 400: "rejected"}
    query = "SELECT DISTINCT reviewed_by FROM damage WHERE status != 'proposed'"
    assert query_rows(directory, query) == [("Li Wei",)]
    assert panel.reviewer_edit.text() == "Li Wei"


def scenario_floating_dock_stores_a_typed_reviewer_before_a_decision(directory):
    open_catalog_copy(directory, "spots")
    panel = open_review_tab()
    press_keys("n")
    get_dock().setFloating(True)
    try:
        focus_field(panel.reviewer_edit)
        type_keys("Zhang Min")
        panel.find_key_handler("A")()  # the action of the Accept button
        focus_field(panel.reviewer_edit)
        type_keys("Wang Fang", Qt.Key.Key_Return, "r")
    finally:
        get_dock().setFloating(False)
    wait_for_save()
    query = "SELECT status, reviewed_by FROM damage WHERE status != 'proposed' ORDER BY 1"
    assert query_rows(directory, query) == [("accepted", "Zhang Min"), ("rejected", "Wang Fang")]


def scenario_form_stores_grades_with_the_reviewer(directory):
    def enter_grades(_dialog):
        fill_form(condition="CC2", urgency="UC3", note="it's damp 潮", photo="detail.jpg")

    open_catalog_copy(directory, "spots")
    open_review_tab()
    enter_reviewer("B. Reviewer")
    press_keys("n")
    with handle_modal_dialog(enter_grades):
        press_keys("f")
    press_keys("a")
    wait_for_save()
    query = (
        "SELECT status, condition, urgency, note, photo, reviewed_by FROM damage WHERE note > ''"
    )
    assert query_rows(directory, query) == [
        ("accepted", "CC2", "UC3", "it's damp 潮", "detail.jpg", "B. Reviewer")
    ]


def scenario_edits_with_qgis_tools_are_measured_then_undone(directory):
    open_catalog_copy(directory, "spots")
    original_rows = query_rows(directory, SNAPSHOT_QUERY)
    get_dock().show_panel(get_dock().draw_panel)
    trigger_action("split")
    left_length_mm = 1000 * draw_shape((0.1, -0.01), (0.1, -0.04))[0].x() - 50
    wait_for_save()
    trigger_action("reshape")
    height_mm = -1000 * draw_shape((0.02, -0.13), (0.1, -0.13))[0].y() - 100
    cracks = [(5 * length, 5 * length, length) for length in (left_length_mm, 200 - left_length_mm)]
    loss = (60 * height_mm - 200, 60 * height_mm, 0)
    assert_accepted_measurements(directory, [*cracks, loss])
    assert query_rows(directory, "SELECT count(DISTINCT uid) FROM damage") == [(6,)]
    get_session().layers.damage.selectByExpression("class = 'crack'")
    with handle_modal_dialog(lambda dialog: dialog.accept()):
        iface.mainWindow().findChild(QAction, "mActionMergeFeatures").trigger()
    assert_accepted_measurements(directory, [(1000, 1000, 200), loss])
    for _ in range(3):
        press_undo()
    read_quantities()
    assert query_rows(directory, SNAPSHOT_QUERY) == original_rows
    assert not query_rows(directory, "SELECT 1 FROM ruled_ground")
    query = "SELECT count(*), round(sum(length_m), 3) FROM crack_lines"
    assert query_rows(directory, query) == [(1, 0.2)]
    iface.actionPan().trigger()


def scenario_edits_with_plugin_tools_are_measured(directory):
    open_catalog_copy(directory, "spots")
    trigger_action("add_to")
    addition = draw_rectangle(0.08, -0.11, 0.11, -0.13)
    trigger_action("cut_out")
    gap_mm = 1000 * draw_rectangle(0.12, -0.01, 0.14, -0.04).width()
    wait_for_save()
    select_findings(directory, 100, 200)
    trigger_action("merge")
    right_mm = 1000 * addition.xMaximum()
    extended_loss = (2200 + (right_mm - 90) * 1000 * addition.height(), (right_mm - 30) * 40, 0)
    cut_crack, merged_loss = (1000 - 5 * gap_mm, 1000, 200 - gap_mm), (300, 70 * 10, 0)
    assert_accepted_measurements(directory, [merged_loss, cut_crack, extended_loss])


def scenario_self_intersecting_shape_keeps_both_parts(directory):
    open_catalog_copy(directory, "spots")
    trigger_action("draw_area")
    draw_shape((0.2, -0.15), (0.24, -0.19), (0.24, -0.15), (0.2, -0.19))
    ((area_mm2, box_mm2, _),) = read_accepted_measurements(directory)
    assert abs(area_mm2 / 800 - 1) < 0.05 and box_mm2 > 1500


def scenario_drawn_crack_has_its_true_width_in_any_crs(directory):
    for name in ("degrees", "mercator"):
        open_catalog_copy(directory / name, name)
        extent, layer = get_session().layers.mosaic.extent(), get_session().layers.damage
        get_dock().draw_panel.width_spin_box.setValue(0.4)
        trigger_action("draw_crack")
        left, bottom = extent.xMinimum(), extent.yMinimum()
        endpoints = [
            (left + fraction * extent.width(), bottom + fraction * extent.height())
            for fraction in (0.2, 0.8)
        ]
        line = QgsGeometry.fromPolylineXY(draw_shape(*endpoints))
        calculator = QgsDistanceArea()
        calculator.setSourceCrs(layer.crs(), QgsProject.instance().transformContext())
        calculator.setEllipsoid("EPSG:7030")
        read_quantities()
        query = "SELECT length_m, width_mm FROM damage"
        ((length_m, width_mm),) = query_rows(directory / name, query)
        assert abs(length_m / calculator.measureLength(line) - 1) < 0.02, length_m
        assert abs(width_mm / 0.4 - 1) < 0.02, width_mm
    get_dock().draw_panel.width_spin_box.setValue(1)


run_all_scenarios(globals())
