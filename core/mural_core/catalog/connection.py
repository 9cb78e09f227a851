"""Read and write transactions on a catalog."""

import logging
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from mural_core.base.errors import MuralError, NotACatalogError, log_note
from mural_core.base.i18n import LocalizedText, localize
from mural_core.base.paths import check_path_encoding
from mural_core.catalog.integrity.repair import repair_catalog
from mural_core.catalog.integrity.state import read_state, store_state
from mural_core.catalog.portable.database import (
    FORMAT_VERSION,
    check_format,
    connect,
    convert_sqlite_errors,
    is_uninitialized,
    is_writable,
    open_catalog,
)
from mural_core.catalog.portable.discovery import find_catalogs, find_geopackages
from mural_core.catalog.portable.errors import CatalogError
from mural_core.catalog.schema.tables import SURVEY_LAYERS, create_tables
from mural_core.catalog.schema.triggers import create_triggers

logger = logging.getLogger(__name__)
LOCK_TIMEOUT_S = 60
WRITE_CACHE_KIB = 65536
ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class _CatalogErrorText(LocalizedText):
    """The message of a `CatalogError`, which the portable package translates itself."""

    code: str
    values: Mapping[str, Any] = field(hash=False)

    @property
    def parameters(self) -> Mapping[str, Any]:
        return self.values

    def _render_language(self, language: str) -> str:
        return CatalogError(self.code, **self.values).render(language)


@contextmanager
def _convert_catalog_errors() -> Iterator[None]:
    """Re-raise a `CatalogError` as a `MuralError` with the same code and parameters."""
    try:
        yield
    except CatalogError as error:
        error_type = NotACatalogError if error.code == "not_a_catalog" else MuralError
        raise error_type(error.code, _CatalogErrorText(error.code, error.parameters)) from error


@contextmanager
def _open_connection(path: Path, query: str) -> Iterator[sqlite3.Connection]:
    with (
        _convert_catalog_errors(),
        convert_sqlite_errors(path),
        closing(connect(path, LOCK_TIMEOUT_S, query)) as db,
    ):
        yield db


def check_writable(path: Path) -> None:
    """Raise `MuralError` unless a file can be created or modified at `path`."""
    check_path_encoding(path)
    directory = path.resolve().parent
    if not directory.is_dir():
        raise MuralError(
            "directory_not_found",
            localize(
                "Directory {directory} does not exist. Create it, or choose another.",
                directory=directory,
            ),
        )
    if path.is_dir():
        raise MuralError(
            "path_is_directory", localize("{path} is a directory. Specify a file.", path=path)
        )
    if not is_writable(path):
        raise MuralError(
            "path_read_only",
            localize(
                "{path} is read-only. Choose a writable location.",
                path=path if os.access(directory, os.W_OK) else directory,
            ),
        )


def has_no_walls(db: sqlite3.Connection) -> bool:
    """Return whether all survey layers are empty, in which case the CRS can still be changed."""
    return not any(db.execute(f"SELECT 1 FROM {layer}").fetchone() for layer in SURVEY_LAYERS)


@contextmanager
def _open_unchecked(path: Path, *, allow_empty: bool = False) -> Iterator[sqlite3.Connection]:
    """Yield a read transaction on a catalog as it is stored, which may need repair."""
    check_path_encoding(path)
    with (
        _convert_catalog_errors(),
        open_catalog(path, LOCK_TIMEOUT_S, allow_empty=allow_empty) as db,
    ):
        yield db


@contextmanager
def open_updated(
    path: Path,
    is_stale: Callable[[sqlite3.Connection], object] | None = None,
    update: Callable[[Path], None] | None = None,
    *,
    allow_empty: bool = False,
) -> Iterator[tuple[sqlite3.Connection, Path]]:
    """Yield a read transaction on a catalog that needs no repair, and the path that it reads.

    That path is a temporary copy if `path` is read-only and has to be changed.

    Args:
        path: The catalog.
        is_stale: Returns whether `update` has to run before the catalog is read.
        update: Called with the path of the writable catalog.
        allow_empty: Accept a database that has no tables.
    """
    with ExitStack() as stack:
        working_path = path
        while True:
            with _open_unchecked(working_path, allow_empty=allow_empty) as db:
                needs_repair = not is_uninitialized(db) and read_state(db).needs_repair
                if not (needs_repair or (is_stale and is_stale(db))):
                    yield db, working_path
                    return
            if not is_writable(working_path):
                working_path = Path(stack.enter_context(TemporaryDirectory())) / path.name
                copy_catalog(path, working_path)
            elif update and not needs_repair:
                update(working_path)
            else:
                with write_transaction(working_path):
                    pass


