"""An SQLite cache of strips, which bounds memory use and lets an interrupted run resume."""

import io
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from tempfile import gettempdir
from typing import Literal

import numpy as np

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.inference.blocks import Strip, concatenate_strips


class StripCache:
    """The strips of one job. Strips stored under another `job_key` are deleted."""

    def __init__(self, db: sqlite3.Connection, job_key: str) -> None:
        self._db, self._job_key = db, job_key
        db.execute(
            "CREATE TABLE IF NOT EXISTS strips "
            "(top, left, job, valid, boxes, damage, PRIMARY KEY (top, left))"
        )
        db.execute("DELETE FROM strips WHERE job != ?", (job_key,))

    def read_completed_tops(self, left: int) -> set[int]:
        """Return the tops of the stored strips that start at column `left`."""
        return {top for (top,) in self._db.execute("SELECT top FROM strips WHERE left = ?", [left])}

    def add_strip(self, strip: Strip) -> None:
        arrays = ([strip.valid_runs], [strip.boxes], strip.damage_runs)
        self._db.execute(
            "INSERT OR REPLACE INTO strips (top, left, job, valid, boxes, damage) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            (strip.top, strip.left, self._job_key, *map(_serialize_arrays, arrays)),
        )

    def iter_full_width_strips(self) -> Iterator[Strip]:
        """Yield strips that span the mosaic, from top to bottom."""
        records = self._db.execute(
            "SELECT top, left, damage, valid, boxes FROM strips ORDER BY top, left"
        )
        for _, row in groupby(records, lambda record: record[0]):
            yield concatenate_strips([_deserialize_strip(*record) for record in row])

    def iter_arrays(
        self, column: Literal["valid", "boxes"]
    ) -> Iterator[tuple[int, int, np.ndarray]]:
        """Yield the left, the top and one array of each strip, without loading the others."""
        records = self._db.execute(f"SELECT left, top, {column} FROM strips ORDER BY top, left")
        return ((left, top, _deserialize_arrays(blob)[0]) for left, top, blob in records)


def _serialize_arrays(arrays: list[np.ndarray]) -> bytes:
    np.savez(buffer := io.BytesIO(), *arrays)
    return buffer.getvalue()


def _deserialize_arrays(blob: bytes) -> list[np.ndarray]:
    return list(np.load(io.BytesIO(blob)).values())


def _deserialize_strip(top: int, left: int, damage_blob: bytes, *array_blobs: bytes) -> Strip:
    arrays = (_deserialize_arrays(blob)[0] for blob in array_blobs)
    return Strip(top, left, _deserialize_arrays(damage_blob), *arrays)


def _try_connect_exclusively(path: Path) -> sqlite3.Connection | None:
    """Return None if the file is in use. The lock is released even if the process is killed."""
    db = sqlite3.connect(path, timeout=0, isolation_level=None)
    try:
        db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    except sqlite3.DatabaseError:
        db.close()
        return None
    return db


@contextmanager
def open_strip_cache(path: Path | None = None, job_key: str = "") -> Iterator[StripCache]:
    """Open the cache at `path`, and delete the file if the block succeeds.

    A temporary database is used if `path` is None or is locked by another run.

    Raises:
        MuralError: The cache cannot be written, for example because the disk is full.
    """
    try:
        persistent_db = _try_connect_exclusively(path) if path else None
        with closing(persistent_db or sqlite3.connect("", isolation_level=None)) as db:
            yield StripCache(db, job_key)
    except sqlite3.Error as error:
        raise MuralError(
            "checkpoint_failed",
            localize(
                "Intermediate results cannot be stored in {directory}: {cause}.",
                directory=path.parent if path else gettempdir(),
                cause=str(error),
            ),
        ) from error
    if path and persistent_db:
        with suppress(OSError):
            path.unlink()
            Path(f"{path}-journal").unlink()  # a killed process can leave an empty journal
