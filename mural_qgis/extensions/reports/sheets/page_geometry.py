"""The size of a page, and the rectangles of its map, legend and other items."""

from __future__ import annotations

from dataclasses import dataclass

from qgis.PyQt.QtCore import QRectF
from qgis.PyQt.QtXml import QDomDocument

PAPER_SIZES_MM = {"A4": (297, 210), "A3": (420, 297), "A2": (594, 420), "A1": (841, 594)}


@dataclass(frozen=True)
class PageGeometry:
    """A page's layout.

    Attributes:
        item_rects: In mm, by layout item id. `key_plan` is optional, and with a template so are
            `title` and `title_block`.
        template: A custom template's other items, which are copied onto each page.
    """

    width_mm: float
    height_mm: float
    item_rects: dict[str, QRectF]
    template: QDomDocument | None = None

    @property
    def size_factor(self) -> float:
        return _compute_size_factor(self.width_mm, self.height_mm)


def _compute_size_factor(width_mm: float, height_mm: float) -> float:
    """Return the size of text and margins relative to A3. It is sublinear in the page size."""
    return (max(width_mm, height_mm) / PAPER_SIZES_MM["A3"][0]) ** 0.65


def split_vertically(rect: QRectF, upper_fraction: float) -> tuple[QRectF, QRectF]:
    """Return the upper `upper_fraction` of `rect`, and the remainder."""
    upper_height = rect.height() * upper_fraction
    upper = rect.adjusted(0, 0, 0, upper_height - rect.height())
    return upper, rect.adjusted(0, upper_height, 0, 0)


def build_default_geometry(paper_size: str, is_portrait: bool) -> PageGeometry:
    width, height = PAPER_SIZES_MM[paper_size][:: -1 if is_portrait else 1]
    factor = _compute_size_factor(width, height)
    margin, sidebar_width, gap = 12 * factor, 98 * factor, 4 * factor
    sidebar_left, bottom = width - margin - sidebar_width, height - margin
    rects = {"title": QRectF(sidebar_left, margin, sidebar_width, 17 * factor)}
    for item_id, item_height in (("title_block", 76 * factor), ("scale_bar", 11 * factor)):
        rects[item_id] = QRectF(sidebar_left, bottom - item_height, sidebar_width, item_height)
        bottom = rects[item_id].top() - gap
    legend_top = rects["title"].bottom() + gap / 2
    rects["legend"] = QRectF(sidebar_left, legend_top, sidebar_width, bottom - legend_top)
    # The gaps to the left of the map and below it hold the grid's annotations.
    map_left, notices_height = margin + gap, (42 if is_portrait else 27) * factor
    map_width, notices_top = sidebar_left - map_left - 2 * gap, height - margin - notices_height
    rects["map"] = QRectF(map_left, margin, map_width, notices_top - margin - 1.5 * gap)
    rects["notices"] = QRectF(map_left, notices_top, map_width, notices_height)
    return PageGeometry(width, height, rects)
