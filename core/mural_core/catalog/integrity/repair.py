"""The order of the repair steps."""

import sqlite3
from pathlib import Path

from mural_core.catalog.derived.recomputation import refresh_survey
from mural_core.catalog.integrity.migration import migrate_schema
from mural_core.catalog.integrity.normalization import (
    normalize_geometries,
    normalize_names,
    revert_equivalent_edits,
)
from mural_core.catalog.integrity.reconciliation import (
    adopt_drawn_lines,
    invalidate_findings,
    reconcile_edits,
)
from mural_core.catalog.integrity.state import CatalogState


def repair_catalog(db: sqlite3.Connection, catalog: Path, state: CatalogState) -> None:
    """Migrate the schema, normalize the rows and invalidate the affected derived values.

    It runs in the caller's write transaction, leaves the triggers disabled, and is idempotent.

    Raises:
        MuralError: A table lacks data that cannot be derived, or has an invalid value.
    """
    if state.is_schema_outdated or state.has_untracked_edits:
        migrate_schema(db, catalog, state.has_untracked_edits)
    db.execute("UPDATE cave SET rules_off = 1")
    adopt_drawn_lines(db)
    # Another spelling of a name or encoding of a geometry is not a review, so this comes first.
    changed_fids = normalize_names(db) | normalize_geometries(db, catalog)
    changed_fids |= revert_equivalent_edits(db)
    if state.has_untracked_edits:
        reconcile_edits(db)
    invalidate_findings(db, changed_fids)
    if state.has_untracked_edits:
        from mural_core.catalog.surveys import read_surveys

        # The next reconciliation compares the rows with these values, so none may stay NULL.
        for survey in read_surveys(db):
            refresh_survey(db, survey)
    db.execute("UPDATE cave SET edited = 0")
