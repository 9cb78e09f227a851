"""Recognizing an earlier export, the only kind of file that an export replaces unasked.

A workbook or drawing that another program has saved since then may hold a user's work, so it no
longer counts as an export.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from mural_core.base.constants import SOFTWARE_NAME
from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize

_HEADER_BYTES = 2**16
# The first and last headings of each table in `TABLE_BUILDERS`.
_CSV_HEADINGS = re.compile(
    r"site,cave,(class,name|wall,survey),.*,note"
    r"|site,cave,wall,survey,uid,class,name,.*,(length_px|model)"
    r"|wall,earlier,survey,.*,percent"
    r"|rank,site,cave,.*,uid"
    r"|wall,survey,mosaic,mosaic_fingerprint,.*,(finished|library_versions)"
)


def _read_header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


def _is_exported_csv(path: Path) -> bool:
    header = _read_header(path)
    headings = header.removeprefix(BOM_UTF8).partition(b"\r\n")[0].decode(errors="replace")
    return header.startswith(BOM_UTF8) and bool(_CSV_HEADINGS.fullmatch(headings))


def _is_exported_workbook(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            properties, application = (archive.read(f"docProps/{x}.xml") for x in ("core", "app"))
    except (BadZipFile, KeyError):
        return False
    # XlsxWriter identifies itself as Excel 2007.
    return SOFTWARE_NAME.encode() in properties and b"<AppVersion>12.0000<" in application


def _is_exported_geojson(path: Path) -> bool:
    header = _read_header(path)
    return all(key in header for key in (b'"name": "damage"', b'"totals"', b'"unreviewed"'))


def _is_exported_drawing(path: Path) -> bool:
    header = _read_header(path)
    return SOFTWARE_NAME.encode() in header and bool(re.search(rb"LASTSAVEDBY\s+1\s+ezdxf", header))


def _is_exported_overlay(path: Path) -> bool:
    return b"tEXtSoftware\0" + SOFTWARE_NAME.encode() in _read_header(path)


_RECOGNIZERS: dict[str, Callable[[Path], bool]] = {
    ".csv": _is_exported_csv,
    ".xlsx": _is_exported_workbook,
    ".geojson": _is_exported_geojson,
    ".dxf": _is_exported_drawing,
    ".png": _is_exported_overlay,
}


def is_foreign_file(path: Path) -> bool:
    """Return whether `path` has content that an export did not write."""
    if not (path.exists() and path.stat().st_size):
        return False
    is_export = _RECOGNIZERS.get(path.suffix.lower())
    return not (is_export and is_export(path))


def check_not_foreign(path: Path) -> None:
    """Raise `MuralError` if `is_foreign_file` holds for `path`."""
    if is_foreign_file(path):
        raise MuralError(
            "output_is_foreign_file",
            localize(
                "{path} was written by another program, so it was not overwritten. Choose another "
                "file name, or confirm that it is to be replaced.",
                path=path,
            ),
            option_hint=localize("To replace it, add --overwrite."),
        )
