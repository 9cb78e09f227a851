"""Compatibility with Qt 6, and with QGIS's unloading and reloading of plugins."""

import ast
import gc
import importlib
import threading
from pathlib import Path

import qgis.utils
from qgis.core import QgsApplication, QgsProject
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEvent, QObject
from qgis.PyQt.QtWidgets import QAction, QWidget

import mural_qgis
from support.plugin.qgis_driver import (
    DATA_DIRECTORY,
    get_plugin,
    iface,
    query_rows,
    run_all_scenarios,
)
from support.plugin.qgis_user import (
    canvas,
    click_map,
    create_square_finding,
    get_session,
    list_message_items,
    open_catalog_copy,
    open_review_tab,
    press_keys,
    trigger_action,
    wait_for_save,
)

# Names that a plugin might use, and that Qt 6 or PyQt6 has removed.
REMOVED_NAMES = {
    "exec_", "print_", "QRegExp", "QRegExpValidator", "QDesktopWidget", "QTextCodec",
    "QMatrix", "MidButton", "toTime_t",
    "setTabStopWidth", "AdjustToMinimumContentsLength", "PyQt5",
}  # fmt: skip


def parse_plugin_modules():
    for path in Path(mural_qgis.__file__).parent.rglob("*.py"):
        if "engine_source" not in path.parts:
            yield path.name, ast.parse(path.read_text(encoding="utf-8"))


def resolve_qgis_imports(tree):
    return {
        alias.asname or alias.name: getattr(importlib.import_module(node.module), alias.name, None)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and not node.level and node.module.startswith("qgis")
        for alias in node.names
    }


def find_unscoped_enums(tree):
    """Yield each `Class.Member` that PyQt6 accepts only as `Class.Enum.Member`."""
    imports = resolve_qgis_imports(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            owner = imports.get(node.value.id)
            if isinstance(owner, sip.wrappertype):
                member_type = type(getattr(owner, node.attr, None))
                if type(member_type).__name__ == "enumtype":
                    yield ast.unparse(node)


def scenario_source_uses_only_names_that_exist_in_qt6(directory):
    assert list(find_unscoped_enums(ast.parse("from qgis.PyQt.QtCore import Qt\nQt.AlignLeft")))
    violations = []
    for file_name, tree in parse_plugin_modules():
        names = {getattr(node, "attr", getattr(node, "id", "")) for node in ast.walk(tree)}
        invalid_names = (*find_unscoped_enums(tree), *(names & REMOVED_NAMES))
        violations += [f"{file_name}: {name}" for name in invalid_names]
    assert not violations, violations


def list_leaked_objects():
    QgsApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    widget_types = [
        type(instance).__name__
        for instance in gc.get_objects()
        if str(type(instance).__module__).startswith("mural_qgis")
        if isinstance(instance, QWidget) and not sip.isdeleted(instance)
    ]
    window = iface.mainWindow()
    names = [action.text() for action in window.findChildren(QAction)]
    names += [child.objectName() for child in window.findChildren(QObject)]
    return widget_types + [name for name in names if "Mural" in name]


def scenario_unloading_during_work_shuts_down_cleanly(directory):
    item_count = len(canvas.scene().items())
    open_catalog_copy(directory, "spots")
    open_review_tab()
    press_keys("na")
    trigger_action("measure_scale")
    click_map(*canvas.center())
    other_catalog = directory / "other.gpkg"
    parameters = {"INPUT": str(DATA_DIRECTORY / "huge.vrt"), "CATALOG": str(other_catalog)}
    get_plugin().context.tasks.run("", "mural:detect", parameters, print)
    layer = get_session().layers.damage
    layer.startEditing()
    layer.addFeature(create_square_finding(layer, 200, 160))
    assert qgis.utils.unloadPlugin("mural_qgis")
    try:
        assert not QgsApplication.processingRegistry().providerById("mural")
        assert not list_leaked_objects(), list_leaked_objects()
        assert not list_message_items()  # QGIS's own message about a long task may remain
        assert len(canvas.scene().items()) <= item_count
        assert not any(thread.name.startswith("ThreadPool") for thread in threading.enumerate())
        assert not other_catalog.exists()
        press_keys("nr")
        statuses = query_rows(directory, "SELECT status FROM damage WHERE status != 'proposed'")
        assert statuses == [("accepted",)] * 2
    finally:
        assert qgis.utils.loadPlugin("mural_qgis") and qgis.utils.startPlugin("mural_qgis")
    wait_for_save()
    assert get_session().survey.wall == "north" and QgsProject.instance().count() == 4


run_all_scenarios(globals())
