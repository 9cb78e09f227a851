"""Building one print layout from a sheet specification, page by page."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsLayoutItemMap,
    QgsLayoutItemPage,
    QgsLayoutSize,
    QgsPrintLayout,
    QgsProject,
    QgsRectangle,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QMarginsF, QPointF, QRectF, QSizeF

from .chart import add_charts
from .layers import Spec, create_symbol, open_sheet_layers
from .maps import add_grid, add_map, add_overview_frame, add_scale_bar
from .page_geometry import PageGeometry, split_vertically
from .page_items import TRANSPARENT, PageItemFactory, create_fill_symbol
from .tables import SheetTable, add_tables
from .template import add_template_items
from .text_metrics import TEXT_COLOUR, TextStyle, iter_font_sizes

# Keys of a specification's `captions`, and ids of a template's labels.
SIGNER_FIELDS = ("drawn", "checked", "approved")
TITLE_FIELDS = ("site", "cave", "wall", "survey", "model", "scale", "sheet", "issued")
WARNING_COLOUR = "#b00020"
CAPTION_HEIGHT_MM = 9


class LayoutBuilder:
    """Owns a layout and its layers until `add_to_project`. Use it on the main thread only.

    Args:
        sheet_spec: The result of `mural draft`.
        layer_directory: Where the engine wrote the layers.
        geometries: One for each `--frame` that the engine was given, in that order.
        signers: The names for `SIGNER_FIELDS`.
        fade_fraction: How much the mosaics are lightened, from 0 to 1.
    """

    def __init__(
        self,
        project: QgsProject,
        sheet_spec: Spec,
        layer_directory: Path,
        geometries: list[PageGeometry],
        signers: dict[str, str],
        fade_fraction: float,
    ) -> None:
        self._project, self._spec = project, sheet_spec
        self._geometries, self._signers = geometries, signers
        self._layers = open_sheet_layers(sheet_spec, layer_directory, fade_fraction)
        self._crs = QgsCoordinateReferenceSystem.fromWkt(sheet_spec["crs"])
        self.layout = QgsPrintLayout(project)
        self.layout.undoStack().blockCommands(True)

    def add_page(self, index: int) -> None:
        page = self._spec["pages"][index]
        geometry, page_item = self._geometries[page["frame"]], QgsLayoutItemPage(self.layout)
        page_item.setPageSize(QgsLayoutSize(geometry.width_mm, geometry.height_mm))
        self.layout.pageCollection().addPage(page_item)
        factory = PageItemFactory(self.layout, index, geometry.size_factor)
        rects, fields = dict(geometry.item_rects), page["fields"] | self._signers
        if geometry.template:
            label_texts = fields | {"heading": page["title"]}
            add_template_items(self.layout, geometry.template, index, label_texts)
        else:
            margins = QMarginsF(*[7 * factory.size_factor] * 4)
            border_rect = QRectF(0, 0, geometry.width_mm, geometry.height_mm) - margins
            border_symbol = create_fill_symbol(TRANSPARENT, TEXT_COLOUR, 0.5)
            factory.add_shape(border_symbol, border_rect, "border")
        if page["key_plan"] and "key_plan" not in rects:
            rects["legend"], rects["key_plan"] = split_vertically(rects["legend"], 0.68)
        if page["maps"]:
            self._add_maps(factory, page, rects)
        else:
            self._add_summary(factory, page, rects["map"])
        if page["legends"]:
            legends = list(map(self._build_table, page["legends"]))
            add_tables(factory, legends, rects["legend"], 8, "legend")
        if "title" in rects:
            style = TextStyle(15 * factory.size_factor, is_bold=True)
            factory.add_label(page["title"], rects["title"], style, item_id="title")
        if "title_block" in rects:
            self._add_title_block(factory, fields, rects["title_block"])
        _add_notices(factory, page, rects["notices"])

    def _build_table(self, table_spec: Spec) -> SheetTable:
        return SheetTable(
            headings=table_spec["headings"],
            cells=table_spec["cells"],
            alignments=table_spec["sides"],
            symbols=[
                [create_symbol(self._spec["symbols"][key]) for key in row_keys]
                for row_keys in table_spec["symbols"]
            ],
            bold_rows=table_spec["totals"],
        )

    def _add_summary(self, factory: PageItemFactory, page: Spec, rect: QRectF) -> None:
        table_rect, size_pt = (split_vertically(rect, 0.6)[0], 10) if page["charts"] else (rect, 9)
        table_height = add_tables(factory, [self._build_table(page["table"])], table_rect, size_pt)
        add_charts(factory, page["charts"], rect.adjusted(0, table_height, 0, 0))

    def _add_map(
        self, factory: PageItemFactory, map_spec: Spec, rect: QRectF, item_id: str = ""
    ) -> QgsLayoutItemMap:
        layers = [self._layers[key] for key in map_spec["layers"]]
        return add_map(factory, rect, layers, self._crs, QgsRectangle(*map_spec["extent"]), item_id)

    def _add_maps(self, factory: PageItemFactory, page: Spec, rects: dict[str, QRectF]) -> None:
        frame, factor = rects["map"], factory.size_factor
        if len(page["maps"]) == 1:
            main_map = self._add_map(factory, page["maps"][0], frame, "map")
            if page["grid_m"]:
                add_grid(main_map, page["grid_m"], factor)
        else:
            for map_spec, rect in zip(page["maps"], _iter_map_pair_rects(page, frame)):
                main_map = self._add_map(factory, map_spec, rect)
                width, top = max(rect.width(), frame.width() / 4), rect.top() - CAPTION_HEIGHT_MM
                caption_rect = QRectF(rect.left(), top, width, CAPTION_HEIGHT_MM - 1)
                style = TextStyle(11 * factor, is_bold=True)
                factory.add_label(map_spec["caption"], caption_rect, style)
        if page["grid_m"]:
            add_scale_bar(factory, rects["scale_bar"], main_map)
        if page["key_plan"]:
            caption_rect, rect = split_vertically(rects["key_plan"], 0.13)
            caption = self._spec["captions"]["key_plan"]
            factory.add_label(caption, caption_rect, TextStyle(7 * factor))
            key_plan = self._add_map(factory, page["key_plan"], rect, "key_plan")
            key_plan.zoomToExtent(key_plan.extent().scaled(1.06))
            key_plan.setFrameEnabled(False)
            add_overview_frame(key_plan, main_map)

    def _add_title_block(
        self, factory: PageItemFactory, fields: dict[str, str], rect: QRectF
    ) -> None:
        captions, factor = self._spec["captions"], factory.size_factor
        metadata_table = SheetTable(
            headings=[],
            cells=[[captions[name], fields[name] or "–"] for name in TITLE_FIELDS],
            alignments=["left"] * 2,
            column_weights=[3, 7],
        )
        signature_table = SheetTable(
            headings=["", captions["person"], captions["signature"], captions["date"]],
            cells=[[captions[name], fields[name], "", ""] for name in SIGNER_FIELDS],
            alignments=["left"] * 4,
            column_weights=[3, 2.6, 2.6, 1.8],
            min_row_height_mm=rect.height() / 12.5,
        )
        tables = [metadata_table, signature_table]
        add_tables(factory, tables, rect, 7.5, "title_block", is_joined=True)
        footer_rect = QRectF(rect.left(), rect.bottom() + 0.5, rect.width(), 3.5 * factor)
        footer_style = TextStyle(5.5 * factor, colour="#606060")
        factory.add_label(self._spec["software"], footer_rect, footer_style, "right")

    def add_to_project(self, name: str) -> None:
        """Transfer the layout to the project, with its layers in a hidden group called `name`."""
        group = self._project.layerTreeRoot().addGroup(name)
        group.setItemVisibilityChecked(False)
        group.setExpanded(False)
        for layer in self._layers.values():
            self._project.addMapLayer(layer, False)
            group.addLayer(layer).setExpanded(False)
        self.layout.setName(name)
        self.layout.undoStack().blockCommands(False)
        self._project.layoutManager().addLayout(self.layout)

    def delete_layout(self) -> None:
        for qt_object in (self.layout, *self._layers.values()):
            sip.delete(qt_object)


def _iter_map_pair_rects(page: Spec, frame: QRectF) -> Iterator[QRectF]:
    """Yield the rectangles of two maps, each centred in its half of `frame`."""
    extent = QgsRectangle(*page["maps"][0]["extent"])
    size_mm = QSizeF(extent.width(), extent.height()) * (1000 / page["denominator"])
    for fraction in (0.25, 0.75):
        x_fraction, y_fraction = (0.5, fraction) if page["is_stacked"] else (fraction, 0.5)
        x, y = frame.width() * x_fraction, frame.height() * y_fraction + CAPTION_HEIGHT_MM / 2
        rect = QRectF(QPointF(), size_mm)
        rect.moveCenter(frame.topLeft() + QPointF(x, y))
        yield rect


def _add_notices(factory: PageItemFactory, page: Spec, rect: QRectF) -> None:
    """Add the warnings, bold and boxed so that they stand out in greyscale, and then the notes."""
    padding, texts = 1.2 * factory.size_factor, (page["warnings"], page["notes"])
    text_width = (rect.width() - 2 * padding) * 0.98
    for size_pt in iter_font_sizes(8 * factory.size_factor):
        warning_style = TextStyle(size_pt, is_bold=True, colour=WARNING_COLOUR)
        styles = warning_style, TextStyle(size_pt * 0.88)
        heights = [
            style.measure_height_mm(style.wrap_text(text, text_width)) + 2 * padding if text else 0
            for style, text in zip(styles, texts)
        ]
        if sum(heights) <= rect.height():
            break
    factory.add_shape(create_fill_symbol(TRANSPARENT), rect, "notices")
    top = rect.top()
    for style, text, height in zip(styles, texts, heights):
        box = QRectF(rect.left(), top, rect.width(), height)
        if text and style is warning_style:
            factory.add_shape(create_fill_symbol("white", WARNING_COLOUR, 0.35), box)
        if text:
            factory.add_label(text, box.adjusted(padding, 0, -padding, 0), style)
        top += height
