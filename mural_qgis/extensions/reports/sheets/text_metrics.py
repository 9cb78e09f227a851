"""The sheets' font, and the measurement and wrapping of text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from qgis.core import QgsTextFormat
from qgis.PyQt.QtGui import QColor, QFont, QFontInfo, QFontMetricsF, QTextLayout, QTextOption

# With a Latin font, Qt's fallback for Chinese characters may be a Japanese font.
FONT_FAMILIES = ("Noto Sans CJK SC", "Source Han Sans SC", "Microsoft YaHei", "PingFang SC")
MM_PER_POINT = 25.4 / 72
REFERENCE_SIZE_PX = 200  # text is measured at this size, and the result is scaled
TEXT_COLOUR = "#1a1a1a"


@cache
def _find_font_family() -> str:
    installed = (name for name in FONT_FAMILIES if QFontInfo(QFont(name)).family() == name)
    return next(installed, QFont().family())


@cache
def _get_reference_font(is_bold: bool) -> QFont:
    font = QFont(_find_font_family())
    font.setPixelSize(REFERENCE_SIZE_PX)
    font.setBold(is_bold)
    # Shaping substitutes digit glyphs that have no Unicode mapping, so PDF search misses them.
    font.setStyleStrategy(QFont.StyleStrategy.PreferNoShaping)
    return font


def has_chinese_font() -> bool:
    return QFontMetricsF(_get_reference_font(False)).inFontUcs4(ord("窟"))


@dataclass(frozen=True)
class TextStyle:
    size_pt: float
    is_bold: bool = False
    colour: str = TEXT_COLOUR

    def create_font(self) -> QFont:
        font = QFont(_get_reference_font(self.is_bold))
        font.setPointSizeF(self.size_pt)
        return font

    def create_text_format(self) -> QgsTextFormat:
        text_format = QgsTextFormat()
        text_format.setFont(self.create_font())
        text_format.setSize(self.size_pt)
        text_format.setColor(QColor(self.colour))
        return text_format

    @property
    def _mm_per_px(self) -> float:
        return self.size_pt * MM_PER_POINT / REFERENCE_SIZE_PX

    def measure_width_mm(self, text: str) -> float:
        metrics = QFontMetricsF(_get_reference_font(self.is_bold))
        return max(map(metrics.horizontalAdvance, text.split("\n"))) * self._mm_per_px

    def measure_height_mm(self, text: str) -> float:
        line_spacing_px = QFontMetricsF(_get_reference_font(self.is_bold)).lineSpacing()
        return (text.count("\n") + 1) * line_spacing_px * self._mm_per_px

    def wrap_text(self, text: str, width_mm: float) -> str:
        """Insert line breaks. QGIS itself wraps only at spaces, and Chinese text has none."""
        return "\n".join(
            line
            for paragraph in text.split("\n")
            for line in self._wrap_paragraph(paragraph, width_mm)
        )

    def _wrap_paragraph(self, paragraph: str, width_mm: float) -> Iterator[str]:
        if self.measure_width_mm(paragraph) <= width_mm + 1e-6:
            yield paragraph
            return
        utf16 = paragraph.encode("utf-16-le")  # Qt's offsets count UTF-16 code units
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        layout = QTextLayout(paragraph, _get_reference_font(self.is_bold))
        layout.setTextOption(option)
        layout.beginLayout()
        while (line := layout.createLine()).isValid():
            line.setLineWidth(width_mm / self._mm_per_px)
            start = 2 * line.textStart()
            yield utf16[start : start + 2 * line.textLength()].decode("utf-16-le").rstrip()
        layout.endLayout()


def iter_font_sizes(max_size_pt: float) -> Iterator[float]:
    """Yield decreasing sizes to try. Text that does not fit is scaled down, never truncated."""
    return (max_size_pt * 0.95**step for step in range(60))
