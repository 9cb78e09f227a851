"""Detecting, without reading any finding, that a catalog needs repair.

SQLite increments `PRAGMA schema_version` for every CREATE, DROP and ALTER statement. If it still
has the value of the engine's last commit, no program has dropped a trigger since then.
"""

import sqlite3
import zlib
from dataclasses import dataclass

from mural_core.catalog.portable.database import FORMAT_VERSION, read_schema_signature
from mural_core.catalog.schema.tables import INDEXES, TABLES
from mural_core.catalog.schema.triggers import TRIGGER_STATEMENTS

_DEFINITION_CHECKSUM = zlib.crc32(repr((TABLES, INDEXES, TRIGGER_STATEMENTS)).encode())
# Format 1 never recreated a trigger, so one that exists has always existed.
_FORMAT_1_TRIGGERS = {
    f"mural_{name}"
    for name in (
        "damage_drawn", "damage_edited", "damage_deleted", "survey_edited", "survey_deleted",
        "wall_renamed", "class_added", "class_edited", "class_deleted",
        "motif_drawn", "motif_edited", "motif_deleted",
    )
}  # fmt: skip


@dataclass(frozen=True)
class CatalogState:
    """What has happened to a catalog since the engine's last commit.

    Attributes:
        is_schema_outdated: Another version of the engine created its tables and triggers.
        has_untracked_edits: A program may have written to it while triggers were absent.
        has_unnormalized_edits: The triggers saw a new geometry or name.
    """

    is_schema_outdated: bool
    has_untracked_edits: bool
    has_unnormalized_edits: bool

    @property
    def needs_repair(self) -> bool:
        return self.is_schema_outdated or self.has_untracked_edits or self.has_unnormalized_edits


def read_state(db: sqlite3.Connection) -> CatalogState:
    cave = dict(db.execute("SELECT * FROM cave").fetchone())
    if cave["format_version"] == 1:
        names = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        has_triggers = names >= _FORMAT_1_TRIGGERS
    else:
        has_triggers = cave.get("schema_signature") == read_schema_signature(db)
    return CatalogState(
        is_schema_outdated=cave.get("definition_checksum") != _DEFINITION_CHECKSUM,
        has_untracked_edits=not has_triggers or cave.get("rules_off") != 0,
        has_unnormalized_edits=bool(cave.get("edited")),
    )


def store_state(db: sqlite3.Connection) -> None:
    """Enable the triggers and record the schema, as the last statement of a write transaction."""
    db.execute(
        "UPDATE cave SET rules_off = 0, format_version = ?, definition_checksum = ?, "
        "schema_signature = ?",
        (FORMAT_VERSION, _DEFINITION_CHECKSUM, read_schema_signature(db)),
    )
