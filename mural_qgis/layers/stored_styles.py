"""Layer styles stored in a catalog, for a QGIS that does not have the plugin.

They are built on worker threads, which must not open the catalog as a layer, so they are exported
from memory layers.
"""

from __future__ import annotations

import sqlite3
import zlib
from pathlib import Path
from urllib.parse import quote

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsExpression,
    QgsFillSymbol,
    QgsRendererCategory,
    QgsRuleBasedRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtXml import QDomDocument

from ..base.resources import TITLE, get_language
from ..catalog.reader import CatalogContents, read_contents
from .attribute_form import configure_form
from .renderers import create_area_symbol, create_centreline_renderer, create_damage_renderer


def _compute_style_checksum(contents: CatalogContents) -> str:
    inputs = (get_language(), contents.classes, [survey.key for survey in contents.surveys])
    return f"{zlib.crc32(repr(inputs).encode()):08x}"


def has_current_styles(db: sqlite3.Connection, contents: CatalogContents) -> bool:
    query = "SELECT 1 FROM layer_styles WHERE styleName = ? AND description = ?"
    return bool(db.execute(query, (TITLE, _compute_style_checksum(contents))).fetchall())


def _group_by_survey(
    contents: CatalogContents, renderer: QgsCategorizedSymbolRenderer
) -> QgsRuleBasedRenderer:
    """Nest `renderer` in one legend rule per survey. Walls overlap, so only one rule is active."""
    root = QgsRuleBasedRenderer.Rule(None)
    first_wall = contents.surveys[0].wall
    active_survey = [survey for survey in contents.surveys if survey.wall == first_wall][-1]
    for survey in contents.surveys:
        condition = " AND ".join(
            f'"{name}" = {QgsExpression.quotedString(value)}' for name, value in survey.key.items()
        )
        label = f"{survey.wall}, {survey.survey}"
        rule = QgsRuleBasedRenderer.Rule(None, filterExp=condition, label=label)
        QgsRuleBasedRenderer.refineRuleCategories(rule, renderer)
        for child in rule.children():
            child.setActive(not child.filterExpression().endswith("= 'rejected'"))
        rule.setActive(survey == active_survey)
        root.appendChild(rule)
    return QgsRuleBasedRenderer(root)


def _create_single_category_renderer(symbol: QgsFillSymbol) -> QgsCategorizedSymbolRenderer:
    return QgsCategorizedSymbolRenderer("'all'", [QgsRendererCategory("all", symbol, " ")])


def _export_qml(layer: QgsVectorLayer) -> str:
    document = QDomDocument()
    layer.exportNamedStyle(document)
    return document.toString(-1)


def _create_memory_layer(db: sqlite3.Connection, table: str) -> QgsVectorLayer:
    """Return an empty layer with the geometry type and field names of `table`, as a style needs."""
    query = "SELECT column_name, geometry_type_name FROM gpkg_geometry_columns WHERE table_name = ?"
    ((geometry_column, geometry_type),) = db.execute(query, (table,)).fetchall()
    query = "SELECT name FROM pragma_table_info(?) WHERE name != ?"
    names = [name for (name,) in db.execute(query, (table, geometry_column))]
    fields = "&".join(f"field={quote(name)}" for name in names)
    return QgsVectorLayer(f"{geometry_type}?{fields}", table, "memory")


def _build_styles(db: sqlite3.Connection, contents: CatalogContents) -> dict[str, str]:
    """Return the QML of each table's style."""
    styles = {}
    for table, renderer in (
        ("damage", create_damage_renderer(contents.classes)),
        ("crack_lines", create_centreline_renderer(contents.classes)),
        ("surveys", _create_single_category_renderer(create_area_symbol())),
    ):
        layer = _create_memory_layer(db, table)
        layer.setRenderer(_group_by_survey(contents, renderer))
        if table == "damage":
            only_survey = contents.surveys[0] if len(contents.surveys) == 1 else None
            configure_form(layer, contents, only_survey)
        styles[table] = _export_qml(layer)
    return styles


def update_styles(db: sqlite3.Connection, catalog: Path) -> None:
    """Update the styles for the current surveys and classes. Only the final write takes a lock."""
    contents = read_contents(db, catalog)
    if contents.surveys and not has_current_styles(db, contents):
        styles = _build_styles(db, contents)
        with db:
            db.execute("BEGIN IMMEDIATE")
            _store_styles(db, styles, _compute_style_checksum(contents))


def _store_styles(db: sqlite3.Connection, styles: dict[str, str], checksum: str) -> None:
    """Replace the plugin's styles. A default style saved by the user remains the default."""
    db.execute("DELETE FROM layer_styles WHERE styleName = ?", (TITLE,))
    db.executemany(
        "INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, "
        "f_geometry_column, styleName, description, styleQML, useAsDefault) "
        "SELECT '', '', :table, 'geom', :name, :checksum, :qml, NOT EXISTS "
        "(SELECT 1 FROM layer_styles WHERE f_table_name = :table AND useAsDefault)",
        [
            {"table": table, "name": TITLE, "checksum": checksum, "qml": qml}
            for table, qml in styles.items()
        ],
    )
