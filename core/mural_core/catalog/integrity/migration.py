"""Making a catalog's tables, indexes and triggers match their definitions.

The same code upgrades format 1 and repairs a layer that another program has rewritten. It is
additive: rows, fids, and a user's own columns, tables, indexes and triggers are kept. To extend the
format, add to `TABLES`, `INDEXES` or `TRIGGER_STATEMENTS`.
"""

import sqlite3
from pathlib import Path

from mural_core.base.errors import MuralError
from mural_core.base.i18n import LocalizedText, localize
from mural_core.catalog import geopackage
from mural_core.catalog.geopackage import quote_identifier
from mural_core.catalog.schema.tables import (
    INDEXED_LAYERS,
    TABLES,
    create_indexes,
    insert_default_rows,
)
from mural_core.catalog.schema.triggers import create_triggers, drop_triggers
from mural_core.catalog.schema.user_columns import read_user_columns

# Without these, an empty or default value would silently change the totals.
_REQUIRED_COLUMNS = {
    "damage": ("geom", "uid", "wall", "survey", "class", "status"),
    "surveys": (
        "geom", "wall", "survey", "mosaic", "width_px", "height_px", "footprint_px",
        "pixel_to_crs", "crs", "scale_source", "area_source", "complete",
    ),
}  # fmt: skip
# Spellings that the CHECK constraints reject. A rewritten table has lost those constraints.
_VALUE_TEMPLATES = {
    "status": "nullif(lower(trim({0})), '')",
    "condition": "upper(trim({0}))",
    "urgency": "upper(trim({0}))",
    "survey": "coalesce(date(replace(substr({0}, 1, 10), '/', '-')), {0})",
}
_STAGING_TABLE = "mural_staging"


def migrate_schema(db: sqlite3.Connection, catalog: Path, has_untracked_edits: bool) -> None:
    """Create or rebuild whatever differs from its definition.

    Args:
        db: A connection inside a write transaction.
        catalog: The path to name in errors.
        has_untracked_edits: Also rebuild the spatial indexes that appear intact.

    Raises:
        MuralError: A table lacks one of `_REQUIRED_COLUMNS`, or a row violates a constraint.
    """
    drop_triggers(db)
    geopackage.create_container(db)
    (crs_wkt,) = db.execute("SELECT crs FROM cave").fetchone()
    srs_ids = _read_srs_ids(db)
    catalog_srs_id = geopackage.find_srs_id(db, crs_wkt, srs_ids.values())
    for name, table in TABLES.items():
        srs_id = srs_ids.get(name, catalog_srs_id)
        source_columns = _map_source_columns(db, name)
        _check_required_columns(catalog, name, source_columns)
        if not source_columns:
            geopackage.create_table(db, name, *table, srs_id)
            insert_default_rows(db, name)
        elif not _matches_definition(db, name):
            _rebuild_table(db, catalog, name, source_columns, srs_id)
        if table.geometry_type and srs_id != catalog_srs_id:
            geopackage.reproject_layer(db, name, srs_id, catalog_srs_id)
        if name in INDEXED_LAYERS and (
            has_untracked_edits or not geopackage.has_spatial_index(db, name)
        ):
            geopackage.drop_spatial_index(db, name)
            geopackage.create_spatial_index(db, name)
    create_indexes(db)
    create_triggers(db)


def _read_srs_ids(db: sqlite3.Connection) -> dict[str, int]:
    rows = db.execute("SELECT lower(table_name), srs_id FROM gpkg_geometry_columns")
    return {name: srs_id for name, srs_id in rows if name in TABLES}


def _matches_definition(db: sqlite3.Connection, name: str) -> bool:
    """Return whether the table was created from its definition. It may have further columns."""
    table = TABLES[name]
    expected = geopackage.build_table_sql(name, table.columns_sql, table.geometry_type)
    row = db.execute("SELECT sql FROM sqlite_master WHERE name = ?", (name,)).fetchone()
    actual = "".join(row["sql"].split()) if row else ""
    prefix = "".join(expected.split()).removesuffix(")")
    return actual.startswith((f"{prefix})", f"{prefix},"))


