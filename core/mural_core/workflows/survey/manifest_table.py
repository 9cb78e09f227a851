"""Decoding a CSV manifest, and identifying its columns by their headings."""

import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.parsing import METRES_PER_UNIT, normalize_text
from mural_core.base.paths import create_path_not_found_error

ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb18030", "cp1252"]
DELIMITERS = ",;\t|"
MAX_MANIFEST_BYTES = 20 * 2**20
IGNORED, UNKNOWN = "ignored", "unknown"

_LABEL = "(name|number|no|nr|id|code|名称|名|编号|号)?"
# Each pattern matches a heading that is in lower case, without spaces and punctuation.
_PATTERN_BY_FIELD = {
    "site": f"(site|temple|遗址|地点|寺院){_LABEL}",
    "cave": f"(cave|grotto|洞窟|窟){_LABEL}",
    "wall": f"(wall|surface|壁面|墙面|墙壁){_LABEL}",
    "mosaic": "((ortho)?mosaic|ortho(photo|image)?|image|file|path|(正射)?影像|图像|文件|路径)"
    "(file|文件)?(name|path|名称|名|路径)?",
    "survey": "(survey|capture|acquisition|photo|调查|拍摄|采集)?(date|日期)"
    "(surveyed|taken|captured|photographed|ofsurvey)?|survey(ed(on)?)?|(调查|拍摄|采集)时间",
    "pixel_size": "(pixel|px|像素|像元)(size|大小|尺寸)|gsd|groundsampl(e|ing)distance"
    "|(ground|地面)?(resolution|分辨率)",
    "units": "(coordinate|坐标)?(units?|单位)",
    IGNORED: "notes?|remarks?|comments?|description|photographer|surveyor|operator|author|camera"
    "|status|dynasty|period|no|id|index|row|unnamed0|备注|说明|描述|拍摄者|调查人|相机|朝代|时代|序号",
}
_OPTIONAL_FIELDS = {"site", "wall", "survey", "pixel_size"}
_UNITS = "|".join(sorted(METRES_PER_UNIT, key=len, reverse=True))
# A trailing unit, as in "pixel size (mm)" or "GSD mm/px".
_UNIT_PATTERN = re.compile(
    rf"(?:^|(?: in)? ?[(\[ ,/] ?)({_UNITS})s?(?: ?(?:/|per) ?(?:px|pixel|像素))? ?[)\]]?$"
)
_DATE_FORMAT_PATTERN = re.compile(r"[(\[]y+\W?m+\W?d+[)\]]")
# In GBK, a Chinese character is two non-ASCII bytes. In Windows-1252, these are accented letters.
_CHINESE_WORD = re.compile(rb"[\xa1-\xfe]{4}|(?<![A-Za-z])[\x81-\xfe]{2}(?![A-Za-z])")
_ADJACENT_NON_ASCII = re.compile(rb"[\x80-\xff]{2}")


class ManifestColumn(NamedTuple):
    field: str  # a key of _PATTERN_BY_FIELD, or UNKNOWN
    unit: str  # of a pixel size that is a bare number


def read_manifest_rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    """Return the number of each data row, and its non-empty cells by field.

    Raises:
        MuralError: The file is missing or malformed, or a column's meaning is unknown.
    """
    if not path.is_file():
        raise create_path_not_found_error(path)
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise MuralError(
            "manifest_too_large",
            localize(
                "{path} exceeds the {limit_mb} MB limit of a CSV manifest.",
                path=path,
                limit_mb=MAX_MANIFEST_BYTES >> 20,
            ),
        )
    try:
        headings, rows = _parse_table(_decode_manifest(path), path)
    except csv.Error as error:
        text = localize("{path} cannot be read as CSV: {reason}.", path=path, reason=str(error))
        raise MuralError("manifest_unreadable", text) from error
    columns = [_parse_heading(heading) for heading in headings]
    _check_columns(path, headings, columns, rows)
    parsed_rows = [(row_number, _parse_row(columns, cells)) for row_number, cells in rows]
    return [(row_number, values) for row_number, values in parsed_rows if values]


