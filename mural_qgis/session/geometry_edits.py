"""Drawing and modifying findings and the surveyed area.

Each function writes to the layer's edit buffer, as QGIS's own tools do, and `Autosave` commits it.
They raise `EditError` if the layer is read-only or the geometry is unusable.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsFeature,
    QgsGeometry,
    QgsProject,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)

from ..base.resources import tr
from ..catalog.reader import SurveyRecord
from ..catalog.writer import EditError
from ..layers.attribute_form import get_reviewer
from .catalog_session import get_read_only_message

SetOperation = Callable[[QgsGeometry, QgsGeometry], QgsGeometry]


def start_editing(layer: QgsVectorLayer) -> None:
    if not (layer.isEditable() or layer.startEditing()):
        raise EditError(get_read_only_message())


@contextmanager
def _edit_command(layer: QgsVectorLayer) -> Iterator[None]:
    start_editing(layer)
    layer.beginEditCommand(layer.name())
    try:
        yield
    finally:
        layer.endEditCommand()
    layer.triggerRepaint()


def _to_multipolygon(geometry: QgsGeometry) -> QgsGeometry:
    """Return a valid MultiPolygon, even for a self-intersecting ring."""
    multipolygon = geometry.makeValid().buffer(0, 1)
    if not multipolygon.area() > 0:
        raise EditError(tr("The resulting shape has no area."))
    multipolygon.convertToMultiType()
    return multipolygon


def add_feature(layer: QgsVectorLayer, geometry: QgsGeometry, class_key: str) -> None:
    """Add an accepted feature of class `class_key`, with `geometry` unchanged."""
    attributes = {layer.fields().indexOf("class"): class_key}
    feature = QgsVectorLayerUtils.createFeature(layer, geometry, attributes)
    feature["status"], feature["reviewed_by"] = "accepted", get_reviewer()
    with _edit_command(layer):
        layer.addFeature(feature)


def add_finding(layer: QgsVectorLayer, polygon: QgsGeometry, class_key: str) -> None:
    add_feature(layer, _to_multipolygon(polygon), class_key)


def buffer_crack_line(
    line: QgsGeometry, width: float, survey: SurveyRecord, crs: QgsCoordinateReferenceSystem
) -> QgsGeometry:
    """Return the outline of a crack along `line`, both in `crs`.

    Args:
        width: In true millimetres, or in pixels if `survey` has no scale.
    """
    line, planar_crs, project = QgsGeometry(line), crs, QgsProject.instance()
    if survey.has_real_crs:  # its units may be degrees, feet or Web Mercator's scaled metres
        wgs84 = QgsCoordinateReferenceSystem("EPSG:4326")
        centre = QgsCoordinateTransform(crs, wgs84, project).transform(line.boundingBox().center())
        planar_crs = QgsCoordinateReferenceSystem.fromProj(
            f"+proj=tmerc +lat_0={centre.y()!r} +lon_0={centre.x()!r} +datum=WGS84 +units=m"
        )
    line.transform(QgsCoordinateTransform(crs, planar_crs, project))
    width *= 0.001 if survey.is_scaled else survey.pixel_size
    outline = line.buffer(width / 2, 4, Qgis.EndCapStyle.Flat, Qgis.JoinStyle.Round, 2)
    outline.transform(QgsCoordinateTransform(planar_crs, crs, project))
    return outline


def merge_selected_findings(layer: QgsVectorLayer) -> None:
    """Merge into the largest finding, which keeps its uid, class and grades and joins the notes."""
    features = sorted(layer.getSelectedFeatures(), key=lambda feature: -feature.geometry().area())
    if len(features) < 2:
        raise EditError(tr("Select two or more findings to merge."))
    union = QgsGeometry.unaryUnion([feature.geometry().makeValid() for feature in features])
    merged_geometry, merged_fid = _to_multipolygon(union), features[0].id()
    with _edit_command(layer):
        layer.changeGeometry(merged_fid, merged_geometry)
        for name in ("note", "photo", "condition", "urgency"):
            if values := list(dict.fromkeys(filter(None, (feature[name] for feature in features)))):
                value = "; ".join(values) if name == "note" else values[0]
                layer.changeAttributeValue(merged_fid, layer.fields().indexOf(name), value)
        layer.deleteFeatures([feature.id() for feature in features[1:]])
    layer.removeSelection()


def _find_intersecting(
    layer: QgsVectorLayer, polygon: QgsGeometry, preferred_fids: list[int]
) -> list[QgsFeature]:
    """Return the findings that intersect `polygon`: only those in `preferred_fids`, if any do."""
    candidates = layer.getFeatures(polygon.boundingBox())
    features = [feature for feature in candidates if feature.geometry().intersects(polygon)]
    if not features:
        raise EditError(tr("The shape intersects no finding."))
    return [feature for feature in features if feature.id() in preferred_fids] or features


def add_to_finding(layer: QgsVectorLayer, polygon: QgsGeometry, preferred_fids: list[int]) -> None:
    """Unite `polygon` with the finding that it overlaps most."""
    polygon = _to_multipolygon(polygon)
    finding = max(
        _find_intersecting(layer, polygon, preferred_fids),
        key=lambda feature: feature.geometry().intersection(polygon).area(),
    )
    union = _to_multipolygon(finding.geometry().makeValid().combine(polygon))
    with _edit_command(layer):
        layer.changeGeometry(finding.id(), union)


def subtract_from_findings(
    layer: QgsVectorLayer, polygon: QgsGeometry, preferred_fids: list[int]
) -> None:
    """Subtract `polygon` from the findings that it intersects, and delete those that it covers."""
    polygon = _to_multipolygon(polygon)
    findings = _find_intersecting(layer, polygon, preferred_fids)
    with _edit_command(layer):
        for finding in findings:
            if (remainder := finding.geometry().makeValid().difference(polygon)).area() > 0:
                layer.changeGeometry(finding.id(), _to_multipolygon(remainder))
            else:
                layer.deleteFeature(finding.id())


def modify_surveyed_area(
    layer: QgsVectorLayer, survey: SurveyRecord, operation: SetOperation, polygon: QgsGeometry
) -> None:
    """Replace the surveyed area of `survey` with `operation(area, polygon)`."""
    area = layer.getFeature(survey.fid).geometry().makeValid()
    modified_area = _to_multipolygon(operation(area, _to_multipolygon(polygon)))
    with _edit_command(layer):
        layer.changeGeometry(survey.fid, modified_area)
