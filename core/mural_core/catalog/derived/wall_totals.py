"""Selecting the survey that represents each wall, and reading its totals.

Stored totals are used wherever they suffice. The geometry libraries are imported only to recompute
totals for a filter.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mural_core.base.constants import DEFAULT_CLASS_COLOUR
from mural_core.base.i18n import LocalizedText, localize
from mural_core.base.parsing import normalize_site_name
from mural_core.catalog.filters import FindingFilter
from mural_core.catalog.portable.editing import ClassRow, read_classes
from mural_core.catalog.schema.tables import ACTIVE_CONDITION, CLASS_KEY_SQL

if TYPE_CHECKING:
    from mural_core.catalog.derived.aggregation import CountedFindings

MAX_LISTED_FID_COUNT = 10

Totals = dict[tuple[str, str | None], dict[str, Any]]
"""Quantities by (class key, size band). The band of a whole class is None."""


@dataclass(frozen=True)
class WallTotals:
    """The totals of one wall.

    Attributes:
        location: The site, cave, wall and survey date.
        classes: The catalog's class rows by key.
        totals: Empty if the wall has no survey that can be counted.
        warnings: Notes to print with every total that includes this wall.
        is_complete: Whether the survey is complete.
    """

    catalog: Path
    location: tuple[str | None, ...]
    classes: dict[str, ClassRow]
    totals: Totals = field(default_factory=dict)
    warnings: tuple[LocalizedText, ...] = ()
    is_complete: bool = False

    @property
    def is_scaled(self) -> bool:
        return self.totals.get(("all", None), {}).get("surveyed_m2") is not None


def read_vocabulary(db: sqlite3.Connection) -> dict[str, ClassRow]:
    """Return the `classes` rows by key, plus a default row for each other class in `totals`."""
    vocabulary = {row["class"]: row for row in read_classes(db)}
    defaults = dict.fromkeys(("name_en", "name_zh", "model_class", "symbol"), None)
    for (key,) in db.execute("SELECT DISTINCT class FROM totals WHERE class != 'all'"):
        vocabulary.setdefault(key, defaults | {"class": key, "colour": DEFAULT_CLASS_COLOUR})
    return vocabulary


def read_wall_totals(
    db: sqlite3.Connection, catalog: Path, finding_filter: FindingFilter
) -> list[WallTotals]:
    """Return the stored totals of the survey that `finding_filter` selects for each wall.

    If any findings belong to no survey, a last item without totals carries a warning about them.
    """
    site, cave = db.execute("SELECT site, cave FROM cave").fetchone()
    cave_location = (normalize_site_name(site) if site else None, cave)
    template = WallTotals(catalog, cave_location, read_vocabulary(db))
    surveys_by_wall = defaultdict(list)
    for row in db.execute("SELECT fid, wall, survey, complete FROM surveys ORDER BY survey DESC"):
        if finding_filter.matches_wall(row["wall"]):
            surveys_by_wall[row["wall"]].append(row)
    walls = [
        _read_selected_survey(db, template, surveys_by_wall[wall], finding_filter)
        for wall in sorted(surveys_by_wall)
    ]
    return walls if finding_filter.wall else [*walls, *_report_orphan_findings(db, template)]


def _read_selected_survey(
    db: sqlite3.Connection,
    template: WallTotals,
    surveys: list[sqlite3.Row],
    finding_filter: FindingFilter,
) -> WallTotals:
    """Return the totals of one of a wall's `surveys`, which are ordered from the newest."""
    wall = surveys[0]["wall"]
    candidates = [row for row in surveys if finding_filter.matches_date(row["survey"])]
    selected = next((row for row in candidates if row["complete"] or finding_filter.survey), None)
    date, survey_fid = (selected["survey"], selected["fid"]) if selected else (None, None)
    warnings = []
    if not candidates:
        warnings.append(
            localize("Incomplete: wall '{wall}' has no survey in that period.", wall=wall)
        )
    if newer_dates := [row["survey"] for row in candidates if row["survey"] > (date or "")]:
        warnings.append(
            localize(
                "Excluded because it is not complete: wall '{wall}' on {dates}.",
                wall=wall,
                dates=", ".join(newer_dates),
            )
        )
    if selected and not selected["complete"]:
        warnings.append(localize("Not complete: wall '{wall}' on {date}.", wall=wall, date=date))
    total_rows = db.execute("SELECT * FROM totals WHERE survey_fid = ?", (survey_fid,))
    return replace(
        template,
        location=(*template.location, wall, date),
        totals={(row["class"], None): dict(row) for row in total_rows},
        warnings=tuple(warnings),
        is_complete=bool(selected and selected["complete"]),
    )


