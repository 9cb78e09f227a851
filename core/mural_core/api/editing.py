"""Editing a catalog's walls, surveys and classes, with the same code as the plugin."""

from __future__ import annotations

import datetime
from pathlib import Path
from typing import Any, TypedDict, Unpack

from mural_core.api.arguments import AnyPath
from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize


class ClassFields(TypedDict, total=False):
    """The editable columns of the `classes` table. docs/catalog.md describes them."""

    name_en: str | None
    name_zh: str | None
    model_class: str | None
    colour: str | None
    symbol: str | None
    code: str | None


def rename_wall(catalog: AnyPath, wall: str, new_name: str) -> str:
    """Rename a wall in all its surveys and findings, and return the stored name.

    Raises:
        MuralError: `wall` does not exist, or `new_name` is empty or names another wall.
    """
    from mural_core.catalog.connection import edit_transaction
    from mural_core.catalog.portable import editing

    with edit_transaction(Path(catalog)) as db:
        return editing.rename_wall(db, wall, new_name)


def remove_survey(catalog: AnyPath, wall: str, survey: str | datetime.date) -> None:
    """Delete a survey with its scale and surveyed area. This cannot be undone.

    Its proposals become superseded, its reviewed findings stay in the catalog uncounted, and its
    mosaic is not deleted.

    Raises:
        MuralError: The wall or the survey does not exist.
    """
    from mural_core.base.parsing import parse_date
    from mural_core.catalog.connection import edit_transaction
    from mural_core.catalog.portable import editing

    with edit_transaction(Path(catalog)) as db:
        editing.remove_survey(db, wall, parse_date(str(survey)))


def list_classes(catalog: AnyPath) -> list[dict[str, Any]]:
    """Return the rows of the catalog's `classes` table. The key of a class is under `class`."""
    from mural_core.catalog.connection import read_transaction
    from mural_core.catalog.portable.editing import read_classes

    with read_transaction(Path(catalog)) as db:
        return read_classes(db)


def set_class(catalog: AnyPath, key: str | None = None, **fields: Unpack[ClassFields]) -> str:
    """Change `fields` of the damage class `key`, or add a class if `key` is None.

    Returns:
        The key of the class. A new key is derived from its name.

    Raises:
        MuralError: `key` or `model_class` does not exist, or a name is missing or not unique.
        TypeError: A keyword is not one of `ClassFields`.
    """
    from mural_core.catalog.connection import edit_transaction
    from mural_core.catalog.portable import editing

    if unknown_fields := set(fields) - set(editing.EDITABLE_CLASS_COLUMNS):
        raise TypeError(f"set_class() got unexpected keyword arguments {sorted(unknown_fields)}")
    with edit_transaction(Path(catalog)) as db:
        classes = editing.read_classes(db)
        if model_class := fields.get("model_class"):
            _get_class(classes, model_class)
        if key:
            _get_class(classes, key).update(fields)
        else:
            empty_row: dict[str, Any] = dict.fromkeys(("class", *editing.EDITABLE_CLASS_COLUMNS))
            classes.append({**empty_row, "symbol": "outline", **fields})
        editing.store_classes(db, classes)
        return key or editing.read_classes(db)[-1]["class"]


def remove_class(catalog: AnyPath, key: str) -> None:
    """Delete the damage class `key`.

    Raises:
        MuralError: The class does not exist, or the model, a finding or a mark uses it.
    """
    from mural_core.catalog.connection import edit_transaction
    from mural_core.catalog.portable import editing

    with edit_transaction(Path(catalog)) as db:
        editing.store_classes(db, [], [_get_class(editing.read_classes(db), key)])


def _get_class(classes: list[dict[str, Any]], key: str) -> dict[str, Any]:
    rows_by_key = {row["class"]: row for row in classes}
    if key not in rows_by_key:
        raise MuralError(
            "class_key_not_found",
            localize(
                "The catalog has no class with key '{key}'. Its keys are: {keys}.",
                key=key,
                keys=", ".join(rows_by_key),
            ),
        )
    return rows_by_key[key]
