"""Recomputing surveys' measurements and totals within the caller's transaction.

The geometry libraries are imported inside functions, because reading up-to-date totals does not
need them.
"""

import sqlite3
from typing import TYPE_CHECKING, Any

from mural_core.catalog.geopackage import update_extent
from mural_core.catalog.schema.tables import INDEXED_LAYERS

if TYPE_CHECKING:
    from mural_core.catalog.surveys import Survey


def measure_surveys(db: sqlite3.Connection, surveys: list["Survey"]) -> None:
    from mural_core.catalog.derived.measurements import update_measurements
    from mural_core.catalog.surveys import store_footprint

    for survey in surveys:
        store_footprint(db, survey)
        update_measurements(db, survey)
    for layer in INDEXED_LAYERS:
        update_extent(db, layer)


def compute_totals(db: sqlite3.Connection, surveys: list["Survey"]) -> list[dict[str, Any]]:
    from mural_core.catalog.derived.aggregation import compute_survey_totals

    return [row for survey in surveys for row in compute_survey_totals(db, survey)]


def store_totals(db: sqlite3.Connection, rows: list[dict[str, Any]]) -> None:
    db.executemany("DELETE FROM totals WHERE survey_fid = :survey_fid", rows)
    for row in rows:
        db.execute(f"INSERT INTO totals ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)


def refresh_survey(db: sqlite3.Connection, survey: "Survey") -> None:
    """Update the measurements and totals of `survey` in the caller's write transaction."""
    measure_surveys(db, [survey])
    store_totals(db, compute_totals(db, [survey]))
