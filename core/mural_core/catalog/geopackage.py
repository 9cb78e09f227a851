"""The GeoPackage 1.2 container, on plain SQLite because pyogrio cannot update rows in place."""

import sqlite3
import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from mural_core.catalog.portable.blobs import (
    FLAG_LITTLE_ENDIAN,
    FLAG_XY_ENVELOPE,
    MAGIC,
    WKB_MULTIPOLYGON,
    extract_wkb,
    is_empty_geometry,
    read_envelope,
    read_wkb_type,
)
from mural_core.catalog.portable.blobs import HEADER_BYTES as HEADER_BYTES

if TYPE_CHECKING:
    import numpy as np

APPLICATION_ID = 0x47504B47
GEOPACKAGE_VERSION = 10200  # QGIS 3.22 warns about version 1.4 on every open
CUSTOM_SRS_ID = 100_000
ROWS_PER_INSERT = 200
INDEX_TRIGGER_COUNT = 6
NOW_SQL = "strftime('%Y-%m-%dT%H:%M:%fZ','now')"

_METADATA_TABLES_SQL = f"""
CREATE TABLE gpkg_spatial_ref_sys (
    srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY, organization TEXT NOT NULL,
    organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT);
CREATE TABLE gpkg_contents (
    table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,
    description TEXT DEFAULT '', last_change DATETIME NOT NULL DEFAULT ({NOW_SQL}),
    min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE,
    srs_id INTEGER REFERENCES gpkg_spatial_ref_sys(srs_id));
CREATE TABLE gpkg_geometry_columns (
    table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents(table_name),
    column_name TEXT NOT NULL, geometry_type_name TEXT NOT NULL,
    srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys(srs_id),
    z TINYINT NOT NULL, m TINYINT NOT NULL, PRIMARY KEY (table_name, column_name));
CREATE TABLE gpkg_extensions (
    table_name TEXT, column_name TEXT, extension_name TEXT NOT NULL, definition TEXT NOT NULL,
    scope TEXT NOT NULL, UNIQUE (table_name, column_name, extension_name))
"""


