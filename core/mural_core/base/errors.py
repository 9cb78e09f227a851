"""Errors and notes addressed to the user, each with a stable code and localized text."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from mural_core.base.i18n import LocalizedText, join_sentences


@dataclass(frozen=True)
class Diagnostic:
    """The content of an error or a note.

    Attributes:
        code: A stable snake_case identifier. Programs match on it, never on the text.
        text: The cause, and any fix that applies to every interface.
        option_hint: The part of the fix that names command-line options or commands.
    """

    code: str
    text: LocalizedText
    option_hint: LocalizedText | None = None

    @property
    def message(self) -> LocalizedText:
        """`text` followed by `option_hint`."""
        return join_sentences([self.text, self.option_hint]) if self.option_hint else self.text

    def to_event_fields(self, language: str | None = None) -> dict[str, Any]:
        """Return the fields of a JSON `error` or `note` event, with each text on one line."""
        parameters = self.message.parameters
        return {
            "message": " ".join(self.message.render(language).splitlines()),
            "code": self.code,
            "parameters": {name: _to_json(value, language) for name, value in parameters.items()},
            "summary": " ".join(self.text.render(language).splitlines()),
        }


def _to_json(value: Any, language: str | None) -> Any:
    if isinstance(value, LocalizedText):
        return value.render(language)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    return str(value)


class MuralError(Exception):
    """Invalid input or an invalid request, which the user can correct.

    `str(error)` is one line in English that gives the cause and the fix.

    Attributes:
        code: A stable snake_case identifier of the cause.
        text: The localized message without `option_hint`.
        option_hint: The part of the message that names command-line options, if any.
        message: `text` followed by `option_hint`.
        diagnostic: All of these as one value.
    """

    def __init__(
        self, code: str, text: LocalizedText, option_hint: LocalizedText | None = None
    ) -> None:
        super().__init__(code, text, option_hint)  # pickle rebuilds an exception from `args`
        self.code, self.text, self.option_hint = code, text, option_hint
        self.diagnostic = Diagnostic(code, text, option_hint)
        self.message = self.diagnostic.message

    @property
    def parameters(self) -> Mapping[str, Any]:
        """The values named in the message."""
        return self.message.parameters

    def __str__(self) -> str:
        return str(self.message)


class NotACatalogError(MuralError):
    """The file is a valid GeoPackage, but not a Mural Survey catalog."""


class ReconstructionError(MuralError):
    """A restored raster was passed where an original photograph is required."""


def log_note(
    logger: logging.Logger,
    code: str,
    text: LocalizedText,
    option_hint: LocalizedText | None = None,
) -> None:
    """Log a note for the user as an English warning.

    The record carries the attributes `code` and `diagnostic`, from which a handler can localize it.
    """
    diagnostic = Diagnostic(code, text, option_hint)
    extra = {"code": code, "diagnostic": diagnostic}
    logger.warning(str(diagnostic.message), extra=extra, stacklevel=2)
