"""Parsers for user input: lengths, coordinates, dates, site names and languages."""

import math
import re
import unicodedata
from datetime import date

from mural_core.base.constants import CHINESE_SITE_NAMES
from mural_core.base.errors import MuralError
from mural_core.base.i18n import LANGUAGES, LocalizedText, join_texts, localize

METRES_PER_UNIT = {
    "m": 1.0, "cm": 0.01, "mm": 0.001, "um": 1e-6, "μm": 1e-6, "ft": 0.3048, "in": 0.0254,
    "meter": 1.0, "metre": 1.0, "centimeter": 0.01, "centimetre": 0.01,
    "millimeter": 0.001, "millimetre": 0.001, "feet": 0.3048,
    "米": 1.0, "厘米": 0.01, "毫米": 0.001, "微米": 1e-6,
}  # fmt: skip
_SITE_ALIASES = {
    "Yungang": ("yungang", "yungang grottoes", "云冈石窟", "云冈", "雲岡石窟"),
    "Huayan": ("huayan", "huayan temple", "华严寺", "华严", "華嚴寺"),
    "Mogao": ("mogao", "mogao caves", "mogao grottoes", "莫高窟", "莫高", "敦煌莫高窟"),
}
_MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip

_YEAR = r"(?:19|20)\d\d"
_MONTH = r"(?:1[0-2]|0?[1-9])"
_DAY = r"(?:3[01]|[0-2]?\d)"
_MMDD = r"(?:1[0-2]|0[1-9])(?:3[01]|[0-2]\d)"
_SEPARATOR = r"[-_. ]"
_MONTH_NAME = r"(?<![a-z])(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*"
_TIME = rf"(?:[-_. t]?[0-2]\d{_SEPARATOR}?[0-5]\d(?:{_SEPARATOR}?[0-5]\d)?)?"
_DATE_PATTERNS = (
    rf"{_YEAR}(?:{_MMDD}|[-_. 年]{_MONTH}[-_. 月]{_DAY}日?){_TIME}",
    rf"{_DAY}{_SEPARATOR}{_DAY}{_SEPARATOR}{_YEAR}|[0-3]\d[0-3]\d{_YEAR}|\d\d{_MMDD}",
    rf"(?:{_DAY}{_SEPARATOR}?)?{_MONTH_NAME}(?:{_SEPARATOR}?{_DAY},?)?{_SEPARATOR}?{_YEAR}",
    rf"(?:1[0-2]|0[1-9]){_SEPARATOR}{_YEAR}",
    rf"{_YEAR}(?:[-_. 年]?(?:{_MONTH}月?|{_MONTH_NAME})|年)?",
)
_EMBEDDED_DATE = re.compile(
    "|".join(rf"(?:(?<!\d)|(?=[a-z]))(?:{pattern})(?!\d)" for pattern in _DATE_PATTERNS)
)


