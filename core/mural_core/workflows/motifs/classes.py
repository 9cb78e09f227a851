"""The motif classes of a catalog: lookup by name, and their priority weights."""

import math
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mural_core.base.constants import DEFAULT_CLASS_COLOUR
from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.parsing import normalize_text
from mural_core.catalog import connection
from mural_core.catalog.portable.names import normalize_name
from mural_core.catalog.schema.motif_classes import DEFAULT_MOTIF_WEIGHT, MAX_MOTIF_WEIGHT

MotifClasses = dict[str, dict[str, Any]]
"""Rows of `motif_classes`, by class key."""


def read_motif_classes(db: sqlite3.Connection) -> MotifClasses:
    """Return `motif_classes`, with a default entry for any other class that a motif has."""
    classes = {row["class"]: dict(row) for row in db.execute("SELECT * FROM motif_classes")}
    default_entry = {
        "name_en": None,
        "name_zh": None,
        "colour": DEFAULT_CLASS_COLOUR,
        "weight": DEFAULT_MOTIF_WEIGHT,
    }
    for (class_key,) in db.execute("SELECT DISTINCT class FROM motifs"):
        classes.setdefault(class_key or "unclassified", default_entry)
    return classes


def find_class_keys(query: str, classes: MotifClasses) -> set[str]:
    """Return the classes whose key or name, in either language, matches `query` or its singular."""
    normalized = _normalize_class_name(query)
    accepted_names = {normalized, normalized.removesuffix("s")}
    return {
        class_key
        for class_key, entry in classes.items()
        for name in (class_key, entry["name_en"], entry["name_zh"])
        if name and _normalize_class_name(name) in accepted_names
    }


def _normalize_class_name(name: str) -> str:
    return normalize_name(name).replace("_", " ")


def create_unknown_class_error(query: str, classes: MotifClasses) -> MuralError:
    return MuralError(
        "motif_class_not_found",
        localize(
            "There is no motif class '{name}'. Choose from {classes}.",
            name=query,
            classes=", ".join(classes),
        ),
    )


def store_weights(catalog: Path, assignments: Iterable[str]) -> None:
    """Store weights written as `face=12`, in one transaction.

    Raises:
        MuralError: An assignment is malformed or names an unknown class. Nothing is stored.
    """
    with connection.read_transaction(catalog) as db:
        classes = read_motif_classes(db)
    with connection.write_transaction(catalog) as db:
        for name, weight in map(_parse_weight, assignments):
            if not (class_keys := find_class_keys(name, classes)):
                raise create_unknown_class_error(name.strip(), classes)
            db.executemany(
                "INSERT INTO motif_classes (class, weight) VALUES (?, ?) "
                "ON CONFLICT (class) DO UPDATE SET weight = excluded.weight",
                [(class_key, weight) for class_key in class_keys],
            )


def _parse_weight(assignment: str) -> tuple[str, float]:
    name, _, value = normalize_text(assignment).rpartition("=")
    try:
        weight = float(value.replace(",", "."))
    except ValueError:
        weight = math.nan
    if not name or not 0 <= weight <= MAX_MOTIF_WEIGHT:
        raise MuralError(
            "invalid_motif_weight",
            localize(
                "Invalid weight '{weight}'. Write a class and a number from 0 to {max_weight}, "
                "as in face=12.",
                weight=assignment,
                max_weight=MAX_MOTIF_WEIGHT,
            ),
        )
    return name, weight
