"""Argument types, and conversions between the API's arguments and results and the engine's."""

from __future__ import annotations

import datetime
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    from pandas import DataFrame

    from mural_core.catalog.filters import FindingFilter

AnyPath = str | os.PathLike[str]
Date = str | datetime.date | None
Language = Literal["en", "zh", "both"]

_QUANTITY_SUFFIXES = ("_m2", "_m", "_px", "percent")


class Filters(TypedDict, total=False):
    """The filters of the reporting functions. See `FindingFilter` for their meaning."""

    wall: str | None
    survey: Date
    since: Date
    until: Date
    classes: str | Sequence[str]
    status: Literal["proposed", "accepted", "rejected"] | None
    confidence: float | None


def to_path(path: AnyPath | None) -> Path | None:
    return Path(path) if path else None


def to_date_text(date: Date) -> str | None:
    return str(date) if date else None


def build_filter(filters: Any) -> FindingFilter:
    """Validate the `Filters` keywords and convert them to a `FindingFilter`."""
    from mural_core.catalog.filters import FindingFilter

    return FindingFilter(**filters)


def build_frame(rows: list[dict[str, Any]], columns: Sequence[str]) -> DataFrame:
    """Return `rows` as a DataFrame whose quantity columns are floats, even if all are None."""
    from pandas import DataFrame

    quantity_columns = [name for name in columns if name.endswith(_QUANTITY_SUFFIXES)]
    return DataFrame(rows, columns=columns).astype(dict.fromkeys(quantity_columns, float))
