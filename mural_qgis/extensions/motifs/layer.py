"""A survey's motifs as a layer: boxes coloured by class, and dashed until they are accepted."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from qgis.core import (
    QgsDefaultValue,
    QgsEditorWidgetSetup,
    QgsExpression,
    QgsFillSymbol,
    QgsRuleBasedRenderer,
    QgsVectorLayer,
)

from ...base.resources import tr
from ...base.survey_ref import SurveyRef
from ...catalog.portable.database import connect
from ...catalog.reader import READ_TIMEOUT_S, ClassRecord, get_class_name
from ...layers.attribute_form import get_status_names
from ...layers.project_layers import open_layer, quote_sql_literal

MOTIF_TABLE = "motifs"
DEFAULT_MOTIF_COLOUR = "#ffffff"


def read_motif_classes(catalog: Path) -> list[ClassRecord]:
    with closing(connect(catalog, READ_TIMEOUT_S)) as db:
        return [dict(row) for row in db.execute("SELECT * FROM motif_classes ORDER BY fid")]


def get_names_by_key(classes: list[ClassRecord]) -> dict[str, str]:
    return {record["class"]: get_class_name(record) for record in classes}


def _create_box_symbol(colour: str, status: str) -> QgsFillSymbol:
    """Return a coloured outline over a dark one, which is visible on any background."""
    unfilled = {"style": "no", "joinstyle": "miter"}
    casing = {"outline_color": "0,0,0,150", "outline_width": "0.8"}
    outline = {"outline_color": colour, "outline_width": "0.45"}
    outline["outline_style"] = "solid" if status == "accepted" else "dash"
    symbol = QgsFillSymbol.createSimple(unfilled | casing)
    outline_symbol = QgsFillSymbol.createSimple(unfilled | outline)
    symbol.appendSymbolLayer(outline_symbol.takeSymbolLayer(0))
    return symbol


def _create_renderer(classes: list[ClassRecord]) -> QgsRuleBasedRenderer:
    Rule = QgsRuleBasedRenderer.Rule
    root = Rule(None)
    for status in ("accepted", "proposed"):
        group = Rule(None, filterExp=f"status = '{status}'", label=get_status_names()[status])
        for record in classes:
            symbol = _create_box_symbol(record["colour"] or DEFAULT_MOTIF_COLOUR, status)
            expression = QgsExpression.createFieldEqualityExpression("class", record["class"])
            group.appendChild(Rule(symbol, filterExp=expression, label=get_class_name(record)))
        default_symbol = _create_box_symbol(DEFAULT_MOTIF_COLOUR, status)
        group.appendChild(Rule(default_symbol, label="?", elseRule=True))
        root.appendChild(group)
    return QgsRuleBasedRenderer(root)


def create_motif_layer(survey_ref: SurveyRef, classes: list[ClassRecord]) -> QgsVectorLayer:
    """Return the survey's motifs, with a form that shows only their class and status."""
    survey_key = {"wall": survey_ref.wall, "survey": survey_ref.survey}
    conditions = [f"{name} = {quote_sql_literal(value)}" for name, value in survey_key.items()]
    subset = " AND ".join([*conditions, "status != 'superseded'"])
    layer = open_layer(survey_ref.catalog, MOTIF_TABLE, subset)
    layer.setName(tr("Motifs"))
    layer.setRenderer(_create_renderer(classes))
    value_maps = {"class": get_names_by_key(classes), "status": get_status_names()}
    for index, name in enumerate(layer.fields().names()):
        config = {"map": [{label: key} for key, label in value_maps.get(name, {}).items()]}
        widget_type = "ValueMap" if name in value_maps else "Hidden"
        layer.setEditorWidgetSetup(index, QgsEditorWidgetSetup(widget_type, config))
        if name in survey_key:
            literal = QgsExpression.quotedString(survey_key[name])
            layer.setDefaultValueDefinition(index, QgsDefaultValue(literal))
    return layer
