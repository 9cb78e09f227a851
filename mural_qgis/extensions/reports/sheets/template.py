"""Custom QGIS layout templates, whose item ids determine where each part of a sheet goes."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsLayout,
    QgsLayoutItem,
    QgsLayoutItemGroup,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemPage,
    QgsLayoutItemPicture,
    QgsLayoutItemRegistry,
    QgsLayoutItemScaleBar,
    QgsLayoutPoint,
    QgsProcessingException,
    QgsProject,
    QgsReadWriteContext,
    QgsUnitTypes,
)
from qgis.PyQt.QtCore import QRectF
from qgis.PyQt.QtXml import QDomDocument

from ....base.resources import tr
from .page_geometry import PageGeometry, split_vertically
from .page_items import GENERATED_PROPERTY, escape_label_text

# If no item has one of these ids, the largest item of its type is the placeholder.
ITEM_TYPE_BY_ID = {
    "map": QgsLayoutItemMap,
    "legend": QgsLayoutItemLegend,
    "scale_bar": QgsLayoutItemScaleBar,
}
PLACEHOLDER_IDS = (*ITEM_TYPE_BY_ID, "title", "title_block", "notices", "key_plan")
MIN_MAP_SIZE_MM = 100
GRID_ANNOTATION_MM = 6
MAP_TYPE_CODE = int(QgsLayoutItemRegistry.ItemType.LayoutMap)


def _list_items(layout: QgsLayout) -> list[QgsLayoutItem]:
    items = [item for item in layout.items() if isinstance(item, QgsLayoutItem)]
    return [item for item in items if not isinstance(item, (QgsLayoutItemPage, QgsLayoutItemGroup))]


def _find_placeholder(items: list[QgsLayoutItem], item_id: str) -> QgsLayoutItem | None:
    """Return the largest match, and among equal ones that on the earliest page."""
    item_type = ITEM_TYPE_BY_ID.get(item_id, ())
    matches = [item for item in items if item.id() == item_id]
    matches = matches or [item for item in items if isinstance(item, item_type)]
    return max(
        sorted(matches, key=QgsLayoutItem.page),
        key=lambda item: item.rect().width() * item.rect().height(),
        default=None,
    )


def _set_missing_extents(document: QDomDocument) -> None:
    """A map that was added in an empty project has no extent, and would load with zero height."""
    nodes = document.elementsByTagName("LayoutItem")
    for item in (nodes.at(index).toElement() for index in range(nodes.count())):
        extent = item.firstChildElement("Extent")
        is_empty = extent.attribute("xmin") == extent.attribute("xmax")
        if item.attribute("type") == str(MAP_TYPE_CODE) and is_empty:
            item.removeChild(extent)
            extent = item.appendChild(document.createElement("Extent")).toElement()
            for name, length in zip(("xmax", "ymax"), item.attribute("size").split(",")):
                extent.setAttribute(name, length)


def _load_layout(path: Path, project: QgsProject) -> QgsLayout:
    layout, document, context = QgsLayout(project), QDomDocument(), QgsReadWriteContext()
    is_xml = path.is_file() and document.setContent(path.read_bytes())[0]
    if not (is_xml and document.documentElement().tagName() == "Layout"):
        raise QgsProcessingException(
            tr("{} is not a layout template. Save one from the layout designer.").format(path)
        )
    context.setPathResolver(project.pathResolver())
    _set_missing_extents(document)
    layout.loadFromTemplate(document, context)
    layout.setUnits(QgsUnitTypes.LayoutUnit.LayoutMillimeters)
    layout.refresh()
    return layout


def _serialize_static_items(items: list[QgsLayoutItem]) -> QDomDocument:
    """Return a template of `items` on page 0, without north arrows and generated content."""
    document = QDomDocument()
    root = document.appendChild(document.createElement("Layout")).toElement()
    for item in sorted(items, key=lambda item: item.zValue()):
        # A picture item linked to a map is a north arrow, and a wall has no north.
        is_north_arrow = isinstance(item, QgsLayoutItemPicture) and item.linkedMap()
        is_generated = item.customProperty(GENERATED_PROPERTY) and not item.id()
        if not (is_north_arrow or is_generated):
            item.attemptMove(QgsLayoutPoint(item.pagePos()), False, False, 0)
            item.writeXml(root, document, QgsReadWriteContext())
            if hasattr(item, "multiFrame"):  # a table or HTML frame stores its content separately
                item.multiFrame().writeXml(root, document, QgsReadWriteContext())
    return document


def read_template(path: Path, project: QgsProject) -> PageGeometry:
    """Return the geometry and static items of the template's page that has the map.

    Raises:
        QgsProcessingException: `path` is not a template, or lacks a legend or a large enough map.
    """
    layout = _load_layout(path, project)
    main_map = _find_placeholder(_list_items(layout), "map")
    items = [item for item in _list_items(layout) if main_map and item.page() == main_map.page()]
    placeholders = {
        item_id: item for item_id in PLACEHOLDER_IDS if (item := _find_placeholder(items, item_id))
    }
    rects = {
        item_id: QRectF(item.pagePos(), item.rect().size())
        for item_id, item in placeholders.items()
    }
    map_rect = rects.get("map", QRectF())
    if "legend" not in rects or min(map_rect.width(), map_rect.height()) < MIN_MAP_SIZE_MM:
        message = tr("The template {} needs a legend, and a map of at least {} mm a side.")
        raise QgsProcessingException(message.format(path, MIN_MAP_SIZE_MM))
    # Every sheet needs notices and a scale bar. They take space from placeholders, so that they
    # cover no other item.
    if "notices" not in rects:
        rects["map"], remainder = split_vertically(map_rect, 0.84)
        rects["notices"] = remainder.adjusted(0, GRID_ANNOTATION_MM, 0, 0)
    if "scale_bar" not in rects:
        rects["legend"], rects["scale_bar"] = split_vertically(rects["legend"], 0.88)
    template = _serialize_static_items(
        [item for item in items if item not in placeholders.values()]
    )
    page_rect = layout.pageCollection().page(placeholders["map"].page()).rect()
    return PageGeometry(page_rect.width(), page_rect.height(), rects, template)


def add_template_items(
    layout: QgsLayout, template: QDomDocument, page_index: int, fields: dict[str, str]
) -> None:
    """Copy the template's items onto a page. A label whose id is in `fields` gets that text."""
    items, _ = layout.loadFromTemplate(template, QgsReadWriteContext(), False)
    for item in items:
        item.attemptMove(QgsLayoutPoint(item.pos()), False, False, page_index)
        if isinstance(item, QgsLayoutItemLabel) and item.id() in fields:
            item.setText(escape_label_text(fields[item.id()]))
