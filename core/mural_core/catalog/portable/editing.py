"""Edits to a catalog's walls, surveys and classes.

Each function runs in the caller's transaction and needs the edit triggers enabled, because they
propagate the change to the other tables.
"""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Collection, Sequence
from itertools import count
from typing import Any

from .database import SURVEY_CONDITION
from .errors import CatalogError
from .names import normalize_name

EDITABLE_CLASS_COLUMNS = ("name_en", "name_zh", "model_class", "colour", "symbol", "code")
MODEL_CLASSES = ("crack", "falloff")
RESERVED_CLASS_KEYS = ("all", "intact", "unclassified")

ClassRow = dict[str, Any]
"""A row of the `classes` table. Its `class` value, the key, is None until the row is stored."""


def _read_wall_names(db: sqlite3.Connection) -> list[str]:
    return [wall for (wall,) in db.execute("SELECT wall FROM walls ORDER BY wall")]


def _resolve_wall_name(db: sqlite3.Connection, name: str) -> str:
    """Return the stored spelling of wall `name`. An exact match takes precedence."""
    walls = _read_wall_names(db)
    matches = [wall for wall in walls if normalize_name(wall) == normalize_name(name)]
    if not matches:
        raise CatalogError("wall_not_in_catalog", wall=name, walls=", ".join(walls) or "-")
    return name if name in matches else matches[0]


def rename_wall(db: sqlite3.Connection, old_name: str, new_name: str) -> str:
    """Rename a wall in every table, and return the new name with its whitespace normalized.

    Raises:
        CatalogError: `old_name` does not exist, or `new_name` is empty or names another wall.
    """
    old_name, new_name = _resolve_wall_name(db, old_name), " ".join(new_name.split())
    if not new_name:
        raise CatalogError("wall_name_empty")
    other_names = {normalize_name(wall) for wall in _read_wall_names(db) if wall != old_name}
    if normalize_name(new_name) in other_names:
        raise CatalogError("wall_name_in_use", wall=new_name)
    db.execute("UPDATE walls SET wall = ? WHERE wall = ?", (new_name, old_name))
    return new_name


def remove_survey(db: sqlite3.Connection, wall: str, survey: str) -> None:
    """Delete the survey of `wall` with ISO date `survey`.

    Its proposals become superseded. Its reviewed findings stay in the catalog, uncounted.

    Raises:
        CatalogError: The wall or the survey does not exist.
    """
    key = {"wall": _resolve_wall_name(db, wall), "survey": survey}
    if not db.execute(f"DELETE FROM surveys WHERE {SURVEY_CONDITION}", key).rowcount:
        raise CatalogError("survey_not_in_catalog", **key)


def read_classes(db: sqlite3.Connection) -> list[ClassRow]:
    return [dict(row) for row in db.execute("SELECT * FROM classes ORDER BY fid")]


def check_class_names(classes: Sequence[ClassRow]) -> None:
    """Raise `CatalogError` if a class has no name, or two have the same name in one language."""
    if not all(row["name_en"] or row["name_zh"] for row in classes):
        raise CatalogError("class_name_missing")
    for column in ("name_en", "name_zh"):
        seen_names = set()
        for name in filter(None, (row[column] for row in classes)):
            if normalize_name(name) in seen_names:
                raise CatalogError("class_name_duplicate", name=name)
            seen_names.add(normalize_name(name))


def check_class_unused(db: sqlite3.Connection, class_row: ClassRow) -> None:
    """Raise `CatalogError` if the model, a finding or a mark uses the class."""
    names = {
        "name_en": class_row["name_en"] or class_row["name_zh"] or class_row["class"],
        "name_zh": class_row["name_zh"] or class_row["name_en"] or class_row["class"],
    }
    if class_row["class"] in MODEL_CLASSES:
        raise CatalogError("class_required_by_model", **names)
    usage_query = (
        "SELECT 1 FROM damage WHERE class = :class AND status != 'superseded' "
        "UNION ALL SELECT 1 FROM marks WHERE class = :class LIMIT 1"
    )
    if db.execute(usage_query, class_row).fetchall():
        raise CatalogError("class_in_use", **names)


def store_classes(
    db: sqlite3.Connection, classes: Sequence[ClassRow], removed_classes: Sequence[ClassRow] = ()
) -> None:
    """Update, insert and delete classes. Keys never change, so findings keep their class.

    Args:
        db: A connection inside a write transaction.
        classes: Every class to keep. A row without a key is inserted under a generated key.
        removed_classes: The classes to delete.

    Raises:
        CatalogError: `check_class_names` or `check_class_unused` fails.
    """
    check_class_names(classes)
    for row in removed_classes:
        check_class_unused(db, row)
        # A region that was reviewed under this class stays reviewed for its model class.
        db.execute(
            "UPDATE ruled_ground SET class = coalesce(:model_class, class) WHERE class = :class",
            row,
        )
        db.execute("DELETE FROM classes WHERE class = :class", row)
    assignments = ", ".join(f"{column} = :{column}" for column in EDITABLE_CLASS_COLUMNS)
    for row in classes:
        if row["class"]:
            db.execute(f"UPDATE classes SET {assignments} WHERE class = :class", row)
        else:
            existing_keys = [key for (key,) in db.execute("SELECT class FROM classes")]
            db.execute(
                f"INSERT INTO classes (class, {', '.join(EDITABLE_CLASS_COLUMNS)}) "
                f"VALUES (:class, :{', :'.join(EDITABLE_CLASS_COLUMNS)})",
                row | {"class": _generate_class_key(row, existing_keys)},
            )


def _generate_class_key(class_row: ClassRow, existing_keys: Collection[str]) -> str:
    name = class_row["name_en"] or class_row["name_zh"]
    stem = re.sub(r"\W+", "_", name.casefold()).strip("_") or "class"
    candidates = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    return next(
        key for key in candidates if key not in existing_keys and key not in RESERVED_CLASS_KEYS
    )
