"""Filtering and ordering the proposals of a survey."""

from __future__ import annotations

import json
import sqlite3
from dataclasses import dataclass
from enum import Enum, auto

from ...catalog.portable.database import SURVEY_CONDITION
from ...catalog.reader import SurveyRecord
from ...layers.project_layers import quote_sql_literal

M2_PER_CM2 = 1e-4
CONFIDENCE_BIN_WIDTH = 0.05


class ReviewOrder(Enum):
    LARGEST_FIRST = auto()
    MOST_UNCERTAIN_FIRST = auto()  # by confidence bin from the run's threshold, then by size
    MOST_CONFIDENT_FIRST = auto()


_ORDER_CLAUSES = {
    ReviewOrder.LARGEST_FIRST: "area_px DESC",
    ReviewOrder.MOST_UNCERTAIN_FIRST: (
        f"CAST(abs(confidence - :threshold) / {CONFIDENCE_BIN_WIDTH} AS INTEGER), area_px DESC"
    ),
    ReviewOrder.MOST_CONFIDENT_FIRST: "coalesce(confidence, 1) DESC",
}


@dataclass(frozen=True)
class ProposalFilter:
    """Areas are in cm², or in pixels on a wall with no scale. A `max_area` of 0 is no limit."""

    class_key: str = ""
    min_confidence: float = 0
    max_confidence: float = 1
    min_area: float = 0
    max_area: float = 0

    def build_condition(self, survey: SurveyRecord) -> str:
        """Return the filter as SQL, which is empty for the default filter."""
        # Rounding makes both limits inclusive for a value that equals the typed one.
        area = f"round(area_m2 / {M2_PER_CM2}, 6)" if survey.is_scaled else "round(area_px, 3)"
        terms = (
            (self.class_key, f"class = {quote_sql_literal(self.class_key)}"),
            (self.min_confidence > 0, f"round(confidence, 6) >= {self.min_confidence!r}"),
            (self.max_confidence < 1, f"round(confidence, 6) <= {self.max_confidence!r}"),
            (self.min_area, f"{area} >= {self.min_area!r}"),
            (self.max_area, f"{area} <= {self.max_area!r}"),
        )
        return " AND ".join(term for is_active, term in terms if is_active)

    def build_proposal_condition(self, survey: SurveyRecord) -> str:
        """Return SQL that selects the proposals that pass the filter."""
        return f"status = 'proposed' AND {self.build_condition(survey) or 1}"

    def build_finding_condition(self, survey: SurveyRecord) -> str:
        """Return SQL that selects the proposed, accepted and rejected rows that pass the filter."""
        return f"status != 'superseded' AND {self.build_condition(survey) or 1}"


def _read_confidence_threshold(db: sqlite3.Connection, survey: SurveyRecord) -> float:
    """Return the minimum confidence of the last damage run on `survey`."""
    last_run = f"SELECT max(run) FROM damage WHERE {SURVEY_CONDITION}"
    runs = db.execute(f"SELECT settings FROM runs WHERE fid = ({last_run})", survey.key).fetchall()
    return json.loads(runs[0]["settings"]).get("confidence", 0) if runs else 0


def read_proposal_fids(
    db: sqlite3.Connection,
    table: str,
    survey: SurveyRecord,
    proposal_filter: ProposalFilter,
    order: ReviewOrder,
) -> list[int]:
    """Return the fids of the proposals of `survey` that pass `proposal_filter`, in `order`."""
    needs_threshold = order is ReviewOrder.MOST_UNCERTAIN_FIRST
    threshold = _read_confidence_threshold(db, survey) if needs_threshold else 0
    rows = db.execute(
        f"SELECT fid FROM {table} "
        f"WHERE {SURVEY_CONDITION} AND {proposal_filter.build_proposal_condition(survey)} "
        f"ORDER BY {_ORDER_CLAUSES[order]}, fid",
        {**survey.key, "threshold": threshold},
    )
    return [fid for (fid,) in rows]


class ReviewQueue:
    """An ordered list of proposals with a cursor.

    Decisions update it optimistically, before the catalog. `finish_reload` reconciles the two.

    Attributes:
        pending_fids: The proposals that have no decision yet.
        current_fid: The feature at the cursor, which need not be pending.
    """

    def __init__(self) -> None:
        self.pending_fids: set[int] = set()
        self.current_fid: int | None = None
        self._order: list[int] = []
        self._index = -1
        self._updates_since_reload: dict[int, bool] = {}

    def begin_reload(self) -> None:
        """Start to record the updates that the requested list will not include."""
        self._updates_since_reload = {}

    def finish_reload(self, order: list[int]) -> None:
        """Replace the list with `order`, reapply the recorded updates, and keep the cursor."""
        loaded_fids, updates = set(order), self._updates_since_reload.items()
        restored = [fid for fid, is_pending in updates if is_pending and fid not in loaded_fids]
        decided = {fid for fid, is_pending in updates if not is_pending}
        self.pending_fids = {*loaded_fids, *restored} - decided
        next_fid = next((fid for fid in self._order[self._index + 1 :] if fid in loaded_fids), None)
        self._order = order + restored
        if self.current_fid is None:
            self._index = -1
        elif self.current_fid in loaded_fids or self.current_fid in restored:
            self._index = self._order.index(self.current_fid)
        else:
            self._index = len(order) if next_fid is None else order.index(next_fid)
            self._order.insert(self._index, self.current_fid)

    def set_pending(self, fids: list[int], is_pending: bool) -> None:
        self._updates_since_reload |= dict.fromkeys(fids, is_pending)
        if is_pending:
            self.pending_fids.update(fids)
        else:
            self.pending_fids.difference_update(fids)

    def move_cursor(self, direction: int) -> None:
        """Move to the next (1) or previous (-1) pending proposal, wrapping at the ends."""
        self.current_fid = None
        if self.pending_fids:
            start = max(self._index, 0) if direction < 0 else self._index
            index = (start + direction) % len(self._order)
            while self._order[index] not in self.pending_fids:
                index = (index + direction) % len(self._order)
            self._index, self.current_fid = index, self._order[index]

    def set_cursor(self, fid: int) -> None:
        if fid not in self._order:
            self._order.insert(max(self._index, 0), fid)
        self._index, self.current_fid = self._order.index(fid), fid