def _map_source_columns(db: sqlite3.Connection, name: str) -> dict[str, str]:
    """Map the lower-case name of each column of a table, or `fid` or `geom`, to its stored name."""
    rows = db.execute("SELECT name, type, pk FROM pragma_table_info(?)", (name,)).fetchall()
    if not rows:
        return {}
    aliases = {row["name"]: "fid" for row in rows if row["pk"] and row["type"] == "INTEGER"}
    query = "SELECT column_name FROM gpkg_geometry_columns WHERE lower(table_name) = ?"
    if TABLES[name].geometry_type:
        aliases |= {column: "geom" for (column,) in db.execute(query, (name,))}
    columns = {row["name"].lower(): row["name"] for row in rows if row["name"] not in aliases}
    return columns | {alias: column for column, alias in aliases.items()}


def _create_table_error(catalog: Path, table: str, reason: LocalizedText | str) -> MuralError:
    return MuralError(
        "catalog_table_invalid",
        localize(
            "Another program left table '{table}' of {catalog} invalid: {reason}. Correct the "
            "table in a GIS, or restore it from a backup.",
            table=table,
            catalog=catalog,
            reason=reason,
        ),
    )


def _check_required_columns(catalog: Path, name: str, source_columns: dict[str, str]) -> None:
    if missing := [
        column for column in _REQUIRED_COLUMNS.get(name, ()) if column not in source_columns
    ]:
        reason = localize("the columns {columns} are missing", columns=", ".join(missing))
        raise _create_table_error(
            catalog, name, reason if source_columns else localize("the table is missing")
        )


def _rebuild_table(
    db: sqlite3.Connection, catalog: Path, name: str, source_columns: dict[str, str], srs_id: int
) -> None:
    """Recreate a table with its defaults and constraints, and copy its rows back."""
    renamed_columns = {source_columns.get("fid"), source_columns.get("geom")}
    user_columns = [
        row for row in read_user_columns(db, name) if row["name"] not in renamed_columns
    ]
    geopackage.drop_spatial_index(db, name)
    dependent_statements = db.execute(
        "SELECT sql FROM sqlite_master WHERE lower(tbl_name) = ? AND type != 'table' "
        "AND sql NOTNULL",
        (name,),
    ).fetchall()
    last_fid = db.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", (name,)).fetchone()
    # Not ALTER TABLE RENAME, which would point a user's views at the staging table.
    db.execute(f"CREATE TEMP TABLE {_STAGING_TABLE} AS SELECT * FROM {name}")
    db.execute(f"DROP TABLE {name}")
    geopackage.create_table(db, name, *TABLES[name], srs_id)
    for column in user_columns:
        default = f"DEFAULT ({column['dflt_value']})" if column["dflt_value"] else ""
        identifier = quote_identifier(column["name"])
        db.execute(f"ALTER TABLE {name} ADD COLUMN {identifier} {column['type']} {default}")
    values = {
        quote_identifier(key): _VALUE_TEMPLATES.get(key, "{0}").format(quote_identifier(column))
        for key, column in source_columns.items()
        if key in ("fid", "geom") or key in TABLES[name].column_names
    } | {quote_identifier(row["name"]): quote_identifier(row["name"]) for row in user_columns}
    try:
        db.execute(
            f"INSERT INTO {name} ({', '.join(values)}) "
            f"SELECT {', '.join(values.values())} FROM {_STAGING_TABLE}"
        )
    except sqlite3.IntegrityError as error:
        raise _create_table_error(catalog, name, str(error)) from error
    db.execute(f"DROP TABLE {_STAGING_TABLE}")
    if last_fid:
        db.execute("DELETE FROM sqlite_sequence WHERE name = ?", (name,))
        db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (name, last_fid["seq"]))
    for (statement,) in dependent_statements:
        db.execute(statement)
