"""The `marks` of the survey on the map, as layers. Each edit is saved immediately."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import (
    QgsCoordinateTransform,
    QgsExpression,
    QgsFeature,
    QgsFillSymbol,
    QgsGeometry,
    QgsLineSymbol,
    QgsMarkerSymbol,
    QgsProcessingException,
    QgsProject,
    QgsProperty,
    QgsSymbol,
    QgsSymbolLayer,
    QgsVectorLayer,
)
from qgis.PyQt import sip

from ...base.resources import tr
from ...base.survey_ref import SurveyRef
from ...catalog.portable.database import connect
from ...catalog.reader import READ_TIMEOUT_S, get_class_name, load_contents
from ...catalog.writer import EditError
from ...layers.project_layers import open_layer, quote_sql_literal, save_layer
from ...session.context_protocol import ExtensionContext
from ...session.geometry_edits import start_editing

INTACT_CLASS, INTACT_COLOUR = "intact", "#39ff14"
# A QGIS layer has one geometry type, so the table is opened once for each.
GEOMETRY_TYPES = ("Point", "LineString", "Polygon")


class MarkClass(NamedTuple):
    name: str
    colour: str


def load_mark_classes(catalog: Path) -> dict[str, MarkClass]:
    """Return the classes that can be marked, by key: intact, and those that refine no other."""
    classes = {INTACT_CLASS: MarkClass(tr("Intact paint"), INTACT_COLOUR)}
    for record in load_contents(catalog).classes:
        if record["model_class"] in (None, "", record["class"]):
            colour = record["colour"] or "#ffffff"
            classes[record["class"]] = MarkClass(get_class_name(record), colour)
    return classes


def count_marks(catalog: Path) -> Counter[str]:
    """Count the marks of all walls, by class key."""
    with closing(connect(catalog, READ_TIMEOUT_S)) as db:
        return Counter(key for (key,) in db.execute("SELECT class FROM marks"))


def _create_symbol(geometry_type: str, classes: dict[str, MarkClass]) -> QgsSymbol:
    """Return one symbol with a data-defined colour, so that the legend has a single entry."""
    if geometry_type == "Point":
        symbol = QgsMarkerSymbol.createSimple({"outline_color": "white", "size": "2.6"})
    elif geometry_type == "LineString":
        symbol = QgsLineSymbol.createSimple({"width": "1", "capstyle": "round"})
    else:
        symbol = QgsFillSymbol.createSimple({"style": "b_diagonal", "outline_width": "0.7"})
    quote = QgsExpression.quotedString
    cases = " ".join(
        f"WHEN class = {quote(key)} THEN {quote(mark_class.colour)}"
        for key, mark_class in classes.items()
    )
    colour, symbol_layer = QgsProperty.fromExpression(f"CASE {cases} END"), symbol.symbolLayer(0)
    symbol_layer.setDataDefinedProperty(QgsSymbolLayer.Property.PropertyFillColor, colour)
    if geometry_type != "Point":
        symbol_layer.setDataDefinedProperty(QgsSymbolLayer.Property.PropertyStrokeColor, colour)
    return symbol


def _open_mark_layer(survey_ref: SurveyRef, geometry_type: str, name: str) -> QgsVectorLayer:
    wall, survey = quote_sql_literal(survey_ref.wall), quote_sql_literal(survey_ref.survey)
    # A mark without a survey belongs to its wall's latest.
    latest_survey = f"(SELECT max(survey) FROM surveys WHERE wall = {wall})"
    subset = f"wall = {wall} AND coalesce(nullif(survey, ''), {latest_survey}) = {survey}"
    layer = open_layer(survey_ref.catalog, f"marks|geometrytype={geometry_type}", subset)
    layer.setName(name)
    layer.renderer().setSymbol(_create_symbol(geometry_type, load_mark_classes(survey_ref.catalog)))
    return layer


class MarkLayers:
    """Adds and erases marks. Geometries are given in the map's CRS."""

    def __init__(self, canvas: Any, context: ExtensionContext) -> None:
        self._canvas, self._context = canvas, context
        self._layers: list[QgsVectorLayer] = []

    def load_layers(self) -> list[QgsVectorLayer]:
        """Return one layer for each of `GEOMETRY_TYPES`, adding them to the map if necessary."""
        if self._layers and not any(map(sip.isdeleted, self._layers)):
            return self._layers
        self.remove_layers()
        if (survey_ref := self._context.get_survey_ref()) and survey_ref.wall:
            names = (tr("Marked points"), tr("Marked strokes"), tr("Marked areas"))
            self._layers = [
                _open_mark_layer(survey_ref, geometry_type, name)
                for geometry_type, name in zip(GEOMETRY_TYPES, names)
            ]
            for layer in reversed(self._layers):
                self._context.add_layer(layer)
        return self._layers

    def remove_layers(self) -> None:
        """Remove the layers from the map, except any that has unsaved edits."""
        layer_ids = [
            layer.id()
            for layer in self._layers
            if not sip.isdeleted(layer) and not layer.isModified()
        ]
        QgsProject.instance().removeMapLayers(layer_ids)
        self._layers = []

    def add_mark(self, geometry: QgsGeometry, class_key: str) -> None:
        if (survey_ref := self._context.get_survey_ref()) and (layers := self.load_layers()):
            layer = next(layer for layer in layers if layer.geometryType() == geometry.type())
            features = []
            for part in self._transform_to_layer(geometry, layer).asGeometryCollection():
                feature = QgsFeature(layer.fields())
                feature["wall"], feature["survey"] = survey_ref.wall, survey_ref.survey
                feature["class"] = class_key
                feature.setGeometry(part)
                features.append(feature)
            self._commit_edit(layer, added_features=features)

    def erase_mark(self, region: QgsGeometry) -> None:
        """Delete one mark that intersects `region`: the newest point, else line, else polygon."""
        for layer in self.load_layers():
            layer_region = self._transform_to_layer(region, layer)
            candidates = layer.getFeatures(layer_region.boundingBox())
            fids = [mark.id() for mark in candidates if mark.geometry().intersects(layer_region)]
            if fids:
                self._commit_edit(layer, deleted_fids=[max(fids)])
                return

    def _transform_to_layer(self, geometry: QgsGeometry, layer: QgsVectorLayer) -> QgsGeometry:
        transformed, map_crs = QgsGeometry(geometry), self._canvas.mapSettings().destinationCrs()
        transformed.transform(QgsCoordinateTransform(map_crs, layer.crs(), QgsProject.instance()))
        return transformed

    def _commit_edit(
        self,
        layer: QgsVectorLayer,
        added_features: Sequence[QgsFeature] = (),
        deleted_fids: Sequence[int] = (),
    ) -> None:
        try:
            start_editing(layer)
            layer.addFeatures(list(added_features))
            layer.deleteFeatures(list(deleted_fids))
            save_layer(layer)
            layer.commitChanges()
        except (EditError, QgsProcessingException) as error:
            self._context.messages.show_warning(str(error))
        layer.triggerRepaint()
