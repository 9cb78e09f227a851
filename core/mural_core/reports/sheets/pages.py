"""The content of a page, and its serialization. The plugin reads the keys of `to_json`."""

from dataclasses import dataclass, field
from typing import Any

from mural_core.base.i18n import LocalizedText, join_sentences
from mural_core.base.table_format import Row, build_table, format_number
from mural_core.reports.labels import HEADINGS
from mural_core.reports.sheets.map_scale import Bounds


@dataclass(frozen=True)
class PageTable:
    """A table or a legend.

    Attributes:
        alignments: `left` or `right` for each column.
        symbol_keys: For each row, the symbols drawn before it.
        total_row_indices: The rows to emphasize.
    """

    headings: list[str]
    cells: list[list[str]]
    alignments: list[str]
    symbol_keys: list[list[str]] = field(default_factory=list)
    total_row_indices: list[int] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return {
            "headings": self.headings,
            "cells": self.cells,
            "sides": self.alignments,
            "symbols": self.symbol_keys,
            "totals": self.total_row_indices,
        }


@dataclass(frozen=True)
class PageMap:
    """A map. `layer_keys` are from `LayerWriter`, top layer first."""

    layer_keys: list[str]
    extent: Bounds
    caption: str = ""

    def to_json(self) -> dict[str, Any]:
        return {"layers": self.layer_keys, "extent": self.extent, "caption": self.caption}


@dataclass(frozen=True)
class Page:
    """A map sheet, or a page with a table.

    Attributes:
        fields: The values of the title block that differ from those of the whole cave.
        frame_index: The selected one of the available frame sizes.
        warnings: Limitations that whoever signs the sheet must know.
        notes: Explanations of how to read the page.
        maps: One map, or two that share the frame: side by side unless `is_stacked`.
        denominator: The N of the maps' scale 1:N, also when it is not a true scale.
        grid_interval_m: None if the page is not to scale.
        charts: Each has a `title`, and `bars` with `label`, `value`, `text` and `colour`.
    """

    title: LocalizedText
    fields: dict[str, str] = field(default_factory=dict)
    frame_index: int = 0
    warnings: list[LocalizedText] = field(default_factory=list)
    notes: list[LocalizedText] = field(default_factory=list)
    legends: list[PageTable] = field(default_factory=list)
    maps: list[PageMap] = field(default_factory=list)
    is_stacked: bool = False
    key_plan: PageMap | None = None
    denominator: float = 1
    grid_interval_m: float | None = None
    table: PageTable | None = None
    charts: list[dict[str, Any]] = field(default_factory=list)

    def to_json(self, language: str) -> dict[str, Any]:
        """Serialize the page. With `language` "both", each language is a separate paragraph."""
        return {
            "title": self.title.render(language, "\n"),
            "fields": self.fields,
            "frame": self.frame_index,
            "warnings": join_sentences(self.warnings).render(language, "\n"),
            "notes": join_sentences(self.notes).render(language, "\n"),
            "legends": [legend.to_json() for legend in self.legends],
            "maps": [page_map.to_json() for page_map in self.maps],
            "is_stacked": self.is_stacked,
            "key_plan": self.key_plan.to_json() if self.key_plan else None,
            "denominator": self.denominator,
            "grid_m": self.grid_interval_m,
            "table": self.table.to_json() if self.table else None,
            "charts": self.charts,
        }


def build_page_table(
    columns: list[str], rows: list[Row], language: str, symbol_keys: list[list[str]] | None = None
) -> PageTable:
    """Return `columns` of `rows` with localized headings, formatted as in the terminal."""
    table = build_table(columns, rows, format_number)
    labels = HEADINGS | {"name": HEADINGS["class"]}  # a sheet prints the class name without its key
    headings = [labels[name].render(language, "\n") if name in labels else name for name in columns]
    total_row_indices = [index for index, row in enumerate(rows) if row.get("class") == "all"]
    return PageTable(headings, table.cells, table.alignments, symbol_keys or [], total_row_indices)
