"""The format-independent table type of the reports."""

from dataclasses import dataclass, field

from mural_core.base.i18n import LocalizedText
from mural_core.base.table_format import Row


@dataclass(frozen=True)
class ReportTable:
    """A titled table with notes.

    Attributes:
        columns: The keys of `rows` to output, in order. A row may have other keys.
        is_optional: Whether the workbook omits the table when it has no rows and no notes.
    """

    title: LocalizedText
    columns: list[str]
    rows: list[Row]
    notes: list[LocalizedText] = field(default_factory=list)
    is_optional: bool = False