def _report_orphan_findings(db: sqlite3.Connection, template: WallTotals) -> Iterator[WallTotals]:
    # The index covers this query, so it reads none of a large cave's outlines.
    finding_keys = set(map(tuple, db.execute("SELECT DISTINCT wall, survey FROM damage")))
    orphan_keys = finding_keys - set(map(tuple, db.execute("SELECT wall, survey FROM surveys")))
    query = f"SELECT fid FROM damage WHERE wall IS ? AND survey IS ? AND {ACTIVE_CONDITION}"
    fids = sorted(fid for key in orphan_keys for (fid,) in db.execute(query, key))
    if fids:
        ellipsis = ["..."] if len(fids) > MAX_LISTED_FID_COUNT else []
        warning = localize(
            "Incomplete: {count} finding(s) belong to no wall or survey of the cave, and are "
            "not counted (damage fid {fids}). Set their wall.",
            count=len(fids),
            fids=", ".join([*map(str, fids[:MAX_LISTED_FID_COUNT]), *ellipsis]),
        )
        yield replace(template, location=(*template.location, None, None), warnings=(warning,))


def read_filtered_findings(
    db: sqlite3.Connection, wall: WallTotals, finding_filter: FindingFilter, columns: str = ""
) -> "CountedFindings":
    """Return the findings of `wall` that match `finding_filter`, with the extra SQL `columns`."""
    from mural_core.catalog.derived.aggregation import read_counted_findings
    from mural_core.catalog.surveys import read_surveys

    (survey,) = (item for item in read_surveys(db) if (item.wall, item.survey) == wall.location[2:])
    condition = finding_filter.build_condition(db, wall.classes, CLASS_KEY_SQL)
    return read_counted_findings(db, survey, condition, columns)


def filter_totals(
    db: sqlite3.Connection,
    wall: WallTotals,
    finding_filter: FindingFilter,
    by_size: bool,
    findings: "CountedFindings | None" = None,
) -> WallTotals:
    """Return `wall` with the totals of only the findings that match `finding_filter`.

    Args:
        db: A connection to the wall's catalog.
        wall: An item from `read_wall_totals`.
        finding_filter: The classes, status and confidence to include.
        by_size: Also return a total for each size band.
        findings: The result of `read_filtered_findings`, if the caller has it already.
    """
    if not wall.totals:
        return wall
    if not (by_size or finding_filter.status or finding_filter.confidence):
        stored_keys = {class_key for class_key, _ in wall.totals} - {"all"}
        requested_keys = set().union(*finding_filter.resolve_class_keys(wall.classes).values())
        selected_keys = stored_keys & requested_keys
        if not finding_filter.classes or selected_keys == stored_keys:
            return wall
        if len(selected_keys) == 1:
            (class_key,) = selected_keys
            total = wall.totals[class_key, None]
            return replace(wall, totals={(class_key, None): total, ("all", None): total})
    from mural_core.catalog.derived.aggregation import aggregate_totals

    findings = findings or read_filtered_findings(db, wall, finding_filter)
    return replace(wall, totals=aggregate_totals(findings, by_size))
