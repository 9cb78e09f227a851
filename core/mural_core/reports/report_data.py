"""A consistent snapshot of a catalog, from which every export and sheet is built."""

import logging
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mural_core.base.errors import MuralError, log_note
from mural_core.base.i18n import LocalizedText, localize, localize_class_name
from mural_core.base.parsing import check_language
from mural_core.base.table_format import Row
from mural_core.catalog.derived.aggregation import CountedFindings
from mural_core.catalog.derived.refresh import open_refreshed
from mural_core.catalog.derived.wall_totals import (
    WallTotals,
    filter_totals,
    read_filtered_findings,
    read_wall_totals,
)
from mural_core.catalog.filters import FindingFilter
from mural_core.catalog.geopackage import decode_geometries
from mural_core.catalog.schema.tables import SURVEY_CONDITION
from mural_core.catalog.surveys import Survey, select_reported_surveys
from mural_core.reports.quantities import build_group_rows, check_filter, collect_warnings
from mural_core.workflows.change.results import StoredComparison
from mural_core.workflows.change.storage import read_comparisons
from mural_core.workflows.motifs.storage import Motif, read_motifs

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class WallData:
    """The reported survey of one wall.

    Attributes:
        centrelines_px: The centreline of each finding, or None where it has none.
        runs: The survey's rows of `runs`, oldest first.
        comparisons: Those in which this is the later survey, by date of the earlier one.
    """

    totals: WallTotals
    findings: CountedFindings
    centrelines_px: np.ndarray
    runs: list[dict[str, Any]]
    comparisons: list[StoredComparison]
    motifs: list[Motif]

    @property
    def survey(self) -> Survey:
        return self.findings.survey

    @property
    def model_labels(self) -> list[str]:
        """The models that proposed the findings or, if there are none, that of the last run."""
        run_ids = {row["run"] for row in self.findings.rows}
        runs = [run for run in self.runs if run["fid"] in run_ids] or self.runs[-1:]
        return list(dict.fromkeys(f"{run['model']} ({run['model_sha256'][:8]})" for run in runs))


@dataclass(frozen=True)
class ReportData:
    """The filtered contents of one catalog.

    Attributes:
        wall_totals: An entry for every selected wall, including those that only have warnings.
        walls: The walls that have a survey to report.
    """

    catalog: Path
    finding_filter: FindingFilter
    language: str
    wall_totals: list[WallTotals]
    walls: list[WallData]

    @property
    def site(self) -> str | None:
        return self.wall_totals[0].location[0]

    @property
    def cave(self) -> str:
        return str(self.wall_totals[0].location[1])

    @property
    def classes(self) -> dict[str, dict[str, Any]]:
        return self.wall_totals[0].classes

    def get_class_name(self, class_key: str, separator: str = " ") -> str:
        return localize_class_name(class_key, self.classes).render(self.language, separator)

    def format_wall_title(self, wall: WallData) -> str:
        """Return "site / cave / wall / date"."""
        names = self.site, self.cave, wall.survey.wall, wall.survey.survey
        return " / ".join(filter(None, names))

    def get_quantities(self, wall: WallData | None = None, by_size: bool = False) -> list[Row]:
        """Return the rows of `wall` or of the cave, by size band or by class with `all` last."""
        rows = build_group_rows(*self._get_group(wall), self.finding_filter, self.language)
        return [row for row in rows if bool(row["size"]) == by_size]

    def get_warnings(self, wall: WallData | None = None) -> list[LocalizedText]:
        """Return the warnings to print with the totals of `wall` or of the cave."""
        warnings = collect_warnings(*self._get_group(wall), self.finding_filter)
        total = self.get_quantities(wall)[-1]
        if total["unreviewed"]:
            warning = localize(
                "{unreviewed_count} of {count} findings are a model's proposals, not reviewed.",
                unreviewed_count=total["unreviewed"],
                count=total["count"],
            )
            warnings.insert(0, warning)
        return warnings

    def _get_group(self, wall: WallData | None) -> tuple[list[WallTotals], str]:
        return ([wall.totals], "wall") if wall else (self.wall_totals, "cave")


def read_report_data(
    catalog: Path, finding_filter: FindingFilter, language: str = "en", by_size: bool = False
) -> ReportData:
    """Read everything that a report needs in one transaction.

    Args:
        by_size: Also calculate the totals by size band, which are not stored.

    Raises:
        MuralError: The filter names an unknown wall, survey or class, or selects no survey.
    """
    check_language(language)
    with open_refreshed(catalog) as (db, _):
        # Called for its error, which lists the existing surveys.
        select_reported_surveys(db, finding_filter.wall, finding_filter.survey)
        wall_totals, walls = read_wall_totals(db, catalog.resolve(), finding_filter), []
        check_filter(wall_totals, finding_filter)
        for index, totals in enumerate(wall_totals):
            if totals.totals:
                findings = read_filtered_findings(db, totals, finding_filter, "damage.*")
                wall_totals[index] = filter_totals(db, totals, finding_filter, by_size, findings)
                walls.append(_read_wall_data(db, wall_totals[index], findings))
    if not walls:
        raise MuralError(
            "no_complete_survey",
            localize(
                "Catalog {catalog} has no complete survey to report on. Mark one complete.",
                catalog=catalog,
            ),
            option_hint=localize("To report on an incomplete survey, set --survey to its date."),
        )
    return ReportData(catalog, finding_filter, language, wall_totals, walls)


def _read_wall_data(
    db: sqlite3.Connection, totals: WallTotals, findings: CountedFindings
) -> WallData:
    survey = findings.survey
    if findings.outside_count:
        note = localize(
            "{count} finding(s) of {survey} lie outside the surveyed area.",
            count=findings.outside_count,
            survey=survey.label,
        )
        log_note(logger, "findings_outside_surveyed_area", note)
    line_rows = db.execute(
        f"SELECT uid, geom FROM crack_lines WHERE {SURVEY_CONDITION}", survey.key
    )
    blobs_by_uid = dict(line_rows.fetchall())
    centrelines = decode_geometries([blobs_by_uid.get(row["uid"]) for row in findings.rows])
    run_rows = db.execute(f"SELECT * FROM runs WHERE {SURVEY_CONDITION} ORDER BY fid", survey.key)
    return WallData(
        totals=totals,
        findings=findings,
        centrelines_px=survey.georeference.transform_to_pixels(centrelines),
        runs=[dict(row) for row in run_rows],
        comparisons=read_comparisons(db, survey),
        motifs=read_motifs(db, survey),
    )
