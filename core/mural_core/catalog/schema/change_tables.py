"""The tables that store comparisons of two surveys. docs/change.md describes each column."""

from mural_core.catalog.schema.definition import TableDefinition

CHANGE_TABLES: dict[str, TableDefinition] = {
    "comparisons": TableDefinition(
        "Each comparison of two surveys, and their common surveyed area",
        "MULTIPOLYGON",
        """wall TEXT, survey TEXT, earlier TEXT, survey_fid INTEGER, earlier_fid INTEGER,
        outdated BOOLEAN NOT NULL DEFAULT 0, earlier_to_later_px TEXT, tie_points INTEGER,
        residual_px REAL, residual_mm REAL, least_growth_px REAL, least_growth_mm REAL,
        least_area_px REAL, least_area_mm2 REAL, least_contrast REAL,
        compared_px REAL, compared_m2 REAL, unreviewed INTEGER, remarks TEXT""",
    ),
    "changes": TableDefinition(
        "New, grown, unchanged and no-longer-seen damage (derived)",
        "MULTIPOLYGON",
        """comparison INTEGER, wall TEXT, survey TEXT, earlier TEXT, uid TEXT, class TEXT,
        change TEXT, area_m2 REAL, area_px REAL""",
    ),
    "change_links": TableDefinition(
        "Which finding of an earlier survey is which of a later one (derived)",
        None,
        "comparison INTEGER, earlier_uid TEXT, later_uid TEXT",
    ),
    "change_totals": TableDefinition(
        "Quantities of each comparison (derived)",
        None,
        """comparison INTEGER, class TEXT, change TEXT, count INTEGER,
        area_m2 REAL, area_px REAL, percent REAL""",
    ),
}
# These have `wall`, `survey` and a geometry that is transformed when that survey is rescaled.
CHANGE_LAYERS: tuple[str, ...] = ("comparisons", "changes")
COMPARISON_CHILD_TABLES = ("changes", "change_links", "change_totals")
_AFFECTED_FIDS = "SELECT fid FROM comparisons WHERE OLD.fid IN (survey_fid, earlier_fid)"
# Name: (event, statements). Like all derived values, change totals are either current or NULL.
CHANGE_TRIGGERS = {
    "outdated": (
        f"UPDATE OF revision ON surveys WHEN EXISTS ({_AFFECTED_FIDS} AND NOT outdated)",
        "UPDATE changes SET area_m2 = NULL, area_px = NULL "
        f"WHERE comparison IN ({_AFFECTED_FIDS});"
        f"DELETE FROM change_totals WHERE comparison IN ({_AFFECTED_FIDS});"
        "UPDATE comparisons SET outdated = 1, compared_m2 = NULL, compared_px = NULL "
        f"WHERE fid IN ({_AFFECTED_FIDS});",
    ),
    "orphaned": (
        "DELETE ON surveys",
        "".join(
            f"DELETE FROM {table} WHERE comparison IN ({_AFFECTED_FIDS});"
            for table in COMPARISON_CHILD_TABLES
        )
        + f"DELETE FROM comparisons WHERE fid IN ({_AFFECTED_FIDS});",
    ),
}