def _decode_manifest(path: Path) -> str:
    """Decode the file with the first of `ENCODINGS` that is valid and plausible for it."""
    content = path.read_bytes()
    # A manifest is often too short for the library's language statistics to rank encodings.
    matches = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=float("inf"))
    texts = {match.encoding: str(match) for match in matches}
    encoding = min(texts, key=ENCODINGS.index, default="")
    if encoding != "gb18030" or "cp1252" not in texts or _CHINESE_WORD.search(content):
        return texts.get(encoding, "")
    if _ADJACENT_NON_ASCII.search(content):
        raise MuralError(
            "manifest_encoding_ambiguous",
            localize(
                "{path} may be encoded in GBK or in Windows-1252. Save it as 'CSV UTF-8'.",
                path=path,
            ),
        )
    return texts["cp1252"]


def _parse_heading(heading: str) -> ManifestColumn:
    text = _DATE_FORMAT_PATTERN.sub("", normalize_text(heading.replace("_", " ")))
    if text.startswith("#"):
        return ManifestColumn(IGNORED, "")
    unit_match = _UNIT_PATTERN.search(text)
    name = re.sub(r"\W", "", text[: unit_match.start()] if unit_match else text)
    # A bilingual heading names one field in both languages.
    fields = {_find_field(part) for part in re.findall(r"[a-z0-9]+|[^a-z0-9]+", name)}
    if unit_match:
        is_pixel_size = fields == {"pixel_size"} or (not name and "/" in text)
        return ManifestColumn("pixel_size" if is_pixel_size else UNKNOWN, unit_match[1])
    return ManifestColumn(fields.pop() if len(fields) == 1 else UNKNOWN, "")


def _find_field(name: str) -> str:
    matches = (field for field, pattern in _PATTERN_BY_FIELD.items() if re.fullmatch(pattern, name))
    return next(matches, UNKNOWN)


def _parse_table(text: str, path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """Return the headings, and the data rows with their row numbers.

    The delimiter is the first that yields a header row with the required columns.
    """
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
        rows = list(enumerate(([cell.strip() for cell in cells] for cells in reader), 1))
        for row_number, headings in rows:
            if {"cave", "mosaic"} <= {_parse_heading(heading).field for heading in headings}:
                return headings, [row for row in rows[row_number:] if row[1] != headings]
    raise MuralError(
        "manifest_header_missing",
        localize(
            "{path} has no header row with the columns 'cave' and 'mosaic'. Save it as CSV, with "
            "the columns site, cave, wall, mosaic, date and pixel size.",
            path=path,
        ),
    )


def _check_columns(
    path: Path,
    headings: list[str],
    columns: list[ManifestColumn],
    rows: list[tuple[int, list[str]]],
) -> None:
    """Reject a table in which a value would be dropped although it may be one of the fields."""
    fields = [column.field for column in columns if column.field not in (IGNORED, UNKNOWN)]
    if duplicates := [field for field in fields if fields.count(field) > 1]:
        raise MuralError(
            "manifest_duplicate_column",
            localize(
                "{path}: two columns specify '{field}'. Remove one, or start its heading with #.",
                path=path,
                field=duplicates[0],
            ),
        )
    for row_number, cells in rows:
        if any(cells[len(columns) :]):
            raise MuralError(
                "manifest_extra_cells",
                localize(
                    "{path}, row {row}: the row has more cells than the header. Quote any cell "
                    "that contains the delimiter.",
                    path=path,
                    row=row_number,
                ),
            )
    for index, (heading, column) in enumerate(zip(headings, columns, strict=True)):
        is_row_index = index == 0 and not heading
        if column.field != UNKNOWN or is_row_index or set(fields) >= _OPTIONAL_FIELDS:
            continue
        if any(any(cells[index : index + 1]) for _, cells in rows):
            raise MuralError(
                "manifest_unknown_column",
                localize(
                    "{path}, column {column}: the heading '{heading}' is unknown. Change it to "
                    "site, wall, date, pixel size (mm) or units, or start it with # to ignore the "
                    "column.",
                    path=path,
                    column=index + 1,
                    heading=heading,
                ),
            )


def _parse_row(columns: list[ManifestColumn], cells: list[str]) -> dict[str, str]:
    values = {
        column.field: cell
        for column, cell in zip(columns, cells, strict=False)
        if cell and column.field not in (IGNORED, UNKNOWN)
    }
    if values.get("pixel_size", " ")[-1].isdigit():
        unit = next(column.unit for column in columns if column.field == "pixel_size")
        values["pixel_size"] += unit or values.pop("units", "")
    return values
