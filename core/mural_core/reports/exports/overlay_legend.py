"""The panel below an overlay: title, legend entries, scale bar and warnings."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

# The Chinese fonts of Linux, Windows and macOS. Pillow searches the system font directories.
FONT_NAMES = ("NotoSansCJK-Regular.ttc", "msyh.ttc", "Hiragino Sans GB.ttc", "DejaVuSans.ttf")
WARNING_COLOUR = "#b00020"


class LegendEntry(NamedTuple):
    """One line of the legend. It has no swatch if `colour` is None."""

    colour: tuple[int, ...] | None
    text: str


@dataclass(frozen=True)
class OverlayLegend:
    """The content of the panel. `unscaled_label` replaces the scale bar without a pixel size."""

    title: str
    entries: list[LegendEntry]
    warnings: list[str]
    pixel_size_m: float | None
    unscaled_label: str


def render_legend(legend: OverlayLegend, image_width_px: int) -> Image.Image:
    """Return the panel, at least `image_width_px` wide and with a font size proportional to it."""
    em = max(image_width_px // 64, 16)
    font, line_height = _load_font(em), em * 3 // 2
    entries = [LegendEntry(None, legend.title), *legend.entries]
    # A name can contain a line break, which Pillow cannot measure.
    lines = [LegendEntry(colour, " ".join(text.split())) for colour, text in entries]
    warnings = [" ".join(text.split()) for text in legend.warnings]
    text_width = max(int(font.getlength(text)) for _, text in lines) + 4 * em
    max_bar_width = max(image_width_px // 4, 8 * em)
    warning_width = max((int(font.getlength(text)) for text in warnings), default=0) + 2 * em
    width = max(image_width_px, text_width + max_bar_width + em, warning_width)
    height = line_height * (len(lines) + len(warnings)) + em
    panel = Image.new("RGB", (width, height), "white")
    draw = ImageDraw.Draw(panel)
    for index, (colour, text) in enumerate(lines):
        centre_y = line_height * index + em
        if colour:
            draw.rectangle((em, centre_y - em // 2, 2 * em, centre_y + em // 2), colour)
        draw.text((em * 5 // 2 if index else em, centre_y), text, "black", font, "lm")
    for index, text in enumerate(warnings, len(lines)):
        draw.text((em, line_height * index + em), text, WARNING_COLOUR, font, "lm")
    right, scale_label = width - em, legend.unscaled_label
    if legend.pixel_size_m:
        bar_length_m = _round_down_length(max_bar_width * legend.pixel_size_m)
        bar_width = round(bar_length_m / legend.pixel_size_m)
        draw.rectangle((right - bar_width + 1, 2 * em, right, em * 7 // 3), "black")
        scale_label = f"{bar_length_m:g} m" if bar_length_m >= 1 else f"{bar_length_m * 1000:g} mm"
    draw.text((right, em), scale_label, "black", font, "rm")
    return panel


def _load_font(size_px: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in FONT_NAMES:
        with suppress(OSError):
            return ImageFont.truetype(name, size_px)
    return ImageFont.load_default(size_px)


def _round_down_length(max_length: float) -> float:
    """Return the largest of 1, 2 or 5 times a power of ten that is at most `max_length`."""
    power = 10.0 ** math.floor(math.log10(max_length))
    return max(step for step in (1, 2, 5) if step * power <= max_length * (1 + 1e-9)) * power
