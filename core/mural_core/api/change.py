"""Change between two surveys of a wall."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mural_core.api.arguments import AnyPath, Date, Language, build_frame, to_date_text
from mural_core.api.reports import TableResult
from mural_core.base.parsing import check_language
from mural_core.base.progress import ProgressCallback
from mural_core.base.table_format import build_table, format_number

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class ComparisonResult(TableResult):
    """The totals by class and kind of change. Each row repeats the metrics and the notes.

    Attributes:
        attributes: The row of the catalog's `comparisons` table, without its geometry.
    """

    attributes: dict[str, Any]


def compare_surveys(
    catalog: AnyPath,
    *,
    wall: str | None = None,
    before: Date = None,
    after: Date = None,
    language: Language = "en",
    progress: ProgressCallback | None = None,
) -> ComparisonResult:
    """Compare two surveys of a wall, and store the change in the catalog.

    Args:
        catalog: The cave's GeoPackage.
        wall: Required if several walls have two complete surveys.
        before: The date of the earlier survey. The default is the one preceding `after`.
        after: The date of the later survey. The default is the latest complete one.
        language: The language of names and notes.
        progress: Called with the completed and the total number of image blocks.

    Raises:
        MuralError: The surveys cannot be selected, registered or compared. Nothing is stored.
    """
    from mural_core.workflows.change.comparison import run_comparison
    from mural_core.workflows.change.results import CHANGE_COLUMNS, METRIC_COLUMNS

    check_language(language)
    comparison = run_comparison(
        Path(catalog), wall, to_date_text(before), to_date_text(after), progress
    )
    attributes = comparison.attributes
    notes = [note.render(language) for note in comparison.get_notes()]
    common_values = {name: attributes[name] for name in METRIC_COLUMNS} | {"note": " ".join(notes)}
    rows = [row | common_values for row in comparison.localize_totals(language)]
    hidden_column = "area_m2" if attributes["compared_m2"] is None else "area_px"
    display_columns = [name for name in CHANGE_COLUMNS if name != hidden_column]
    table = replace(build_table(display_columns, rows, format_number), notes=notes)
    return ComparisonResult(list(rows[0]), rows, table, attributes)


def compare(
    catalog: AnyPath,
    *,
    wall: str | None = None,
    before: Date = None,
    after: Date = None,
    progress: ProgressCallback | None = None,
) -> DataFrame:
    """Call `compare_surveys`, and return the totals as a DataFrame.

    The frame's `attrs` hold the registration residual, the detection limits and `remarks`.
    """
    from mural_core.workflows.change.results import CHANGE_COLUMNS

    result = compare_surveys(catalog, wall=wall, before=before, after=after, progress=progress)
    frame = build_frame(result.rows, CHANGE_COLUMNS)
    frame.attrs = result.attributes | {"remarks": result.table.notes}
    return frame