def create_container(db: sqlite3.Connection) -> None:
    """Create the metadata tables that every GeoPackage has, unless they exist."""
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {GEOPACKAGE_VERSION}")
    for statement in _METADATA_TABLES_SQL.split(";"):
        db.execute(statement.replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS"))


def quote_identifier(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def register_crs(db: sqlite3.Connection, crs_wkt: str) -> int:
    """Add a CRS to `gpkg_spatial_ref_sys`, and return its `srs_id`."""
    from pyproj import CRS

    crs = CRS(crs_wkt)
    epsg_code = crs.to_epsg(100) if "id" in crs.to_json_dict() else None
    (last_id,) = db.execute("SELECT coalesce(max(srs_id), 0) FROM gpkg_spatial_ref_sys").fetchone()
    srs_id = epsg_code or max(CUSTOM_SRS_ID, last_id + 1)
    db.executemany(
        "INSERT OR IGNORE INTO gpkg_spatial_ref_sys (srs_name, srs_id, organization, "
        "organization_coordsys_id, definition) VALUES (?, ?, ?, ?, ?)",
        [
            ("Undefined Cartesian SRS", -1, "NONE", -1, "undefined"),
            ("Undefined geographic SRS", 0, "NONE", 0, "undefined"),
            ("WGS 84", 4326, "EPSG", 4326, CRS(4326).to_wkt("WKT1_GDAL")),
            (crs.name, srs_id, "EPSG" if epsg_code else "NONE", srs_id, crs.to_wkt("WKT1_GDAL")),
        ],
    )
    return srs_id


def _read_crs_wkt(db: sqlite3.Connection, srs_id: int) -> str | None:
    """Return the definition of `srs_id`, or None if it is GDAL's or the standard's placeholder."""
    row = db.execute(
        "SELECT definition FROM gpkg_spatial_ref_sys WHERE srs_id = ? "
        "AND definition != 'undefined' AND srs_name NOT LIKE 'Undefined%'",
        (srs_id,),
    ).fetchone()
    return row[0] if row else None


def find_srs_id(db: sqlite3.Connection, crs_wkt: str, candidates: Iterable[int]) -> int:
    """Return the most frequent of `candidates` that denotes `crs_wkt`, or else register it."""
    from pyproj import CRS

    # A layer's CRS is stored as WKT1, which can differ from the original in its datum.
    crs = CRS(CRS(crs_wkt).to_wkt("WKT1_GDAL"))
    for srs_id, _ in Counter(candidates).most_common():
        if (wkt := _read_crs_wkt(db, srs_id)) and crs.equals(wkt, ignore_axis_order=True):
            return srs_id
    return register_crs(db, crs_wkt)


def _assign_srs_id(db: sqlite3.Connection, layer: str, srs_id: int) -> None:
    for table in ("gpkg_contents", "gpkg_geometry_columns"):
        db.execute(f"UPDATE {table} SET srs_id = ? WHERE table_name = ?", (srs_id, layer))


def set_crs(db: sqlite3.Connection, crs_wkt: str, rewritten_layers: tuple[str, ...] = ()) -> None:
    """Set the CRS of the empty layers that share the catalog's, and of `rewritten_layers`.

    The caller must encode every geometry of `rewritten_layers` again.
    """
    old_srs_id = read_srs_id(db)
    srs_id = find_srs_id(db, crs_wkt, [old_srs_id])
    query = "SELECT table_name FROM gpkg_geometry_columns WHERE srs_id = ?"
    for (layer,) in db.execute(query, (old_srs_id,)).fetchall():
        is_empty = not db.execute(f"SELECT 1 FROM {quote_identifier(layer)}").fetchone()
        if is_empty or layer in rewritten_layers:
            _assign_srs_id(db, layer, srs_id)


def reproject_layer(db: sqlite3.Connection, layer: str, source_id: int, target_id: int) -> None:
    """Transform a layer to another `srs_id`. Coordinates without a CRS are kept."""
    import shapely
    from pyproj import Transformer

    rows = db.execute(f"SELECT geom, fid FROM {layer}").fetchall()
    geometries = decode_geometries([row["geom"] for row in rows])
    if source_wkt := _read_crs_wkt(db, source_id):
        transformer = Transformer.from_crs(source_wkt, _read_crs_wkt(db, target_id), always_xy=True)
        geometries = shapely.transform(geometries, transformer.transform, interleaved=False)
    blobs = encode_blobs(geometries, target_id)
    db.executemany(
        f"UPDATE {layer} SET geom = ? WHERE fid = ?",
        zip(blobs, (row["fid"] for row in rows), strict=True),
    )
    _assign_srs_id(db, layer, target_id)


def build_table_sql(name: str, columns_sql: str, geometry_type: str | None) -> str:
    """Return a CREATE TABLE statement. The key is AUTOINCREMENT, so that a fid is never reused."""
    if geometry_type:
        columns_sql = f"geom {geometry_type}, {columns_sql}"
    return f"CREATE TABLE {name} (fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, {columns_sql})"


def create_table(
    db: sqlite3.Connection,
    name: str,
    description: str,
    geometry_type: str | None,
    columns_sql: str,
    srs_id: int,
) -> None:
    """Create and register a feature layer, or an attribute table if `geometry_type` is None."""
    db.execute(build_table_sql(name, columns_sql, geometry_type))
    for table in ("gpkg_extensions", "gpkg_geometry_columns", "gpkg_contents"):
        db.execute(f"DELETE FROM {table} WHERE lower(table_name) = ?", (name,))
    data_type = "features" if geometry_type else "attributes"
    db.execute(
        "INSERT INTO gpkg_contents (table_name, data_type, identifier, description, srs_id) "
        "VALUES (?, ?, ?, ?, ?)",
        (name, data_type, name, description, srs_id if geometry_type else 0),
    )
    if geometry_type:
        db.execute(
            "INSERT INTO gpkg_geometry_columns VALUES (?, 'geom', ?, ?, 0, 0)",
            (name, geometry_type, srs_id),
        )


def create_spatial_index(db: sqlite3.Connection, table: str) -> None:
    """Index a layer with the standard's R-tree extension and the six triggers that it specifies."""
    index = f"rtree_{table}_geom"
    db.execute(f"CREATE VIRTUAL TABLE {index} USING rtree(id, minx, maxx, miny, maxy)")
    db.execute(
        "INSERT INTO gpkg_extensions VALUES (?, 'geom', 'gpkg_rtree_index', "
        "'http://www.geopackage.org/spec120/#extension_rtree', 'write-only')",
        (table,),
    )
    rows = db.execute(f"SELECT fid, geom FROM {table} WHERE geom NOTNULL")
    db.executemany(
        f"INSERT INTO {index} VALUES (?, ?, ?, ?, ?)",
        ((fid, *read_envelope(blob)) for fid, blob in rows if not is_empty_geometry(blob)),
    )
    has_geometry = "(NEW.geom NOTNULL AND NOT ST_IsEmpty(NEW.geom))"
    upsert = (
        f"INSERT OR REPLACE INTO {index} VALUES (NEW.fid, ST_MinX(NEW.geom), ST_MaxX(NEW.geom), "
        "ST_MinY(NEW.geom), ST_MaxY(NEW.geom));"
    )
    delete = f"DELETE FROM {index} WHERE id = OLD.fid;"
    for name, event, condition, action in (
        ("insert", "INSERT", has_geometry, upsert),
        ("update1", "UPDATE OF geom", f"OLD.fid = NEW.fid AND {has_geometry}", upsert),
        ("update2", "UPDATE OF geom", f"OLD.fid = NEW.fid AND NOT {has_geometry}", delete),
        ("update3", "UPDATE", f"OLD.fid != NEW.fid AND {has_geometry}", delete + upsert),
        ("update4", "UPDATE", f"OLD.fid != NEW.fid AND NOT {has_geometry}", delete),
        ("delete", "DELETE", "OLD.geom NOTNULL", delete),
    ):
        db.execute(
            f"CREATE TRIGGER {index}_{name} AFTER {event} ON {table} WHEN {condition} "
            f"BEGIN {action} END"
        )


def _read_index_triggers(db: sqlite3.Connection, table: str) -> list[str]:
    rows = db.execute(
        "SELECT name FROM sqlite_master WHERE type = 'trigger' AND lower(tbl_name) = ? "
        "AND name GLOB 'rtree_*'",
        (table,),
    )
    return [name for (name,) in rows]


def has_spatial_index(db: sqlite3.Connection, table: str) -> bool:
    return len(_read_index_triggers(db, table)) == INDEX_TRIGGER_COUNT


def drop_spatial_index(db: sqlite3.Connection, table: str) -> None:
    """Remove a layer's R-tree, whichever program created it."""
    for name in _read_index_triggers(db, table):
        db.execute(f"DROP TRIGGER {quote_identifier(name)}")
    query = "SELECT column_name FROM gpkg_geometry_columns WHERE lower(table_name) = ?"
    for (column,) in db.execute(query, (table,)).fetchall():
        db.execute(f"DROP TABLE IF EXISTS {quote_identifier(f'rtree_{table}_{column}')}")
    db.execute(
        "DELETE FROM gpkg_extensions WHERE lower(table_name) = ? "
        "AND extension_name = 'gpkg_rtree_index'",
        (table,),
    )


def update_extent(db: sqlite3.Connection, table: str) -> None:
    """Store the extent of an indexed layer, which a GIS uses to zoom to it."""
    db.execute(
        f"UPDATE gpkg_contents SET last_change = {NOW_SQL}, (min_x, max_x, min_y, max_y) = "
        f"(SELECT min(minx), max(maxx), min(miny), max(maxy) FROM rtree_{table}_geom) "
        "WHERE table_name = ?",
        (table,),
    )


def read_srs_id(db: sqlite3.Connection) -> int:
    """Return the `srs_id` that all layers share, except those that a user has added."""
    query = "SELECT srs_id FROM gpkg_geometry_columns WHERE table_name = 'damage'"
    return db.execute(query).fetchone()[0]


def encode_geometries(db: sqlite3.Connection, geometries: "np.ndarray") -> list[bytes | None]:
    """Return the result of `encode_blobs` for the catalog's `srs_id`."""
    return encode_blobs(geometries, read_srs_id(db))


def build_header(srs_id: int) -> bytes:
    return struct.pack("<2sBBi", MAGIC, 0, FLAG_XY_ENVELOPE | FLAG_LITTLE_ENDIAN, srs_id)


def encode_blobs(geometries: "np.ndarray", srs_id: int) -> list[bytes | None]:
    """Return a GeoPackage blob per geometry, or None for a missing or empty one.

    The blobs are byte-identical to GDAL's, so the triggers do not treat a geometry that GDAL
    rewrites unchanged as edited.
    """
    import shapely

    header = build_header(srs_id)
    envelopes = shapely.bounds(geometries)[:, [0, 2, 1, 3]].astype("<f8", "C").view("V32")[:, 0]
    wkbs = shapely.to_wkb(geometries, output_dimension=2, byte_order=1)
    vertex_counts = shapely.get_num_coordinates(geometries)
    return [
        header + envelope + wkb if vertex_count else None
        for envelope, wkb, vertex_count in zip(
            envelopes.tolist(), wkbs.tolist(), vertex_counts.tolist(), strict=True
        )
    ]


def decode_geometries(
    blobs: Sequence[bytes | None], on_invalid: Literal["raise", "fix"] = "raise"
) -> "np.ndarray":
    """Return an array with the shapely geometry of each blob, or None for NULL.

    Curves are linearized. With `on_invalid="fix"`, unclosed rings are closed and an unreadable
    geometry becomes None.
    """
    import numpy as np
    import shapely

    wkbs = np.array([extract_wkb(blob) if blob else None for blob in blobs], object)
    may_be_curved = np.array(
        [bool(wkb) and read_wkb_type(wkb) > WKB_MULTIPOLYGON for wkb in wkbs], bool
    )
    if may_be_curved.any():
        wkbs[may_be_curved] = _linearize_wkbs(wkbs[may_be_curved])
    return shapely.from_wkb(wkbs, on_invalid=on_invalid)


def _linearize_wkbs(wkbs: Iterable[bytes]) -> "np.ndarray":
    """Approximate arcs, which shapely does not support. pyogrio does so whenever it reads one."""
    import pyogrio.raw

    with TemporaryDirectory() as directory:
        path = Path(directory, "curves.csv")
        path.write_text("wkb,unused\n" + "".join(f"{wkb.hex()},\n" for wkb in wkbs))
        return pyogrio.raw.read(path, columns=[], GEOM_POSSIBLE_NAMES="wkb")[2]


def append_features(db: sqlite3.Connection, layer: str, columns: dict[str, Sequence]) -> None:
    """Insert rows into an indexed layer, skipping those whose `geom` is None.

    The spatial index's insert trigger calls into Python five times per row. This function drops
    it, fills the index in bulk and recreates it, all within the caller's transaction.

    Args:
        db: A connection inside a write transaction.
        layer: The table name.
        columns: The values by column name. `geom` must come from `encode_blobs`.
    """
    rows = list(compress(zip(*columns.values(), strict=True), columns["geom"]))
    if not rows:
        return
    index = f"rtree_{layer}_geom"
    (trigger_sql,) = db.execute(
        "SELECT sql FROM sqlite_master WHERE name = ?", (f"{index}_insert",)
    ).fetchone()
    db.execute(f"DROP TRIGGER {index}_insert")
    first_fid = _insert_rows(db, f"{layer} ({', '.join(columns)})", rows) - len(rows) + 1
    index_rows = [
        (fid, *struct.unpack_from("<4d", blob, HEADER_BYTES))
        for fid, blob in enumerate(filter(None, columns["geom"]), first_fid)
    ]
    _insert_rows(db, index, index_rows)
    db.execute(trigger_sql)


def _insert_rows(db: sqlite3.Connection, target_sql: str, rows: list[tuple]) -> int:
    """Insert `rows`, and return the last rowid.

    Multi-row statements release the GIL for longer than `executemany`, so other threads can run.
    """
    placeholders = f"({', '.join('?' * len(rows[0]))})"
    for start in range(0, len(rows), ROWS_PER_INSERT):
        batch = rows[start : start + ROWS_PER_INSERT]
        statement = f"INSERT INTO {target_sql} VALUES {', '.join([placeholders] * len(batch))}"
        db.execute(statement, list(chain.from_iterable(batch)))
    return db.execute("SELECT last_insert_rowid()").fetchone()[0]
