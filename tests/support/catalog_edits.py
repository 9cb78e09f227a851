"""Catalog edits made the way a GIS makes them."""

import shutil
import subprocess
from pathlib import Path

import pytest
import shapely

from mural_core.catalog import connection, geopackage
from support.commands import find_qgis_program


def run_ogr2ogr(*arguments):
    """Run the ogr2ogr of the installed QGIS, whose GDAL may be older than the engine's."""
    if not (program := shutil.which(find_qgis_program("ogr2ogr"))):
        pytest.skip("needs ogr2ogr")
    subprocess.run([program, *arguments], check=True, capture_output=True)


def execute_sql(catalog, sql, *values):
    """Run and commit one statement with the triggers enabled, and return its rows as dicts.

    Polygons in `values` are bound as GeoPackage MultiPolygon blobs.
    """
    with connection.read_transaction(Path(catalog)) as db:
        parameters = [
            geopackage.encode_geometries(db, shapely.multipolygons([shapely.get_parts(value)]))[0]
            if isinstance(value, shapely.Polygon | shapely.MultiPolygon)
            else value
            for value in values
        ]
        rows = [dict(row) for row in db.execute(sql, parameters)]
        db.execute("COMMIT")
    return rows
