"""Loading and validation of any kind of recipe."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, ValidationError

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_training.config_model import ConfigModel

PROBLEM_BY_ERROR_TYPE = {"missing": "this key is required", "extra_forbidden": "unknown key"}


class Recipe(ConfigModel):
    """The base class of recipes.

    Attributes:
        seed: The seed of the initial weights and of every batch.
        text: The TOML source, which exported models store. `load_recipe` sets it.
    """

    seed: NonNegativeInt
    text: str = ""


class Stage(ConfigModel):
    """A range of training steps with one crop size. `learning_rates` is (initial, final)."""

    crop_px: Annotated[PositiveInt, Field(multiple_of=32)]
    batch_size: Annotated[PositiveInt, Field(alias="batch")]
    step_count: Annotated[PositiveInt, Field(alias="steps")]
    learning_rates: Annotated[tuple[NonNegativeFloat, NonNegativeFloat], Field(alias="rate")]


RecipeT = TypeVar("RecipeT", bound=Recipe)


def load_recipe(path: Path, recipe_class: type[RecipeT], context: Any = None) -> RecipeT:
    """Read the TOML file at `path` as a `recipe_class`.

    The key `base` names another recipe, which supplies the top-level entries that this one lacks.

    Args:
        path: The recipe file.
        recipe_class: The model to validate against.
        context: Passed to the model's validators.

    Raises:
        MuralError: The file is not valid TOML, or has missing, unknown or invalid keys.
    """
    try:
        text, table = _read_table(path)
        return recipe_class.from_table(table, context).model_copy(update={"text": text})
    except ValueError as error:
        if isinstance(error, ValidationError):
            problems = "; ".join(map(_describe_problem, error.errors()))
        else:
            problems = str(error)
        raise MuralError(
            "invalid_recipe",
            localize("Recipe {path} is invalid: {problems}.", path=path, problems=problems),
        ) from error


def _read_table(path: Path) -> tuple[str, dict[str, Any]]:
    text = path.read_text(encoding="utf-8-sig")
    table = tomllib.loads(text)
    if "base" not in table:
        return text, table
    if not (base_path := path.parent / str(table.pop("base"))).is_file():
        raise ValueError(f"base: {base_path} does not exist")
    base_text = base_path.read_text(encoding="utf-8-sig")
    return f"{text}\n# Its base:\n{base_text}", tomllib.loads(base_text) | table


def _describe_problem(error: Mapping[str, Any]) -> str:
    """Format a pydantic error as `stages[0].crop_px = 50: input should be a multiple of 32`."""
    parts = (f"[{x}]" if isinstance(x, int) else f".{x}" for x in error["loc"] if x != "[key]")
    key = "".join(parts).lstrip(".")
    if problem := PROBLEM_BY_ERROR_TYPE.get(error["type"]):
        return f"{key}: {problem}"
    message = error["msg"].removeprefix("Value error, ")
    if not isinstance(error["input"], dict) and "[key]" not in error["loc"]:
        key += f" = {error['input']!r}"
    return f"{key}: {message[0].lower()}{message[1:]}" if key else message
