"""Selection of a standard map scale for a wall, and its division into sheets."""

import math
import re
from dataclasses import dataclass

import shapely

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.parsing import normalize_text

Bounds = tuple[float, float, float, float]
"""Left, bottom, right and top."""
FrameSize = tuple[float, float]
"""The width and height of a map frame on paper, in mm."""

SCALE_STEPS, LENGTH_STEPS = (1, 2, 2.5, 5, 10), (1, 2, 5, 10)
MARGIN_MM, OVERLAP_MM = 2, 10
MAX_SHEET_COUNT = 200


@dataclass(frozen=True)
class MapLayout:
    """The frame, scale and sheets of one wall.

    Attributes:
        frame_index: The selected one of the available frame sizes.
        denominator: The N of the scale 1:N.
        tiles: The extent of each sheet by name ("A1", "A2"...), in row-major order.
    """

    frame_index: int
    denominator: float
    tiles: dict[str, Bounds]

    def convert_paper_mm(self, paper_mm: float) -> float:
        """Return the length on the wall, in map units, of `paper_mm` on the sheet."""
        return paper_mm / 1000 * self.denominator


def round_up_to_step(value: float, steps: tuple[float, ...] = LENGTH_STEPS) -> float:
    """Return the smallest product of a step and a power of ten that is at least `value`."""
    power = 10.0 ** math.floor(math.log10(value))
    step = min(step for step in steps if step * power >= value * (1 - 1e-9))
    return float(f"{step * power:.3g}")


def parse_scale(text: str) -> float | None:
    """Return the denominator of a scale such as `1:20`, `1/20` or `20`, or None for blank text."""
    normalized = re.sub(r"\s", "", normalize_text(text)).replace("∶", ":")
    if not normalized:
        return None
    match = re.fullmatch(r"(?:(\d+(?:\.\d+)?)[:/])?(\d+(?:\.\d+)?)", normalized)
    if not (match and float(match[1] or 1) and float(match[2])):
        raise MuralError(
            "invalid_map_scale",
            localize("'{scale}' is not a map scale. Write it as in 1:20.", scale=text),
        )
    return float(match[2]) / float(match[1] or 1)


def format_scale(denominator: float) -> str:
    return f"1:{denominator:.10g}" if denominator >= 1 else f"{1 / denominator:.4g}:1"


def choose_map_layout(
    region: shapely.Geometry,
    frame_sizes: list[FrameSize],
    denominator: float | None,
    is_true_scale: bool = True,
    steps: tuple[float, ...] = SCALE_STEPS,
) -> MapLayout:
    """Return the layout with the fewest sheets, then the largest scale, then the first frame.

    Args:
        denominator: The requested scale. None selects the largest of `steps` that fits one sheet.
        is_true_scale: If False, the region fills one frame and `denominator` is ignored.

    Raises:
        MuralError: The scale needs more than MAX_SHEET_COUNT sheets.
    """
    left, bottom, right, top = region.bounds
    layouts = []
    for index, frame_size in enumerate(frame_sizes):
        width_mm, height_mm = (size_mm - 2 * MARGIN_MM for size_mm in frame_size)
        selected = 1000 * max((right - left) / width_mm, (top - bottom) / height_mm)
        if is_true_scale:
            # Enlargements use LENGTH_STEPS, because 2.5:1 and 4:1 are not standard scales.
            allowed_steps = steps if selected > 1 else LENGTH_STEPS
            selected = denominator or round_up_to_step(selected, allowed_steps)
        layouts.append(MapLayout(index, selected, _split_region(region, frame_size, selected)))
    return min(layouts, key=lambda layout: (len(layout.tiles), layout.denominator))


def _split_region(
    region: shapely.Geometry, frame_size: FrameSize, denominator: float
) -> dict[str, Bounds]:
    """Return the tiles of a grid centred on `region` that intersect it."""
    left, bottom, right, top = region.bounds
    width, height, overlap = (size_mm / 1000 * denominator for size_mm in (*frame_size, OVERLAP_MM))
    stride_x, stride_y = width - overlap, height - overlap
    column_count = max(math.ceil((right - left - overlap) / stride_x - 1e-9), 1)
    row_count = max(math.ceil((top - bottom - overlap) / stride_y - 1e-9), 1)
    if column_count * row_count > MAX_SHEET_COUNT:
        raise MuralError(
            "too_many_sheets",
            localize(
                "At {scale} a wall needs {sheet_count} sheets, and the limit is {limit}. Choose a "
                "smaller scale or larger paper.",
                scale=format_scale(denominator),
                sheet_count=column_count * row_count,
                limit=MAX_SHEET_COUNT,
            ),
        )
    origin_x = (left + right - width - (column_count - 1) * stride_x) / 2
    origin_y = (bottom + top + height + (row_count - 1) * stride_y) / 2
    tiles = {}
    for row in range(row_count):
        row_name = chr(ord("A") + row % 26) * (row // 26 + 1)
        for column in range(column_count):
            x, y = origin_x + column * stride_x, origin_y - row * stride_y
            bounds = x, y - height, x + width, y
            if region.intersects(shapely.box(*bounds)):
                tiles[f"{row_name}{column + 1}"] = bounds
    return tiles
