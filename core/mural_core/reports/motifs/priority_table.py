"""The motif priority table, as printed and exported."""

from mural_core.base.i18n import localize
from mural_core.base.table_format import Row
from mural_core.reports.motifs.priorities import (
    collect_motif_warnings,
    describe_priority_formula,
    rank_motifs,
)
from mural_core.reports.report_data import ReportData
from mural_core.reports.report_table import ReportTable

PRIORITY_TITLE = localize("Motif priorities")
PRIORITY_COLUMNS = (
    "rank", "site", "cave", "wall", "survey", "class", "motif", "status", "confidence",
    "box_m2", "lost_m2", "crack_m", "box_px", "lost_px", "crack_px",
    "lost_percent", "weight", "priority", "uid",
)  # fmt: skip


def build_priority_table(report: ReportData) -> ReportTable:
    """Return the motifs in descending order of priority, with the warnings and the formula."""
    ranked = rank_motifs(report)
    notes = [
        *collect_motif_warnings(report, ranked),
        *report.get_warnings(),
        *describe_priority_formula(ranked),
    ]
    return ReportTable(
        PRIORITY_TITLE, list(PRIORITY_COLUMNS), [entry.row for entry in ranked], notes
    )


def select_display_columns(rows: list[Row]) -> list[str]:
    """Return the columns to print: metric ones for scaled walls, pixel ones for unscaled walls."""
    columns = ["rank", "wall", "motif", "status", "lost_percent"]
    if any(row["box_m2"] is not None for row in rows):
        columns += ["lost_m2", "crack_m"]
    if any(row["box_m2"] is None for row in rows):
        columns += ["lost_px", "crack_px"]
    return [*columns, "priority"]
