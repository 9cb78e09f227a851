"""Formatting of rows as aligned text, CSV or JSON."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

Row = dict[str, Any]
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def count_decimals(value: float) -> int:
    """Return the number of decimals that show `value` to at least four significant digits."""
    # Round first, so that 0.00099999999 and 0.001, one area summed in two orders, look the same.
    return max(3 - math.floor(math.log10(abs(float(f"{value:.3e}")))), 0) if value else 0


def format_number(value: float) -> str:
    """Format `value` in fixed-point notation with at least four significant digits."""
    return f"{value:.{count_decimals(value)}f}"


def format_json(rows: list[Row]) -> str:
    return json.dumps(rows, indent=1, ensure_ascii=False)


def format_csv(columns: Sequence[str], rows: Iterable[Row], line_terminator: str = "\n") -> str:
    """Return CSV with a header, escaping text that a spreadsheet would evaluate as a formula."""

    def escape_formula(value: Any) -> Any:
        is_formula = isinstance(value, str) and value.startswith(FORMULA_PREFIXES)
        return f"'{value}" if is_formula else value

    buffer = io.StringIO()
    records = chain([columns], ([row[name] for name in columns] for row in rows))
    writer = csv.writer(buffer, lineterminator=line_terminator)
    writer.writerows(map(escape_formula, record) for record in records)
    return buffer.getvalue().removesuffix(line_terminator)


@dataclass(frozen=True)
class TextTable:
    """Formatted cells, displayed identically by the terminal and the plugin.

    Attributes:
        alignments: `left` or `right` for each column.
        notes: Footnotes, printed below the table.
    """

    columns: list[str]
    cells: list[list[str]]
    alignments: list[str]
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Return the `table` field of a JSON `result` event."""
        return {
            "columns": self.columns,
            "cells": self.cells,
            "sides": self.alignments,
            "notes": self.notes,
        }

    def __str__(self) -> str:
        from tabulate import tabulate  # slow to import, and most commands print no table

        # With number parsing enabled, tabulate would print cave "007" as 7.
        alignments = self.alignments if self.cells else None
        table = tabulate(self.cells, self.columns, disable_numparse=True, colalign=alignments)
        return "\n".join([table, *self.notes])


def build_table(
    columns: list[str], rows: list[Row], format_float: Callable[[float], str]
) -> TextTable:
    """Format `columns` of `rows`. Text is left-aligned, and None is shown as a hyphen."""

    def format_cell(value: Any) -> str:
        if value is None:
            return "-"
        return format_float(value) if isinstance(value, float) else str(value)

    alignments = [
        "left" if any(isinstance(row[name], str) for row in rows) else "right" for name in columns
    ]
    cells = [[format_cell(row[name]) for name in columns] for row in rows]
    return TextTable(columns, cells, alignments)


def select_quantity_columns(rows: list[Row]) -> list[str]:
    """Return the quantity columns that apply: metric for scaled walls, pixels for unscaled."""
    columns = ["count", "unreviewed"]
    if any(row["surveyed_m2"] for row in rows):
        columns += ["area_m2", "accepted_m2", "length_m"]
    if any(row["area_px"] is not None and row["surveyed_m2"] is None for row in rows):
        columns += ["area_px", "length_px"]
    return [*columns, "percent"]


def build_area_table(rows: list[Row]) -> TextTable:
    """Format quantity rows without their empty columns, and with their notes as footnotes."""
    group_columns = ("site", "cave", "wall", "survey", "class", "size")
    columns = [name for name in group_columns if name == "class" or any(row[name] for row in rows)]
    columns += select_quantity_columns(rows)
    notes = dict.fromkeys(row["note"] for row in rows if row["note"])
    markers = {note: f"[{number}]" for number, note in enumerate(notes, 1)}
    columns += ["note"] if notes else []
    marked_rows = [row | {"note": markers.get(row["note"], "")} for row in rows]
    table = build_table(columns, marked_rows, format_number)
    return replace(table, notes=[f"{marker} {note}" for note, marker in markers.items()])
