"""Renderers that assign a symbol to each feature."""

from __future__ import annotations

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsExpression,
    QgsFillSymbol,
    QgsInvertedPolygonRenderer,
    QgsRendererCategory,
    QgsSingleSymbolRenderer,
)

from ..base.resources import tr
from ..catalog.reader import ClassRecord, get_class_name
from .symbols import create_centreline_symbol, create_finding_symbol, create_hairline_symbol

# The map length of 1.5 mm on screen, and 0 in layouts. A pattern is illegible below this size,
# and takes three times as long to draw as a hairline.
TINY_SIZE_EXPRESSION = "if(@layout_name IS NULL, @map_scale * 0.0015, 0)"


def _build_status_labels(class_name: str) -> dict[str, str]:
    return {"accepted": class_name, "proposed": tr("{}, proposed").format(class_name)}


def _build_category_expression(classes: list[ClassRecord], is_dense: bool) -> str:
    keys = ", ".join(QgsExpression.quotedString(record["class"]) for record in classes) or "''"
    cases = ["""WHEN "status" = 'rejected' THEN 'rejected'"""]
    if is_dense:
        cases.append(
            f"""WHEN coalesce("area_m2", "area_px") < {TINY_SIZE_EXPRESSION} ^ 2 """
            f"""AND "class" IN ({keys}) THEN 'tiny:' || "class\""""
        )
    cases.append(f"""WHEN "class" IN ({keys}) THEN "status" || ':' || "class\"""")
    return f"""CASE {" ".join(cases)} ELSE "status" END"""


def create_damage_renderer(
    classes: list[ClassRecord], is_dense: bool = False
) -> QgsCategorizedSymbolRenderer:
    """Return a renderer by status and class. It draws unknown classes, but no superseded rows.

    Args:
        is_dense: Whether to draw tiny findings as hairlines.
    """
    styles = [(f":{record['class']}", get_class_name(record), record) for record in classes]
    categories = [
        QgsRendererCategory(f"{status}{suffix}", create_finding_symbol(record, status), label)
        for suffix, name, record in (*styles, ("", tr("Other"), {}))
        for status, label in _build_status_labels(name).items()
    ]
    if is_dense:
        categories += [
            QgsRendererCategory(
                f"tiny{suffix}", create_hairline_symbol(record), tr("{}, tiny").format(name)
            )
            for suffix, name, record in styles
        ]
    rejected_symbol = QgsFillSymbol.createSimple(
        {"style": "no", "outline_color": "#808080", "outline_style": "dot"}
    )
    categories.append(QgsRendererCategory("rejected", rejected_symbol, tr("Rejected")))
    return QgsCategorizedSymbolRenderer(_build_category_expression(classes, is_dense), categories)


def create_centreline_renderer(
    classes: list[ClassRecord], is_dense: bool = False
) -> QgsCategorizedSymbolRenderer:
    """Return a renderer by status. If `is_dense`, it omits short centrelines on screen."""
    crack = next((record for record in classes if record["class"] == "crack"), None)
    labels = _build_status_labels(get_class_name(crack) if crack else tr("Other"))
    categories = [
        QgsRendererCategory(status, create_centreline_symbol(crack or {}, status), label)
        for status, label in labels.items()
    ]
    is_long = f"""coalesce("length_m", length($geometry)) > 3 * {TINY_SIZE_EXPRESSION}"""
    expression = f"""if({is_long}, "status", 'tiny')""" if is_dense else "status"
    return QgsCategorizedSymbolRenderer(expression, categories)


def create_area_symbol(fill_colour: str = "0,0,0,0") -> QgsFillSymbol:
    outline = {"outline_color": "#202020", "outline_width": "0.4", "outline_style": "dash dot"}
    return QgsFillSymbol.createSimple({"color": fill_colour, **outline})


def create_area_renderer() -> QgsInvertedPolygonRenderer:
    """Return a renderer that fades the unsurveyed area, to distinguish it from intact paint."""
    renderer = QgsSingleSymbolRenderer(create_area_symbol("255,255,255,170"))
    return QgsInvertedPolygonRenderer.convertFromRenderer(renderer)
