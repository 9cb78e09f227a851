"""The filter that selects the walls, surveys and findings of a report."""

import re
import sqlite3
from dataclasses import dataclass, replace

from mural_core.base.errors import MuralError
from mural_core.base.i18n import LocalizedText, join_texts, localize
from mural_core.base.parsing import normalize_text, parse_date
from mural_core.catalog.portable.names import normalize_name

STATUS_LABELS = {
    "proposed": localize("unreviewed", _context="status"),
    "accepted": localize("accepted", _context="status"),
    "rejected": localize("rejected", _context="status"),
}


def _parse_date_bound(value: object, month_and_day: str) -> str | None:
    """Return `value` as an ISO date. A bare year is completed with `month_and_day`."""
    text = normalize_text(str(value or ""))
    if re.fullmatch(r"\d{4}", text):
        text = f"{text}-{month_and_day}"
    return parse_date(text) if text else None


@dataclass(frozen=True)
class FindingFilter:
    """Selects findings: by default the proposed and accepted ones of each latest complete survey.

    Attributes:
        wall: Select only this wall.
        survey: Select the survey with this date, even if it is incomplete.
        since: Select each wall's latest complete survey on or after this date or year.
        until: Select each wall's latest complete survey on or before this date or year.
        classes: Class keys, or names in either language. A class includes those that refine it.
        status: `proposed`, `accepted` or `rejected`.
        confidence: The minimum confidence of a proposal. It does not apply to reviewed findings.

    Raises:
        MuralError: A value is invalid, or `since` is after `until`.
    """

    wall: str | None = None
    survey: str | None = None
    since: str | None = None
    until: str | None = None
    classes: tuple[str, ...] = ()
    status: str | None = None
    confidence: float | None = None

    def __post_init__(self) -> None:
        survey = normalize_text(str(self.survey or ""))
        classes = [self.classes] if isinstance(self.classes, str) else self.classes
        object.__setattr__(self, "survey", parse_date(survey) if survey else None)
        object.__setattr__(self, "since", _parse_date_bound(self.since, "01-01"))
        object.__setattr__(self, "until", _parse_date_bound(self.until, "12-31"))
        object.__setattr__(self, "classes", tuple(filter(None, map(str.strip, classes))))
        self._check_values()

    def _check_values(self) -> None:
        if self.status and self.status not in STATUS_LABELS:
            raise MuralError(
                "invalid_status",
                localize(
                    "Status '{status}' is not one of {statuses}.",
                    status=self.status,
                    statuses=", ".join(STATUS_LABELS),
                ),
            )
        if self.confidence is not None and not 0 <= self.confidence <= 1:
            raise MuralError(
                "invalid_confidence_filter",
                localize(
                    "The confidence must be between 0 and 1, not {confidence:g}.",
                    confidence=self.confidence,
                ),
            )
        if self.since and self.until and self.since > self.until:
            raise MuralError(
                "invalid_date_range",
                localize(
                    "The start date {since} is after the end date {until}. Swap them.",
                    since=self.since,
                    until=self.until,
                ),
            )

    def matches_wall(self, wall: str) -> bool:
        return not self.wall or normalize_name(self.wall) == normalize_name(wall)

    def matches_date(self, date: str) -> bool:
        is_in_range = (self.since or date) <= date <= (self.until or date)
        return is_in_range and date == (self.survey or date)

    def with_survey(self, wall: str | None, date: str | None) -> "FindingFilter":
        """Return a filter for the same findings in another survey. None matches any value."""
        return replace(self, wall=wall, survey=date, since=None, until=None)

    def resolve_class_keys(self, vocabulary: dict[str, dict]) -> dict[str, set[str]]:
        """Map each item of `classes` to the keys that it selects in a catalog's `vocabulary`."""
        keys_by_name = {}
        for name in self.classes:
            matching_keys = {
                key
                for key, row in vocabulary.items()
                if normalize_name(name)
                in map(normalize_name, (key, row["name_en"] or "", row["name_zh"] or ""))
            }
            refining_keys = {
                key for key, row in vocabulary.items() if row["model_class"] in matching_keys
            }
            keys_by_name[name] = matching_keys | refining_keys
        return keys_by_name

    def build_condition(
        self, db: sqlite3.Connection, vocabulary: dict[str, dict], class_key_sql: str
    ) -> str:
        """Return the SQL condition on `damage` for the status, class and confidence.

        Args:
            db: Used to quote literals.
            vocabulary: The catalog's class rows by key.
            class_key_sql: The SQL expression of a finding's class key.
        """

        def build_in_clause(expression: str, values: set[str]) -> str:
            literals = (db.execute("SELECT quote(?)", (value,)).fetchone()[0] for value in values)
            return f"{expression} IN ({', '.join(literals)})"

        statuses = {self.status} if self.status else {"proposed", "accepted"}
        terms = [build_in_clause("status", statuses)]
        if self.classes:
            class_keys = set().union(*self.resolve_class_keys(vocabulary).values())
            terms.append(build_in_clause(class_key_sql, class_keys))
        if self.confidence:
            terms.append(
                f"(status != 'proposed' OR coalesce(confidence, 1) >= {self.confidence:f})"
            )
        return " AND ".join(terms)

    def describe(self) -> LocalizedText | None:
        """Return the note that marks a total as filtered, or None for the default filter."""
        criteria = []
        if self.wall:
            criteria.append(localize("wall '{wall}'", wall=self.wall))
        if self.survey:
            criteria.append(localize("surveys of {date}", date=self.survey))
        if self.since:
            criteria.append(localize("surveys from {date}", date=self.since))
        if self.until:
            criteria.append(localize("surveys up to {date}", date=self.until))
        if self.classes:
            criteria.append(localize("class {classes}", classes=", ".join(self.classes)))
        if self.status:
            criteria.append(localize("{status} findings", status=STATUS_LABELS[self.status]))
        if self.confidence:
            criteria.append(
                localize(
                    "proposals of confidence {confidence:g} or more", confidence=self.confidence
                )
            )
        if not criteria:
            return None
        separator = LocalizedText.from_names("; ", "；")
        return localize("Only: {criteria}.", criteria=join_texts(criteria, separator))


DEFAULT_FILTER = FindingFilter()
