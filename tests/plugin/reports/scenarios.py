"""Scenarios of the reports extension, run inside QGIS.

test_in_qgis.py creates their catalogs, and afterwards checks the files that they export.
"""

import json
import re
import shutil
import sys
from contextlib import suppress

from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsLayoutExporter,
    QgsLayoutFrame,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemManualTable,
    QgsLayoutItemMap,
    QgsLayoutItemPicture,
    QgsPrintLayout,
    QgsProcessingException,
    QgsProject,
    QgsReadWriteContext,
    QgsTableCell,
)
from qgis.PyQt.QtCore import QEvent, QRectF, Qt
from qgis.PyQt.QtWidgets import QPushButton

from mural_qgis.base.survey_ref import SurveyRef
from support.plugin.qgis_driver import (
    DATA_DIRECTORY,
    expect_logged_error,
    get_plugin,
    iface,
    run_algorithm,
    run_all_scenarios,
    wait_for_tasks,
    wait_until,
)

TWO_WALL_CATALOG = DATA_DIRECTORY / "caves" / "第220窟.gpkg"
RESURVEYED_CATALOG = DATA_DIRECTORY / "caves" / "twice.gpkg"
ELLIPSOIDS = ("EPSG:7030", "NONE", "PARAMETER:1737400:1737400", "EPSG:7008")  # one is the Moon's
PROJECT_CRS_IDS = ("EPSG:3857", "EPSG:4326", "EPSG:32646")


def export_sheets(catalog, output_name, **parameters):
    """Run `mural:sheets`, by default for the condition survey on A4."""
    defaults = {"KEEP": False, "PAPER": 0, "PAGES": [1]}
    paths = {"CATALOG": str(catalog), "OUTPUT": str(DATA_DIRECTORY / output_name)}
    return run_algorithm("sheets", **paths | defaults | parameters)


def get_export_error(catalog, output_name, **parameters):
    try:
        export_sheets(catalog, output_name, **parameters)
    except QgsProcessingException as error:
        expect_logged_error(re.escape(str(error).splitlines()[-1]))
        return str(error)
    raise AssertionError("mural:sheets raised no error")


def get_extension():
    return get_plugin().extensions["reports"]


def open_catalog(catalog):
    get_plugin().context.show_survey(SurveyRef(catalog))
    wait_for_tasks()


def open_parameter_dialog(name):
    get_plugin().actions[name].trigger()
    return get_extension().parameter_dialogs[name]


def save_screenshot(widget, name):
    QgsApplication.processEvents()
    widget.grab().save(str(DATA_DIRECTORY / f"{name}.png"))


def read_displayed_rows(table):
    model = table.view.model()
    columns = range(model.columnCount())
    headings = [model.headerData(column, Qt.Orientation.Horizontal) for column in columns]
    return [
        {heading: model.index(row, column).data() for column, heading in enumerate(headings)}
        for row in range(model.rowCount())
    ]


def activate_row(table, row_index):
    table.view.activated.emit(table.view.model().index(row_index, 0))


def scenario_sheets_are_exported_for_every_coordinate_system(directory):
    project = QgsProject.instance()
    for index, catalog in enumerate(sorted(DATA_DIRECTORY.glob("scales/*.gpkg"))):
        project.setCrs(QgsCoordinateReferenceSystem(PROJECT_CRS_IDS[index % 3]))
        project.setEllipsoid(ELLIPSOIDS[index % 4])
        export_sheets(catalog, f"scales/{catalog.stem}.pdf", SCALE="1:20", FADE=0)


def scenario_kept_layout_survives_reopening_the_project(directory):
    open_catalog(TWO_WALL_CATALOG)
    dialog = open_parameter_dialog("sheets")
    assert dialog.output_field.filePath() == str(TWO_WALL_CATALOG.with_suffix(".pdf"))
    dialog.output_field.setFilePath(str(DATA_DIRECTORY / "toolbar"))
    dialog.widgets["LANGUAGE"].setCurrentIndex(2)
    dialog.widgets["PAPER"].setCurrentIndex(0)
    dialog.widgets["DRAWN"].setText("[% 6*7 %] <i>me</i>")
    save_screenshot(dialog, "sheets-form")
    dialog.ok_button.click()
    wait_for_tasks()
    project = QgsProject.instance()
    (layout,) = project.layoutManager().printLayouts()
    assert layout.pageCollection().pageCount() == 4
    buttons = [b for item in iface.messageBar().items() for b in item.findChildren(QPushButton)]
    next(button for button in buttons if button.text() == "Edit layout").click()
    (designer,) = iface.openLayoutDesigners()
    save_screenshot(designer.window(), "designer")
    designer.close()
    QgsApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # as the event loop would
    template_path = str(DATA_DIRECTORY / "saved.qpt")
    layout.saveAsTemplate(template_path, QgsReadWriteContext())
    assert project.write(str(directory / "project.qgz"))
    project.clear()
    assert project.read(str(directory / "project.qgz"))
    (layout,) = project.layoutManager().printLayouts()
    settings = QgsLayoutExporter.PdfExportSettings()
    settings.dpi = 100
    QgsLayoutExporter(layout).exportToPdf(str(DATA_DIRECTORY / "reopened.pdf"), settings)
    export_sheets(TWO_WALL_CATALOG, "resaved.pdf", TEMPLATE=template_path, WALL="north")


