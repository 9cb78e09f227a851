"""Reading the raster that a GIS displays under a survey's findings."""

import rasterio

from support.catalog_edits import execute_sql

WORLD_FILE_PROFILE = {"transform": rasterio.Affine(2, 0, 10, 0, -2, 500), "worldfile": "YES"}


def read_displayed_mosaic(catalog, wall="north"):
    """Return the pixels and the bounds of the wall's VRT, or of its mosaic if it has none."""
    sql = "SELECT coalesce(placed_mosaic, mosaic) AS path FROM surveys WHERE wall = ?"
    with rasterio.open(catalog.parent / execute_sql(catalog, sql, wall)[0]["path"]) as dataset:
        return dataset.read(), tuple(dataset.bounds)
