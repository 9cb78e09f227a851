"""Connecting to a catalog and checking its format."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from .blobs import register_spatial_functions
from .errors import CatalogError

FORMAT_VERSION = 2
SURVEY_CONDITION = "wall = :wall AND survey = :survey"

# Keyed by SQLite's primary result codes, which the sqlite3 module names only from Python 3.11.
_ERROR_CODES = {
    5: "catalog_locked",  # SQLITE_BUSY
    8: "catalog_read_only",  # SQLITE_READONLY
    11: "catalog_corrupt",  # SQLITE_CORRUPT
    13: "catalog_disk_full",  # SQLITE_FULL
    14: "catalog_open_failed",  # SQLITE_CANTOPEN
    26: "not_a_geopackage",  # SQLITE_NOTADB
}


def is_writable(path: Path) -> bool:
    """Return whether `path` and its directory, where SQLite creates the journal, are writable."""
    is_directory_writable = os.access(path.resolve().parent, os.W_OK)
    return is_directory_writable and (not path.exists() or os.access(path, os.W_OK))


def is_immutable(path: Path) -> bool:
    """Return whether to open `path` as immutable, which needs no lock file in its directory."""
    has_journal = any(Path(f"{path.resolve()}-{suffix}").exists() for suffix in ("wal", "journal"))
    return not is_writable(path) and not has_journal


def resolve_stored_path(catalog: Path, stored_path: str) -> Path:
    """Return the absolute form of a path that `catalog` stores relative to its own directory."""
    return (catalog.resolve().parent / stored_path).resolve()


def connect(path: Path, timeout_s: float, query: str = "mode=rw") -> sqlite3.Connection:
    """Open an autocommit connection with `sqlite3.Row` rows and the spatial index's functions.

    Args:
        path: The database file.
        timeout_s: How long a statement waits for another connection's lock.
        query: The query string of the SQLite URI.
    """
    # Path.as_uri() turns a Windows share into a URI authority, which SQLite rejects.
    uri = f"file:{quote(os.fsencode(path.resolve()), safe='/:')}?{query}"
    # The plugin opens its connection on the GUI thread and uses it on a worker thread.
    db = sqlite3.connect(
        uri, timeout=timeout_s, isolation_level=None, uri=True, check_same_thread=False
    )
    db.row_factory = sqlite3.Row
    register_spatial_functions(db)
    return db


@contextmanager
def convert_sqlite_errors(path: Path) -> Iterator[None]:
    """Re-raise a `sqlite3.Error` as a `CatalogError` about `path`."""
    try:
        yield
    except sqlite3.Error as error:
        primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        code = _ERROR_CODES.get(primary_code, "catalog_database_error")
        raise CatalogError(code, path=str(path), reason=str(error)) from error


def is_uninitialized(db: sqlite3.Connection) -> bool:
    return not db.execute("SELECT 1 FROM sqlite_master").fetchone()


def read_schema_signature(db: sqlite3.Connection) -> str:
    """Return the schema version, and sizes that distinguish a copy that reached the same one."""
    (version,) = db.execute("PRAGMA schema_version").fetchone()
    count, length = db.execute("SELECT count(*), sum(length(sql)) FROM sqlite_master").fetchone()
    return f"{version}-{count}-{length}"


def read_revisions(db: sqlite3.Connection) -> list[tuple]:
    """Return a value that changes with each edit of a survey, even one that drops the triggers."""
    revisions = list(map(tuple, db.execute("SELECT fid, revision FROM surveys")))
    cave, signature = (
        dict(db.execute("SELECT * FROM cave").fetchall()[0]),
        read_schema_signature(db),
    )
    return revisions if cave.get("schema_signature") == signature else [*revisions, (signature,)]


def check_format(db: sqlite3.Connection, path: Path) -> None:
    """Raise `CatalogError` unless `db` is a catalog of format 1 to `FORMAT_VERSION`."""
    if "format_version" not in [column["name"] for column in db.execute("PRAGMA table_info(cave)")]:
        raise CatalogError("not_a_catalog", path=str(path))
    version = db.execute("SELECT max(format_version) FROM cave").fetchone()[0]
    if version not in range(1, FORMAT_VERSION + 1):
        raise CatalogError(
            "unsupported_catalog_format",
            path=str(path),
            version=version,
            supported_version=FORMAT_VERSION,
        )


@contextmanager
def open_catalog(
    path: Path, timeout_s: float, *, allow_empty: bool = False
) -> Iterator[sqlite3.Connection]:
    """Yield a connection to an existing catalog, inside a read transaction.

    Args:
        path: The catalog.
        timeout_s: How long a statement waits for another connection's lock.
        allow_empty: Accept a database that has no tables.

    Raises:
        CatalogError: The file is missing, unreadable or not a catalog of the supported format.
    """
    if not path.is_file():
        raise CatalogError("catalog_not_found", path=str(path))
    # Not mode=ro: a reader must be able to roll back the hot journal of a killed writer.
    query = "immutable=1" if is_immutable(path) else "mode=rw"
    with convert_sqlite_errors(path), closing(connect(path, timeout_s, query)) as db:
        db.execute("BEGIN")
        if not (allow_empty and is_uninitialized(db)):
            check_format(db, path)
        yield db
