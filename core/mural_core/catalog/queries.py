"""Read-only SpatiaLite queries, run by the SpatiaLite that pyogrio's GDAL includes."""

import re
import sqlite3
import warnings
from pathlib import Path
from typing import Any

import geopandas
import pandas
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.catalog.derived.refresh import open_refreshed
from mural_core.catalog.geopackage import decode_geometries
from mural_core.catalog.portable.blobs import MAGIC, read_srs_id
from mural_core.catalog.portable.database import is_immutable

_COMMENTS_AND_WHITESPACE = re.compile(r"(?:\s|--[^\n]*|/\*.*?\*/)*", re.DOTALL)


def run_query(catalog: Path, sql: str) -> pandas.DataFrame:
    """Run one SELECT on a read-only connection.

    Returns:
        A GeoDataFrame if the result has a geometry column, and a DataFrame otherwise.

    Raises:
        MuralError: `sql` is not a single SELECT, or it fails.
    """
    with open_refreshed(catalog) as (db, path):
        names, columns = _execute_select(path, _extract_select(sql))
        crs_by_id = dict(db.execute("SELECT srs_id, definition FROM gpkg_spatial_ref_sys"))
    frame = pandas.DataFrame(dict(zip(names, columns, strict=True)))
    geometry_names = []
    for name, values in zip(names, columns, strict=True):
        blobs = [value for value in values if value is not None]
        if blobs and all(isinstance(blob, bytes) and blob.startswith(MAGIC) for blob in blobs):
            srs_id = read_srs_id(blobs[0])
            crs = crs_by_id.get(srs_id, srs_id) if srs_id > 0 else None
            frame[name] = geopandas.GeoSeries(decode_geometries(values), crs=crs)
            geometry_names.append(name)
    return geopandas.GeoDataFrame(frame, geometry=geometry_names[0]) if geometry_names else frame


def _extract_select(sql: str) -> str:
    """Return the single SELECT in `sql`, and reject anything else.

    A read-only connection is not enough: ATTACH and VACUUM INTO can still write other files.
    """
    terminators = (
        match.start()
        for match in re.finditer(";", sql)
        if sqlite3.complete_statement(sql[: match.end()])
    )
    end = next(terminators, len(sql))
    statement, remainder = (
        _COMMENTS_AND_WHITESPACE.sub("", part, 1) for part in (sql[:end], sql[end + 1 :])
    )
    if remainder or not re.match(r"(?i)(select|with)\b", statement):
        raise MuralError(
            "query_not_select",
            localize("A query must be a single SELECT statement. Edit the catalog in QGIS."),
        )
    return statement


def _execute_select(path: Path, statement: str) -> tuple[list[str], list[list[Any]]]:
    """Return the column names of the result, and the exact values of each column.

    GDAL infers a column's type from its first row, so that 0.2 after a 0 is truncated to 0, and it
    removes fid columns. Each value is therefore selected as an SQL literal, which is text.
    """
    # With the driver prefix, pyogrio does not parse a "!" in the path as an archive separator.
    source = 'GPKG:"{}"'.format(path.resolve().as_posix().replace('"', '\\"'))
    open_options = {"IMMUTABLE": "YES"} if is_immutable(path) else {}

    def execute_sql(sql: str, **extra_options: str) -> pandas.DataFrame:
        try:
            with warnings.catch_warnings(action="ignore"):
                return pyogrio.read_dataframe(source, sql=sql, **open_options, **extra_options)
        except (DataLayerError, DataSourceError) as error:
            reason = str(error).rsplit("): ", 1)[-1].strip().splitlines()[-1]
            text = localize("The query failed: {reason}. Correct the SQL.", reason=reason)
            raise MuralError("query_failed", text) from error

    # Validate first: this form gives the clearest error messages.
    execute_sql(f"SELECT 1 FROM ({statement}\n) LIMIT 0")
    view_sql = f"CREATE TEMP VIEW _result AS {statement}"
    names_sql = "SELECT name FROM pragma_table_info('_result')"
    names = list(execute_sql(names_sql, PRELUDE_STATEMENTS=view_sql).name)
    aliases = [f"c{index}" for index in range(len(names))]
    literals_sql = ", ".join(
        f"quote(CASE typeof({alias}) WHEN 'blob' THEN coalesce(AsGPB({alias}), {alias}) "
        f"ELSE {alias} END) q{alias}"
        for alias in aliases
    )
    rows_sql = (
        f"WITH _rows ({', '.join(aliases)}) AS MATERIALIZED ({statement}\n) SELECT * FROM _rows"
    )
    literals = execute_sql(f"SELECT {literals_sql} FROM ({rows_sql})")
    return names, [list(map(_parse_literal, literals[column])) for column in literals]


def _parse_literal(literal: str) -> Any:
    if literal == "NULL":
        return None
    if literal.startswith("'"):
        return literal[1:-1].replace("''", "'")
    if literal.startswith("X'"):
        return bytes.fromhex(literal[2:-1])
    return int(literal) if literal.lstrip("-").isdigit() else float(literal)


def to_json_rows(frame: pandas.DataFrame) -> list[dict[str, Any]]:
    """Return JSON-serializable rows: None for NULL, and text for geometries, dates and blobs."""

    def convert_value(value: Any) -> Any:
        if pandas.isna(value):
            return None
        if isinstance(value, bytes):
            return value.hex()
        return value if isinstance(value, int | float) else str(value)

    return [
        {name: convert_value(value) for name, value in row.items()}
        for row in frame.to_dict("records")
    ]
