"""Localized text: English message ids with named parameters, translated when rendered.

Translations are gettext catalogs under `locale/zh_CN`, maintained with
`tools/engine_translations.py`.
"""

import gettext
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from mural_core.base.constants import CHINESE_SITE_NAMES, PACKAGE_DIRECTORY

LANGUAGES = ("en", "zh", "both")
LANGUAGE_VARIABLE = "MURAL_LANGUAGE"
CHINESE_LOCALE_DIRECTORY = PACKAGE_DIRECTORY / "locale" / "zh_CN"


def get_language() -> str:
    """Return the message language: `zh` if `MURAL_LANGUAGE` starts with it, otherwise `en`."""
    return "zh" if os.environ.get(LANGUAGE_VARIABLE, "").lower().startswith("zh") else "en"


class LocalizedText(ABC):
    """Text that can be rendered in English or Chinese. Immutable, hashable and picklable."""

    @staticmethod
    def from_names(english: str, chinese: str) -> "LocalizedText":
        """Wrap user data that already exists in both languages, such as a class name."""
        return _BilingualName(english, chinese)

    @property
    def parameters(self) -> Mapping[str, Any]:
        """The values of the named placeholders."""
        return {}

    def render(self, language: str | None = None, separator: str = " ") -> str:
        """Return the text as a string.

        Args:
            language: `en`, `zh`, or `both` for Chinese followed by English. Defaults to
                `get_language()`.
            separator: Placed between the two languages for `both`. Identical or empty
                renderings are not repeated.

        Raises:
            ValueError: `language` is not in `LANGUAGES`.
        """
        language = get_language() if language is None else language
        if language not in LANGUAGES:
            raise ValueError(f"language must be one of {LANGUAGES}, not {language!r}")
        if language == "both":
            renderings = (self._render_language("zh"), self._render_language("en"))
            return separator.join(dict.fromkeys(filter(None, renderings)))
        return self._render_language(language)

    def __str__(self) -> str:
        return self._render_language("en")

    @abstractmethod
    def _render_language(self, language: str) -> str: ...


@dataclass(frozen=True)
class _Message(LocalizedText):
    message_id: str
    context: str | None
    values: Mapping[str, Any] = field(hash=False)

    @property
    def parameters(self) -> Mapping[str, Any]:
        return self.values

    def _render_language(self, language: str) -> str:
        template = self.message_id
        if language == "zh" and self.context:
            template = _load_chinese_translations().pgettext(self.context, template)
        elif language == "zh":
            template = _load_chinese_translations().gettext(template)
        return template.format_map(
            {
                name: value.render(language) if isinstance(value, LocalizedText) else value
                for name, value in self.values.items()
            }
        )


@dataclass(frozen=True)
class _BilingualName(LocalizedText):
    english: str
    chinese: str

    def _render_language(self, language: str) -> str:
        return self.chinese if language == "zh" else self.english


@dataclass(frozen=True)
class _JoinedText(LocalizedText):
    items: tuple[LocalizedText | str, ...]
    separator: LocalizedText

    @property
    def parameters(self) -> Mapping[str, Any]:
        texts = [item for item in self.items if isinstance(item, LocalizedText)]
        return {name: value for text in texts for name, value in text.parameters.items()}

    def _render_language(self, language: str) -> str:
        return self.separator.render(language).join(
            item if isinstance(item, str) else item.render(language) for item in self.items
        )


def localize(message_id: str, /, _context: str | None = None, **parameters: Any) -> LocalizedText:
    """Create a translatable message.

    Args:
        message_id: The English text, with `str.format` placeholders. It must be a string
            literal, so that it can be extracted.
        _context: A literal gettext context, for English text with several translations.
        **parameters: The placeholder values. A `LocalizedText` is rendered in the same language.
    """
    return _Message(message_id, _context, parameters)


def join_texts(
    items: Iterable[LocalizedText | str], separator: LocalizedText | None = None
) -> LocalizedText:
    """Join `items` with `separator`, by default the enumeration comma of each language."""
    return _JoinedText(tuple(items), separator or _BilingualName(", ", "、"))


def join_sentences(sentences: Iterable[LocalizedText | str]) -> LocalizedText:
    """Join sentences with a space in English and with no separator in Chinese."""
    return join_texts(sentences, _BilingualName(" ", ""))


def localize_site_name(site: str | None) -> LocalizedText:
    """Return the name of a predefined site in both languages, and any other name unchanged."""
    name = site or ""
    return _BilingualName(name, CHINESE_SITE_NAMES.get(name, name))


def localize_class_name(key: str, classes: Mapping[str, Mapping[str, Any]]) -> LocalizedText:
    """Return the display name of a class.

    Args:
        key: The class key, `all` or `unclassified`.
        classes: The catalog's class rows by key. A missing name falls back to the other
            language, then to `key`.
    """
    if key == "all":
        return localize("All damage")
    if key == "unclassified":
        return localize("Unclassified")
    if key not in classes:
        return _BilingualName(key, key)
    english, chinese = classes[key]["name_en"], classes[key]["name_zh"]
    return _BilingualName(english or chinese or key, chinese or english or key)


@cache
def _load_chinese_translations() -> gettext.GNUTranslations:
    """Compile the `.po` files in memory, so that no `.mo` file has to be built or can be stale."""
    import polib

    merged = polib.POFile()
    merged.metadata = {"Content-Type": "text/plain; charset=UTF-8"}
    for path in sorted(CHINESE_LOCALE_DIRECTORY.rglob("*.po")):
        merged.extend(polib.pofile(str(path), encoding="utf-8"))
    return gettext.GNUTranslations(io.BytesIO(merged.to_binary()))
