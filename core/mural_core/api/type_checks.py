"""Checking the arguments of the API's functions against their annotations."""

import inspect
import os
import types
import typing
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import wraps
from math import isnan
from numbers import Integral, Real
from typing import Any, Literal, TypeVar, cast

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])
_NUMBER_TYPES = {int: Integral, float: Real}  # these include numpy's scalars
_MAX_VALUE_LENGTH = 60


class ArgumentTypeError(MuralError, TypeError):
    """An argument of an API function has the wrong type, or an unknown name."""


def _list_alternatives(annotation: Any) -> list[Any]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return [item for argument in arguments for item in _list_alternatives(argument)]
    # The function itself rejects an unknown choice, with a list of the valid ones.
    return [type(arguments[0])] if origin is Literal else [annotation]


def _matches_type(value: Any, annotation: Any) -> bool:
    base_type, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if base_type in (Sequence, tuple):
        return (
            isinstance(value, Collection)
            and not isinstance(value, str | bytes)
            and all(_matches_any(item, _list_alternatives(arguments[0])) for item in value)
        )
    if base_type is bool:
        return value is None or (isinstance(value, Hashable) and value in (0, 1))
    if base_type in _NUMBER_TYPES:
        return isinstance(value, _NUMBER_TYPES[base_type]) and not isinstance(value, bool)
    try:
        return isinstance(value, base_type)
    except TypeError:
        return True  # a protocol, or Any


def _matches_any(value: Any, alternatives: Iterable[Any]) -> bool:
    return any(_matches_type(value, annotation) for annotation in alternatives)


def _convert_argument(function_name: str, name: str, value: Any, annotation: Any) -> Any:
    """Return `value`, or its text if it is a number that is used as a name, such as cave 220."""
    alternatives = _list_alternatives(annotation)
    for number_type in _NUMBER_TYPES:
        if number_type in alternatives and _matches_type(value, number_type):
            return number_type(value)  # numpy's scalars are not JSON-serializable
    if _matches_any(value, alternatives):
        return value
    is_path = any(typing.get_origin(item) is os.PathLike for item in alternatives)
    if str in alternatives and not is_path and _matches_type(value, float) and not isnan(value):
        return str(value)
    raise ArgumentTypeError(
        "invalid_argument_type",
        localize(
            "Argument '{name}' of {function}() must be {expected}, not {actual} ({value}).",
            name=name,
            function=function_name,
            expected=" | ".join(
                "None" if item is types.NoneType else item.__name__ for item in alternatives
            ),
            actual=type(value).__name__,
            value=" ".join(repr(value).split())[:_MAX_VALUE_LENGTH],
        ),
    )


def _resolve_annotation(annotation: Any, namespace: dict[str, Any]) -> Any:
    """Return the type that `annotation` names, or Any if it is imported only for mypy."""
    holder = types.SimpleNamespace(__annotations__={"value": annotation})
    try:
        return typing.get_type_hints(holder, namespace)["value"]
    except NameError:
        return Any


def check_argument_types(function: FunctionT) -> FunctionT:
    """Wrap `function`, so that an argument of the wrong type raises `ArgumentTypeError`."""
    function_name = function.__name__

    def convert_keywords(values: dict[str, Any], annotation: Any) -> dict[str, Any]:
        if typing.get_origin(annotation) is not typing.Unpack:
            return values
        field_types = typing.get_type_hints(typing.get_args(annotation)[0])
        if unknown_names := sorted(values.keys() - field_types.keys()):
            raise ArgumentTypeError(
                "unknown_argument",
                localize(
                    "{function}() has no argument '{name}'.",
                    function=function_name,
                    name=unknown_names[0],
                ),
            )
        return {
            name: _convert_argument(function_name, name, value, field_types[name])
            for name, value in values.items()
        }

    @wraps(function)
    def call_checked(*arguments: Any, **keywords: Any) -> Any:
        bound = inspect.signature(function).bind(*arguments, **keywords)
        for name, value in bound.arguments.items():
            parameter = bound.signature.parameters[name]
            annotation = _resolve_annotation(parameter.annotation, function.__globals__)
            if parameter.kind is parameter.VAR_KEYWORD:
                value = convert_keywords(value, annotation)
            elif parameter.kind is parameter.VAR_POSITIONAL:
                value = [_convert_argument(function_name, name, item, annotation) for item in value]
            else:
                value = _convert_argument(function_name, name, value, annotation)
            bound.arguments[name] = value
        return function(*bound.args, **bound.kwargs)

    call_checked.__module__ = "mural_core"  # where pickle finds the wrapper
    return cast(FunctionT, call_checked)