def scenario_directory_that_denies_writes_is_refused_at_once(directory):
    denied_paths = []

    def deny_mkdir(event, arguments):
        """Act as a Windows ACL, which `os.access` does not detect."""
        if event == "os.mkdir" and str(arguments[0]).startswith(f"{directory}/"):
            denied_paths.append(arguments[0])
            raise PermissionError(arguments[0])

    sys.addaudithook(deny_mkdir)
    output_path = directory / "sheets.pdf"
    error = get_export_error(TWO_WALL_CATALOG, output_path)
    assert f"{output_path} cannot be written" in error and len(denied_paths) == 1, error


def scenario_custom_template_is_filled_in(directory):
    layout = QgsPrintLayout(QgsProject.instance())
    layout.initializeDefaults()

    def add_item(item_type, *rect, text=None, item_id=""):
        layout.addLayoutItem(item := item_type(layout))
        item.attemptSetSceneRect(QRectF(*rect))
        item.setId(item_id)
        if text:
            item.setText(text)
        return item

    def save_template():
        layout.saveAsTemplate(path := str(directory / "custom.qpt"), QgsReadWriteContext())
        return path

    main_map = add_item(QgsLayoutItemMap, 10, 25, 190, 170)
    error = get_export_error(TWO_WALL_CATALOG, "template.pdf", TEMPLATE=save_template())
    assert "needs a legend" in error
    add_item(QgsLayoutItemLegend, 205, 25, 85, 100).setResizeToContents(False)
    add_item(QgsLayoutItemLabel, 10, 8, 90, 10, text="Institute of Murals")
    add_item(QgsLayoutItemLabel, 110, 8, 170, 10, text="?", item_id="wall")
    layout.addMultiFrame(table := QgsLayoutItemManualTable.create(layout))
    table.setTableContents([[QgsTableCell("Form 12")]])
    (frame := QgsLayoutFrame(layout, table)).attemptSetSceneRect(QRectF(205, 140, 50, 20))
    table.addFrame(frame)
    north_arrow = add_item(QgsLayoutItemPicture, 260, 160, 20, 30)
    north_arrow.setPicturePath(":/images/north_arrows/layout_default_north_arrow.svg")
    north_arrow.setLinkedMap(main_map)
    export_sheets(TWO_WALL_CATALOG, "template.pdf", TEMPLATE=save_template(), KEEP=True)
    (generated,) = QgsProject.instance().layoutManager().printLayouts()
    assert not [item for item in generated.items() if isinstance(item, QgsLayoutItemPicture)]


def scenario_sheets_are_exported_as_images(directory):
    for name in ("page.svg", "page.png", "page.png"):  # an earlier sheet may be replaced
        assert export_sheets(RESURVEYED_CATALOG, name)["COUNT"] == 1


def scenario_image_export_never_replaces_a_mosaic(directory):
    mosaic_path = DATA_DIRECTORY / "caves" / "mosaic-0.png"
    before = mosaic_path.read_bytes()
    assert "is not a sheet" in get_export_error(RESURVEYED_CATALOG, mosaic_path)
    assert mosaic_path.read_bytes() == before


def scenario_cancelled_export_leaves_nothing(directory):
    results = []
    parameters = {"CATALOG": str(TWO_WALL_CATALOG), "OUTPUT": str(directory / "a.pdf")}
    parameters["SCALE"] = "5:1"
    task = get_plugin().context.tasks.start("mural:sheets", parameters, results.append)
    wait_until(lambda: task.progress() > 50)  # the first page has been exported
    task.cancel()
    wait_for_tasks()
    assert (results[0].outputs, results[0].error) == ({}, "")
    assert not list(directory.iterdir())
    assert not QgsProject.instance().layoutManager().layouts()
    assert not QgsProject.instance().mapLayers()


