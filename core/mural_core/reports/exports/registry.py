"""The export formats, selected by file extension.

The command, the Python API and their error messages all read `WRITER_LOADERS`. To add a format,
follow "Add an export format" in docs/development.md.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.paths import remove_abandoned_files
from mural_core.reports.exports.ownership import check_not_foreign

if TYPE_CHECKING:
    from mural_core.catalog.filters import FindingFilter
    from mural_core.reports.report_data import ReportData

Writer = Callable[["ReportData", Path], list[Path]]


# The loaders import lazily, so that an export loads only the library of its own format.
def _load_xlsx_writer() -> Writer:
    from mural_core.reports.exports.xlsx import write_xlsx

    return write_xlsx


def _load_csv_writer() -> Writer:
    from mural_core.reports.exports.csv import write_csv

    return write_csv


def _load_geojson_writer() -> Writer:
    from mural_core.reports.exports.geojson import write_geojson

    return write_geojson


def _load_dxf_writer() -> Writer:
    from mural_core.reports.exports.dxf import write_dxf

    return write_dxf


def _load_overlay_writer() -> Writer:
    from mural_core.reports.exports.overlay import write_overlay

    return write_overlay


WRITER_LOADERS: dict[str, Callable[[], Writer]] = {
    ".xlsx": _load_xlsx_writer,
    ".csv": _load_csv_writer,
    ".geojson": _load_geojson_writer,
    ".dxf": _load_dxf_writer,
    ".png": _load_overlay_writer,
}
# The keys of `tables.TABLE_BUILDERS`, repeated so that `mural --help` does not import shapely.
TABLE_NAMES = ("findings", "summary", "walls", "sizes", "change", "priorities", "provenance")


def export_report(
    catalog: Path,
    output_path: Path,
    finding_filter: FindingFilter,
    language: str = "en",
    table_name: str | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Export a catalog atomically, in the format of the extension of `output_path`.

    Args:
        table_name: For CSV only: one of `TABLE_NAMES`. The default is `findings`.
        overwrite: Replace `output_path` even if it is not an earlier export.

    Returns:
        The files written. DXF has one per wall.

    Raises:
        MuralError: The extension or the table is unknown, or `output_path` cannot be replaced.
    """
    from mural_core.reports.report_data import read_report_data

    extension = output_path.suffix.lower()
    _check_export(catalog, output_path, extension, table_name)
    by_size = extension == ".xlsx" or table_name == "sizes"
    report = read_report_data(catalog, finding_filter, language, by_size)
    _check_is_not_mosaic(catalog, output_path)
    is_split_by_wall = extension == ".dxf" and len(report.walls) > 1
    if not (overwrite or is_split_by_wall):
        check_not_foreign(output_path)
    remove_abandoned_files(output_path)
    if table_name:
        from mural_core.reports.exports.csv import write_csv

        return write_csv(report, output_path, table_name)
    write = WRITER_LOADERS[extension]()
    return write(report, output_path)


def _check_is_not_mosaic(catalog: Path, output_path: Path) -> None:
    from mural_core.catalog.connection import read_transaction
    from mural_core.catalog.portable.database import resolve_stored_path

    if not output_path.exists():
        return
    with read_transaction(catalog) as db:
        rows = db.execute("SELECT mosaic FROM surveys").fetchall()
    mosaics = (resolve_stored_path(catalog, row["mosaic"]) for row in rows)
    if any(map(output_path.samefile, filter(Path.exists, mosaics))):
        raise MuralError(
            "output_is_mosaic",
            localize(
                "{path} is a mosaic of the cave, so it was not overwritten. Choose another file "
                "name.",
                path=output_path,
            ),
        )


def _check_export(catalog: Path, output_path: Path, extension: str, table_name: str | None) -> None:
    from mural_core.catalog.connection import check_writable

    if extension not in WRITER_LOADERS:
        raise MuralError(
            "unknown_export_format",
            localize(
                "Cannot export to {path}: unknown file extension. Use one of {extensions}.",
                path=output_path,
                extensions=", ".join(WRITER_LOADERS),
            ),
        )
    if table_name and (extension != ".csv" or table_name not in TABLE_NAMES):
        raise MuralError(
            "invalid_export_table",
            localize(
                "Cannot export table '{table}' to {path}. A table requires a .csv file and must "
                "be one of {tables}.",
                table=table_name,
                path=output_path,
                tables=", ".join(TABLE_NAMES),
            ),
        )
    check_writable(output_path)
    if output_path.exists() and catalog.exists() and output_path.samefile(catalog):
        raise MuralError(
            "output_is_catalog",
            localize(
                "{path} is the catalog, so it was not overwritten. Choose another file name.",
                path=output_path,
            ),
        )