def normalize_text(text: str) -> str:
    """Return the comparison key of `text`: NFKC-normalized, case-folded and single-spaced."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def check_language(language: str) -> None:
    """Raise `MuralError` unless `language` is one of `LANGUAGES`."""
    if language not in LANGUAGES:
        raise MuralError(
            "invalid_language",
            localize(
                "The language must be one of {languages}, not '{language}'.",
                languages=join_texts(LANGUAGES),
                language=language,
            ),
        )


def get_metres_per_unit(unit: str) -> float:
    """Return the length of `unit` in metres, or raise `MuralError` if it is unknown."""
    if metres := METRES_PER_UNIT.get(normalize_text(unit).removesuffix("s")):
        return metres
    raise MuralError(
        "invalid_unit",
        localize("'{unit}' is not a unit of length. Use m, cm, mm, um, ft or in.", unit=unit),
    )


def parse_length_m(text: str, quantity: LocalizedText, example: str) -> float:
    """Parse a length such as "0.5mm", "0,5 MM" or "0.5 mm/px" into metres.

    Args:
        text: The user's input.
        quantity: The name of the value, for the error message.
        example: A valid input, for the error message.

    Raises:
        MuralError: The unit is missing or unknown, or a comma could be a thousands separator.
    """
    match = re.fullmatch(
        r"(\d*[.,]?\d+(?:e-?\d+)?) ?([^\W\d]+)(?: ?/ ?(?:px|pixel|像素))?", normalize_text(text)
    )
    if not match or re.fullmatch(r"[1-9]\d*,\d{3}", match[1]):
        raise MuralError(
            "invalid_length",
            localize(
                "The {quantity} '{value}' must be a plain number and a unit, as in {example}.",
                quantity=quantity,
                value=text,
                example=example,
            ),
        )
    return float(match[1].replace(",", ".")) * get_metres_per_unit(match[2])


def parse_pixel_size_m(text: str) -> float:
    """Parse a pixel size into metres, or raise `MuralError` if it is invalid or implausible."""
    size_m = parse_length_m(text, localize("pixel size"), "0.5mm")
    if not 1e-7 <= size_m <= 10:
        raise MuralError(
            "pixel_size_out_of_range",
            localize("The pixel size '{value}' is not between 0.1um and 10m.", value=text),
        )
    return size_m


def parse_corners(text: str, option_name: str) -> tuple[tuple[float, float], tuple[float, float]]:
    """Parse "x1,y1,x2,y2" into two points. `option_name` appears in the error message."""
    try:
        x1, y1, x2, y2 = numbers = [float(number) for number in normalize_text(text).split(",")]
        if all(map(math.isfinite, numbers)):
            return (x1, y1), (x2, y2)
    except ValueError:
        pass
    raise MuralError(
        "invalid_corners",
        localize("'{value}' is not four numbers x1,y1,x2,y2.", value=text),
        option_hint=localize("Set {option} to a value such as 0,0,1.5,-1.", option=option_name),
    )


def parse_date(text: str) -> str:
    """Parse a survey date into ISO format, ignoring any time of day.

    Raises:
        MuralError: `text` is not a date, or is ambiguous as 01/02/2024 is.
    """
    normalized = re.sub(r"[ t]\d\d?:\d\d(:\d\d)?$", "", normalize_text(text))
    candidates = [_try_create_date(*fields) for fields in _find_date_fields(normalized)]
    dates = sorted({candidate.isoformat() for candidate in candidates if candidate})
    if len(dates) > 1:
        raise MuralError(
            "ambiguous_date",
            localize(
                "The survey date '{value}' is ambiguous. Write {candidates}.",
                value=text,
                candidates=join_texts(dates, localize(" or ")),
            ),
        )
    if not dates:
        raise MuralError(
            "invalid_date",
            localize(
                "The survey date '{value}' is not a date. Write it as 2024-05-31.", value=text
            ),
        )
    return dates[0]


def _find_date_fields(text: str) -> list[tuple[str, ...]]:
    """Return every possible (year, month, day) interpretation of `text`."""
    if match := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text) or re.fullmatch(
        r"(\d{4})[-/._ 年](\d\d?)[-/._ 月](\d\d?)日?", text
    ):
        return [match.groups()]
    if match := re.fullmatch(r"(\d\d?)[-/._ ](\d\d?)[-/._ ](\d{4})", text):
        return [match.group(3, 2, 1), match.group(3, 1, 2)]
    day_first = re.sub(r"^([a-z]+)[-. ]+(\d\d?)\b", r"\2 \1", text)
    if match := re.fullmatch(r"(\d\d?)[-. ]+([a-z]+)[-., ]+(\d{4})", day_first):
        return [
            (match[3], str(month), match[1])
            for month, name in enumerate(_MONTH_NAMES, 1)
            if name.startswith(match[2])
        ]
    return []


def _try_create_date(year: str, month: str, day: str) -> date | None:
    try:
        return date(int(year), int(month), int(day))
    except ValueError:
        return None


def strip_date(name: str) -> str:
    """Return a wall name normalized and without dates or punctuation."""
    return " ".join(re.findall(r"[^\W_]+", _EMBEDDED_DATE.sub(" ", normalize_text(name))))


def normalize_site_name(text: str) -> str:
    """Return the canonical name of a predefined site, and any other name stripped of spaces."""
    for site, chinese_name in CHINESE_SITE_NAMES.items():
        if normalize_text(text) in (normalize_text(f"{site} {chinese_name}"), *_SITE_ALIASES[site]):
            return site
    return text.strip()