def scenario_quantity_row_opens_its_wall(directory):
    dialog = get_extension().area_dialog
    table = dialog.quantity_table
    dialog.show()
    dialog.set_source(str(TWO_WALL_CATALOG.parent))
    wait_for_tasks()
    (DATA_DIRECTORY / "table.json").write_text(json.dumps(read_displayed_rows(table)))
    headings = [row.label for row in dialog.chart.chart_rows if not row.value_text]
    assert headings[1] == "Mogao / 第220窟"
    save_screenshot(dialog, "quantities")
    dialog.widgets["BY"].setCurrentIndex(1)
    dialog.widgets["CLASSES"].setCheckedItems(["Flaking"])
    wait_until(lambda: "Wall" in next(iter(read_displayed_rows(table)), ""))
    activate_row(table, [row["Class"] for row in read_displayed_rows(table)].index("Flaking"))
    survey_ref = get_plugin().context.get_survey_ref()
    assert (survey_ref.catalog, survey_ref.wall) == (TWO_WALL_CATALOG, "north")
    dialog.close()


def open_sql_tab():
    dialog = get_extension().area_dialog
    dialog.show()
    dialog.set_source(str(TWO_WALL_CATALOG))
    dialog.tabs.setCurrentIndex(1)
    return dialog


def scenario_query_row_selects_its_finding(directory):
    get_plugin().context.show_survey(SurveyRef(TWO_WALL_CATALOG, "north"))
    dialog = open_sql_tab()
    dialog.run_button.click()
    wait_for_tasks()
    save_screenshot(dialog, "query")
    rows = read_displayed_rows(dialog.sql_table)
    index, row = next((index, row) for index, row in enumerate(rows) if row["wall"] != "north")
    activate_row(dialog.sql_table, index)
    assert get_plugin().context.get_survey_ref().wall == row["wall"]
    assert get_plugin().context.get_selected_uids() == [row["uid"]]
    dialog.close()


def scenario_query_that_writes_is_rejected(directory):
    expect_logged_error("single SELECT")
    dialog = open_sql_tab()
    dialog.sql_editor.setPlainText("DELETE FROM damage")
    dialog.run_button.click()
    wait_for_tasks()
    assert "single SELECT" in dialog.sql_table.notes_box.toPlainText()
    dialog.close()


def scenario_comparison_reaches_every_output(directory):
    shutil.copytree(RESURVEYED_CATALOG.parent, directory / "copy")
    open_catalog(catalog := directory / "copy" / RESURVEYED_CATALOG.name)
    open_parameter_dialog("compare").ok_button.click()
    wait_for_tasks()
    dialog = get_extension().change_dialog
    save_screenshot(dialog, "change")
    totals = [row for row in read_displayed_rows(dialog.table) if row["Class"] == "All damage"]
    assert {row["Change"]: row["Count"] for row in totals}["No longer seen"] == "1"
    (layer,) = QgsProject.instance().mapLayersByName("Change since 2020-05-01")
    changes = sorted(feature["change"] for feature in layer.getFeatures())
    assert changes == ["grown", "new", "no_longer_seen"]
    dialog.accept()
    get_extension().change_sheet_dialog.widgets["PAPER"].setCurrentIndex(0)
    get_extension().change_sheet_dialog.ok_button.click()
    wait_for_tasks()
    shutil.copy(catalog.with_name("twice-2024-05-01.pdf"), DATA_DIRECTORY / "change.pdf")
    open_parameter_dialog("export").ok_button.click()
    wait_for_tasks()
    assert catalog.with_suffix(".xlsx").is_file()
    export_sheets(catalog, "kinds.pdf", PAGES=[2, 4])


def scenario_export_dialog_confirms_the_overwrite(directory):
    output_path = directory / "plan.csv"
    output_path.write_text("task,week")
    parameters = {"CATALOG": str(TWO_WALL_CATALOG), "OUTPUT": str(output_path)}
    expect_logged_error("another program")
    with suppress(QgsProcessingException):
        run_algorithm("export", **parameters)
    assert output_path.read_text() == "task,week"
    dialog_parameters = get_extension().parameter_dialogs["export"].get_parameters()
    run_algorithm("export", **parameters, OVERWRITE=dialog_parameters["OVERWRITE"])
    assert output_path.read_text(encoding="utf-8-sig").startswith("site,cave,")


run_all_scenarios(globals())
