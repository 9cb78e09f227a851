"""The type that describes one table."""

import sqlite3
from contextlib import closing
from functools import cache
from typing import NamedTuple


class TableDefinition(NamedTuple):
    """A table of the catalog.

    Attributes:
        description: Stored in `gpkg_contents`, where a GIS displays it.
        geometry_type: The type of the `geom` column, or None for an attribute table.
        columns_sql: The definitions of the columns other than `fid` and `geom`.
    """

    description: str
    geometry_type: str | None
    columns_sql: str

    @property
    def column_names(self) -> tuple[str, ...]:
        """The lower-case names of the columns in `columns_sql`."""
        return _parse_column_names(self.columns_sql)


@cache
def _parse_column_names(columns_sql: str) -> tuple[str, ...]:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE TABLE definition ({columns_sql})")
        rows = db.execute("SELECT lower(name) FROM pragma_table_info('definition')")
        return tuple(name for (name,) in rows)
