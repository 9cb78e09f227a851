"""The report tables that the XLSX, CSV and GeoJSON writers share."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from importlib.metadata import version

import shapely

from mural_core.base.constants import SOFTWARE_NAME
from mural_core.base.i18n import LocalizedText, localize
from mural_core.base.table_format import Row, select_quantity_columns
from mural_core.catalog.planar_transform import compute_planar_transform
from mural_core.reports.labels import UNION_NOTE
from mural_core.reports.motifs.priority_table import build_priority_table
from mural_core.reports.quantities import build_group_rows
from mural_core.reports.report_data import ReportData, WallData
from mural_core.reports.report_table import ReportTable

# Columns of `CountedFindings.rows` that are internal, or that are exported in another form.
_INTERNAL_COLUMNS = {"class_key", "is_box", "has_length", "geom", "is_unedited", "run"}
_LEADING_FINDING_COLUMNS = (
    "site", "cave", "wall", "survey", "uid", "class", "name", "status", "source", "confidence",
    "area_m2", "counted_m2", "length_m", "width_mm", "area_px", "counted_px", "length_px",
)  # fmt: skip
_CHANGE_TABLE_COLUMNS = (
    "wall", "earlier", "survey", "class", "name", "change", "change_name", "count", "area_m2",
    "area_px", "percent",
)  # fmt: skip
_RUN_COLUMNS = ("model", "model_sha256", "settings", "engine_version", "finished")


def _build_quantity_table(
    title: LocalizedText,
    key_columns: Sequence[str],
    rows: list[Row],
    notes: Sequence[LocalizedText] = (),
) -> ReportTable:
    columns = ["site", "cave", *key_columns, *select_quantity_columns(rows)]
    if any(row["surveyed_m2"] for row in rows):
        columns.append("surveyed_m2")
    return ReportTable(title, [*columns, "note"], rows, [*notes, UNION_NOTE])


def build_summary_table(report: ReportData) -> ReportTable:
    return _build_quantity_table(
        localize("Summary"), ("class", "name"), report.get_quantities(), report.get_warnings()
    )


def build_walls_table(report: ReportData) -> ReportTable:
    rows = [
        row
        for totals in report.wall_totals
        for row in build_group_rows([totals], "wall", report.finding_filter, report.language)
        if not row["size"]
    ]
    return _build_quantity_table(localize("Walls"), ("wall", "survey", "class", "name"), rows)


def build_sizes_table(report: ReportData) -> ReportTable:
    rows = [
        row for wall in (None, *report.walls) for row in report.get_quantities(wall, by_size=True)
    ]
    key_columns = ("wall", "survey", "class", "name", "size")
    note = localize("Rows with no wall are of the whole cave.")
    return _build_quantity_table(localize("Sizes"), key_columns, rows, [note])


def build_findings_table(report: ReportData) -> ReportTable:
    """Return every field of the `damage` layer, including user-defined ones."""
    rows = [row for wall in report.walls for row in _iter_finding_rows(report, wall)]
    columns = list(dict.fromkeys([*_LEADING_FINDING_COLUMNS, *(rows[0] if rows else ())]))
    note = localize(
        "Findings may overlap or leave the surveyed area. Their shares add up to the total; "
        "their areas need not."
    )
    return ReportTable(localize("Findings", _context="table title"), columns, rows, [note])


def _iter_finding_rows(report: ReportData, wall: WallData) -> Iterator[Row]:
    findings = wall.findings
    model_names = {run["fid"]: run["model"] for run in wall.runs}
    class_names = {key: report.get_class_name(key) for key in set(findings.get_column("class_key"))}
    disjoint_parts = findings.partition_union()
    areas_m2 = wall.survey.georeference.compute_area_m2(disjoint_parts).tolist()
    areas_px = shapely.area(disjoint_parts).tolist()
    for row, counted_m2, counted_px in zip(findings.rows, areas_m2, areas_px, strict=True):
        fields = {
            column: value.hex() if isinstance(value, bytes) else value
            for column, value in dict(row).items()
            if column not in _INTERNAL_COLUMNS
        }
        yield fields | {
            "site": report.site,
            "cave": report.cave,
            "class": row["class_key"],
            "name": class_names[row["class_key"]],
            "counted_m2": None if math.isnan(counted_m2) else counted_m2,
            "counted_px": counted_px,
            "model": model_names.get(row["run"]),
        }


def build_change_table(report: ReportData) -> ReportTable:
    comparisons = [comparison for wall in report.walls for comparison in wall.comparisons]
    rows = [
        row for comparison in comparisons for row in comparison.localize_totals(report.language)
    ]
    notes = [
        comparison.prefix_note(note)
        for comparison in comparisons
        for note in comparison.get_notes()
    ]
    return ReportTable(
        localize("Change"), list(_CHANGE_TABLE_COLUMNS), rows, notes, is_optional=True
    )


def build_motifs_table(report: ReportData) -> ReportTable:
    table = build_priority_table(report)
    return replace(
        table,
        # The heading of `class` means "damage class" in Chinese, and `motif` names the class.
        columns=[column for column in table.columns if column != "class"],
        notes=table.notes if any(wall.motifs for wall in report.walls) else [],
        is_optional=True,
    )


def build_provenance_table(report: ReportData) -> ReportTable:
    """Return one row per detection run, and one for each survey that had no run."""
    rows = []
    for wall in report.walls:
        survey, georeference = wall.survey, wall.survey.georeference
        pixel_size_mm = compute_planar_transform(survey).pixel_size * 1000
        survey_fields = survey.key | {
            "mosaic": survey.mosaic,
            "mosaic_fingerprint": survey.fingerprint,
            "width_px": survey.width_px,
            "height_px": survey.height_px,
            "scale_source": georeference.scale_source,
            "pixel_size_mm": pixel_size_mm if georeference.is_scaled else None,
            "pixel_to_crs": json.dumps(georeference.pixel_to_crs[:6]),
        }
        for run in wall.runs or [{}]:
            rows.append(survey_fields | {column: run.get(column) for column in _RUN_COLUMNS})
    notes = [
        localize(
            "Exported from {catalog} by {software} {version} on {time}.",
            catalog=report.catalog.name,
            software=SOFTWARE_NAME,
            version=version("mural-survey"),
            time=f"{datetime.now():%Y-%m-%d %H:%M}",
        )
    ]
    if filter_description := report.finding_filter.describe():
        notes.append(filter_description)
    return ReportTable(localize("Provenance"), list(rows[0]), rows, notes)


# In the order of the workbook's sheets. Add a new name to `registry.TABLE_NAMES` too.
TABLE_BUILDERS: dict[str, Callable[[ReportData], ReportTable]] = {
    "summary": build_summary_table,
    "walls": build_walls_table,
    "sizes": build_sizes_table,
    "change": build_change_table,
    "priorities": build_motifs_table,
    "findings": build_findings_table,
    "provenance": build_provenance_table,
}
