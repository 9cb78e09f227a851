"""Scenarios of the motifs extension. test_in_qgis.py runs them inside QGIS."""

from qgis.core import QgsRectangle

from support.plugin.qgis_driver import (
    DATA_DIRECTORY,
    get_plugin,
    iface,
    is_close,
    query_rows,
    run_algorithm,
    run_all_scenarios,
    run_detect,
    wait_for_tasks,
    wait_until,
)
from support.plugin.qgis_user import press_keys, press_undo, wait_for_save


def detect_motifs(directory, **options):
    """Create a cave with two proposed faces and a proposed halo, and return the extension."""
    directory.mkdir(exist_ok=True)
    run_detect(directory, **options)
    model_path = DATA_DIRECTORY / "constant.onnx"
    run_algorithm("motifs", CATALOG=str(directory / "cave.gpkg"), MODEL=str(model_path))
    return get_plugin().extensions["motifs"]


def read_motif_states(directory):
    wait_for_save()
    return query_rows(directory, "SELECT class, status FROM motifs ORDER BY fid")


def is_map_centred_on(x, y):
    centre = iface.mapCanvas().extent().center()
    return is_close(centre.x(), x) and is_close(centre.y(), y)


def start_review(directory):
    extension = detect_motifs(directory)
    extension.tabs.setCurrentWidget(extension.review_panel)
    wait_until(lambda: extension.review_panel.find_handler("N") and extension.review.pending_fids)
    press_keys("N")
    return extension


def review_all_motifs(panel):
    """Accept the first, reject the second, and accept the third as a horse."""
    press_keys("AR")
    panel.class_box.setCurrentIndex(panel.class_box.findData("horse"))
    press_keys("C")


def scenario_shortcuts_review_motifs_in_order_of_confidence(directory):
    extension = start_review(directory)
    assert is_map_centred_on(0.06, -0.11)
    review_all_motifs(extension.review_panel)
    expected = [("face", "accepted"), ("face", "rejected"), ("horse", "accepted")]
    assert read_motif_states(directory) == expected
    assert query_rows(directory, "SELECT DISTINCT status FROM damage") == [("proposed",)]


def scenario_undo_reverts_edits_in_reverse_order(directory):
    panel = start_review(directory).review_panel
    review_all_motifs(panel)
    panel.box_tool.extentChanged.emit(QgsRectangle(0.01, -0.19, 0.03, -0.17))
    wait_for_save()
    sql = "SELECT wall, class, status, length(uid) FROM motifs WHERE source = 'manual'"
    assert query_rows(directory, sql) == [("north", "horse", "accepted", 32)]
    for _ in range(3):
        press_undo()
    expected = [("face", "accepted"), ("face", "proposed"), ("halo", "proposed")]
    assert read_motif_states(directory) == expected


def scenario_new_run_supersedes_only_proposals(directory):
    extension = start_review(directory)
    press_keys("A")
    extension.detect_actions[0].trigger()  # the bundled model finds no motif in the test wall
    wait_for_tasks()
    statuses = [status for _, status in read_motif_states(directory)]
    assert statuses == ["accepted", "superseded", "superseded"]
    wait_until(lambda: not extension.review.pending_fids, 10)


def scenario_changed_weight_updates_the_priority_list(directory):
    extension = detect_motifs(directory)
    panel = extension.priority_panel
    extension.tabs.setCurrentWidget(panel)
    wait_until(lambda: panel.rows)
    first_item = panel.view.topLevelItem(0)
    assert [first_item.text(column) for column in range(3)] == ["Face", "625.0", "62.50"]
    panel.weights_action.trigger()
    panel.weights_dialog.fields["face"].setValue(2.5)
    panel.weights_dialog.accept()
    wait_for_tasks()
    assert panel.rows[0]["priority"] == 2.5 * 62.5
    panel.view.itemActivated.emit(panel.view.topLevelItem(1), 0)
    wait_until(lambda: is_map_centred_on(0.14, -0.02), 10)
    extension.tabs.setCurrentIndex(0)
    pdf_path = DATA_DIRECTORY / "priorities.pdf"  # test_in_qgis.py checks its text
    run_algorithm("sheets", CATALOG=str(directory / "cave.gpkg"), OUTPUT=str(pdf_path))


def scenario_thumbnail_opens_its_motif_in_another_cave(directory):
    detect_motifs(directory / "61", SITE="Mogao", CAVE="61")
    extension = detect_motifs(directory / "12", SITE="Yungang", CAVE="12")
    extension.actions["search"].trigger()
    dialog = extension.search_dialog
    dialog.directory_field.setFilePath(str(directory))
    dialog.class_box.setEditText("halos")
    dialog.site_field.setText("莫高")
    dialog.search_button.click()
    wait_until(dialog.gallery.count)
    assert dialog.gallery.count() == 1 and not dialog.gallery.item(0).icon().isNull()
    dialog.gallery.itemActivated.emit(dialog.gallery.item(0))
    assert get_plugin().context.get_survey_ref().catalog == directory / "61" / "cave.gpkg"
    wait_until(lambda: extension.review.current_row is not None, 10)
    assert is_map_centred_on(0.23, -0.13) and extension.review.current_row["class"] == "halo"
    dialog.close()


run_all_scenarios(globals())
