"""Export of a layout page by page, so that QGIS handles events and cancellation in between."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsLayout,
    QgsLayoutExporter,
    QgsLayoutItem,
    QgsLayoutItemMap,
    QgsLayoutItemShape,
    QgsLayoutRenderContext,
    QgsProcessingException,
    QgsRenderContext,
)
from qgis.PyQt.QtCore import QMarginsF, QSizeF
from qgis.PyQt.QtGui import QPageSize, QPainter, QPdfWriter, QTransform
from qgis.PyQt.QtSvg import QSvgGenerator

from ....base.resources import TITLE, tr

SUPPORTED_SUFFIXES = (".pdf", ".png", ".svg")
DPI = 300
HEADER_BYTES = 4096  # the start of an exported file, whose metadata contains `TITLE`


def get_page_paths(path: Path, page_count: int) -> list[Path]:
    """Return one PDF path, or one image path for each page, numbered from the second on."""
    numbers = range(2, page_count + 1) if path.suffix.lower() != ".pdf" else ()
    return [path, *(path.with_name(f"{path.stem}_{number}{path.suffix}") for number in numbers)]


def check_replaceable(paths: list[Path]) -> None:
    """Refuse to replace a PNG, which may be a mosaic, or a numbered file, unless it is a sheet.

    The user has named the first of `paths`, so a PDF or SVG there may be replaced.
    """
    protected_paths = paths if paths[0].suffix.lower() == ".png" else paths[1:]
    for path in filter(Path.exists, protected_paths):
        with path.open("rb") as file:
            header = file.read(HEADER_BYTES)
        if header and TITLE.encode() not in header:
            message = tr("{} exists and is not a sheet, so it is kept. Choose another name.")
            raise QgsProcessingException(message.format(path))


def _needs_clipping(item: QgsLayoutItem) -> bool:
    is_patterned = isinstance(item, QgsLayoutItemShape) and item.symbol().symbolLayerCount() > 2
    return is_patterned or isinstance(item, QgsLayoutItemMap)


class LayoutExporter:
    """Writes pages in order to `paths`, from `get_page_paths`. Use it on the main thread only."""

    def __init__(self, layout: QgsLayout, paths: list[Path], title: str) -> None:
        self._layout, self._paths, self._title = layout, paths, title
        self._exporter, self._painter = QgsLayoutExporter(layout), QPainter()
        context = layout.renderContext()
        context.setDpi(DPI)
        context.setFlag(QgsLayoutRenderContext.Flag.FlagForceVectorOutput, True)
        context.setFlag(QgsLayoutRenderContext.Flag.FlagUseAdvancedEffects, False)
        # Not as outlines, so that the text can be searched and copied.
        context.setTextRenderFormat(QgsRenderContext.TextFormatAlwaysText)

    def export_page(self, index: int) -> None:
        size_mm = self._layout.pageCollection().page(index).rect().size()
        writers = {".pdf": self._write_pdf, ".png": self._write_png, ".svg": self._write_svg}
        if not writers[self._paths[0].suffix.lower()](index, size_mm):
            raise QgsProcessingException(
                tr("Page {} could not be written. Check the free space.").format(index + 1)
            )

    def _write_pdf(self, index: int, size_mm: QSizeF) -> bool:
        if index == 0:
            self._pdf_writer = QPdfWriter(str(self._paths[0]))
            self._pdf_writer.setResolution(DPI)
            self._pdf_writer.setTitle(self._title)
            self._pdf_writer.setCreator(TITLE)
        writer, policy = self._pdf_writer, QPageSize.SizeMatchPolicy.ExactMatch
        writer.setPageSize(QPageSize(size_mm, QPageSize.Unit.Millimeter, "", policy))
        writer.setPageMargins(QMarginsF())
        is_ready = writer.newPage() if index else self._painter.begin(writer)
        if is_ready:
            self._exporter.renderPage(self._painter, index)
        return is_ready

    def _write_png(self, index: int, size_mm: QSizeF) -> bool:
        image = self._exporter.renderPageToImage(index, dpi=DPI)
        image.setText("Software", TITLE)
        return image.save(str(self._paths[index]))

    def _write_svg(self, index: int, size_mm: QSizeF) -> bool:
        """Qt writes no clip paths to an SVG, so maps and patterns are embedded as images."""
        image, svg = self._exporter.renderPageToImage(index, dpi=DPI), QSvgGenerator()
        svg.setFileName(str(self._paths[index]))
        svg.setResolution(DPI)
        svg.setSize(image.size())
        svg.setViewBox(image.rect())
        svg.setTitle(self._title)
        svg.setDescription(TITLE)
        if image.isNull() or not self._painter.begin(svg):
            return False
        pages = self._layout.pageCollection()
        rasterized_items = list(filter(_needs_clipping, pages.itemsOnPage(index)))
        for item in rasterized_items:
            item.setExcludeFromExports(True)
        self._exporter.renderPage(self._painter, index)
        px_per_mm = image.width() / size_mm.width()
        mm_to_px = QTransform.fromScale(px_per_mm, px_per_mm)
        for item in rasterized_items:
            item.setExcludeFromExports(False)
            rect_mm = item.sceneBoundingRect().translated(-pages.page(index).pos())
            rect_px = mm_to_px.mapRect(rect_mm).toAlignedRect() & image.rect()
            self._painter.drawImage(rect_px, image.copy(rect_px))
        return self._painter.end()

    def close(self) -> None:
        if self._painter.isActive():
            self._painter.end()
        self._pdf_writer = None  # destroying the writer closes its file
