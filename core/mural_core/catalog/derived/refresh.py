"""Recomputing a catalog's stale measurements and totals before they are reported.

The geometry libraries are imported inside functions, because reading up-to-date totals does not
need them.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from mural_core.catalog.connection import open_updated, read_transaction, write_transaction
from mural_core.catalog.derived.recomputation import compute_totals, measure_surveys, store_totals

if TYPE_CHECKING:
    from mural_core.catalog.surveys import Survey


def _read_stale_keys(db: sqlite3.Connection) -> list[dict[str, str]]:
    """Return the key of each survey that has no totals at its current revision."""
    rows = db.execute(
        "SELECT wall, survey FROM surveys WHERE NOT EXISTS (SELECT 1 FROM totals "
        "WHERE survey_fid = surveys.fid AND totals.revision = surveys.revision AND class = 'all')"
    )
    return [dict(row) for row in rows]


def _read_stale_surveys(db: sqlite3.Connection) -> list["Survey"]:
    from mural_core.catalog.surveys import read_surveys

    stale_keys = _read_stale_keys(db)
    return [survey for survey in read_surveys(db) if survey.key in stale_keys]


def _sum_revisions(db: sqlite3.Connection) -> float:
    return db.execute("SELECT total(revision) FROM surveys").fetchone()[0]


def _refresh_stale_surveys(catalog: Path) -> None:
    """Refresh every stale survey, releasing the write lock for the totals so that QGIS can save."""
    with write_transaction(catalog) as db:
        surveys = _read_stale_surveys(db)
        measure_surveys(db, surveys)
        revision_sum = _sum_revisions(db)
    with read_transaction(catalog) as db:
        if _sum_revisions(db) != revision_sum:
            return  # a concurrent edit is not measured yet; the caller retries
        totals = compute_totals(db, surveys)
    with write_transaction(catalog) as db:
        store_totals(db, totals)


@contextmanager
def open_refreshed(catalog: Path) -> Iterator[tuple[sqlite3.Connection, Path]]:
    """Yield a read transaction in which no derived value is stale, and the path that it reads.

    That path is a temporary copy if `catalog` is read-only and has stale values.
    """
    with open_updated(catalog, _read_stale_keys, _refresh_stale_surveys) as opened:
        yield opened
