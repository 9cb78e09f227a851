"""The columns that a user has added to a table. A value in one of them is a user's work."""

import sqlite3

from mural_core.catalog.geopackage import quote_identifier
from mural_core.catalog.schema.tables import REVIEWED_CONDITION, TABLES


def read_user_columns(db: sqlite3.Connection, table: str) -> list[sqlite3.Row]:
    """Return the `name`, `type` and `dflt_value` of each column that the format does not define."""
    defined_names = {"fid", *TABLES[table].column_names}
    defined_names |= {"geom"} if TABLES[table].geometry_type else set()
    rows = db.execute("SELECT name, type, dflt_value FROM pragma_table_info(?)", (table,))
    return [row for row in rows if row["name"].lower() not in defined_names]


def build_user_value_condition(db: sqlite3.Connection, table: str) -> str:
    """Return SQL that matches a row with a value, other than the default, in a user's column."""
    terms = [
        f"coalesce({name}, '') != '' AND {name} IS NOT ({row['dflt_value'] or 'NULL'})"
        for row in read_user_columns(db, table)
        for name in [quote_identifier(row["name"])]
    ]
    return f"({' OR '.join(terms) or 0})"


def build_reviewed_condition(db: sqlite3.Connection) -> str:
    """Return SQL that matches the rows of `damage` that a run must not change."""
    has_user_value = build_user_value_condition(db, "damage")
    return f"({REVIEWED_CONDITION} OR (status IS NOT 'superseded' AND {has_user_value}))"