@contextmanager
def read_transaction(path: Path, *, allow_empty: bool = False) -> Iterator[sqlite3.Connection]:
    """Yield a connection that sees one consistent snapshot of a catalog, repaired if necessary.

    Args:
        path: The catalog.
        allow_empty: Accept a database that has no tables.

    Raises:
        MuralError: The file is missing, unreadable or not a catalog of a supported format.
    """
    with open_updated(path, allow_empty=allow_empty) as (db, _):
        yield db


@contextmanager
def _remove_if_left_empty(path: Path) -> Iterator[None]:
    """Remove the empty file that SQLite leaves when a new catalog's first transaction fails."""
    existed = path.exists()
    try:
        yield
    finally:
        if not existed and path.exists() and not path.stat().st_size:
            path.unlink()


@contextmanager
def write_transaction(path: Path, *, verify: bool = False) -> Iterator[sqlite3.Connection]:
    """Yield a connection whose changes are committed atomically, with the edit triggers disabled.

    The transaction first upgrades an older format and repairs other programs' edits. A missing
    file is created empty, and the caller must then call `create_catalog`.

    Args:
        path: The catalog.
        verify: Check every row, even if nothing indicates that the triggers were bypassed.

    Raises:
        MuralError: The file is not writable, or not a catalog of a supported format.
    """
    check_writable(path)
    with _remove_if_left_empty(path), _open_connection(path, "mode=rwc") as db:
        db.execute(f"PRAGMA cache_size = -{WRITE_CACHE_KIB}")
        db.execute("BEGIN IMMEDIATE")
        if not is_uninitialized(db):
            check_format(db, path)
            state = read_state(db)
            if verify:
                state = replace(state, has_untracked_edits=True)
            if state.needs_repair:
                repair_catalog(db, path, state)
            db.execute("UPDATE cave SET rules_off = 1")
        yield db
        store_state(db)
        db.execute("COMMIT")


@contextmanager
def edit_transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a write transaction on an existing catalog, with the edit triggers enabled.

    Its statements have the same effect as a user's edits in a GIS.
    """
    check_catalog(path)
    with write_transaction(path) as db:
        db.execute("UPDATE cave SET rules_off = 0")
        yield db


def check_catalog(path: Path, *, allow_empty: bool = False) -> None:
    """Raise `MuralError` unless `path` is a readable catalog."""
    with _open_unchecked(path, allow_empty=allow_empty):
        pass


def create_catalog(db: sqlite3.Connection, cave: str, crs_wkt: str) -> None:
    """Create the schema in an empty database, inside a `write_transaction`."""
    create_tables(db, crs_wkt)
    create_triggers(db)
    db.execute(
        "INSERT INTO cave (format_version, cave, crs, rules_off) VALUES (?, ?, ?, 1)",
        (FORMAT_VERSION, cave, crs_wkt),
    )


def copy_catalog(path: Path, target: Path) -> None:
    """Copy with SQLite's backup API, which includes the edits that QGIS keeps in the WAL file."""
    with _open_unchecked(path) as db, _open_connection(target, "mode=rwc") as target_db:
        db.backup(target_db)
        state = read_state(db)
        if not (state.is_schema_outdated or state.has_untracked_edits):
            store_state(target_db)  # the backup has its own schema version


def disable_wal(path: Path) -> None:
    """Undo QGIS's WAL journal mode, in which no GIS can read the file from a read-only disk."""
    with _open_connection(path, "mode=rw") as db:
        db.execute("PRAGMA journal_mode = DELETE")


def map_catalogs(read_catalog: Callable[[Path], ResultT], paths: Sequence[Path]) -> list[ResultT]:
    """Call `read_catalog` on each catalog in `paths`, and log a note for each foreign GeoPackage.

    It selects the same files as `find_catalogs` without opening each an extra time, which matters
    for a site of hundreds of caves.

    Raises:
        MuralError: A directory in `paths` contains no catalog.
    """
    results = []
    for candidate in find_geopackages(paths):
        try:
            results.append(read_catalog(candidate))
        except NotACatalogError:
            if candidate in paths:
                raise
            text = localize("{path} is not a catalog and was skipped.", path=candidate)
            log_note(logger, "foreign_geopackage_skipped", text)
    for path in paths:
        if not any(find_catalogs([path])):
            raise MuralError(
                "no_catalog_in_directory",
                localize("Directory {directory} contains no catalog.", directory=path),
                option_hint=localize("Run mural detect first."),
            )
    return results
