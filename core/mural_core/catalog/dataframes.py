"""Reading a catalog's active findings into a GeoDataFrame."""

from pathlib import Path

import geopandas
import numpy as np
import pandas

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.catalog.derived.refresh import open_refreshed
from mural_core.catalog.geopackage import decode_geometries
from mural_core.catalog.schema.tables import ACTIVE_CONDITION, DERIVED_LAYERS, SURVEY_CONDITION
from mural_core.catalog.surveys import select_reported_surveys

FINDING_LAYERS = ("damage", *DERIVED_LAYERS)


def read_findings(
    catalog: Path, layer: str, wall: str | None, date: str | None
) -> geopandas.GeoDataFrame:
    """Return the proposed and accepted rows of `layer`, indexed by `fid`.

    `wall` and `date` select surveys as in `select_reported_surveys`.
    """
    if layer not in FINDING_LAYERS:
        raise MuralError(
            "invalid_layer",
            localize(
                "Layer '{layer}' is not one of {layers}.",
                layer=layer,
                layers=", ".join(FINDING_LAYERS),
            ),
        )
    with open_refreshed(catalog) as (db, _):
        surveys = select_reported_surveys(db, wall, date)
        sql = f"SELECT * FROM {layer} WHERE {SURVEY_CONDITION} AND {ACTIVE_CONDITION} ORDER BY fid"
        rows = [tuple(row) for survey in surveys for row in db.execute(sql, survey.key)]
        sql_types = {row["name"]: row["type"] for row in db.execute(f"PRAGMA table_info({layer})")}
    frame = pandas.DataFrame(rows, columns=list(sql_types)).set_index("fid")
    frame = frame.astype({name: np.float64 for name in sql_types if sql_types[name] == "REAL"})
    geometry = decode_geometries(list(frame.pop("geom")))
    return geopandas.GeoDataFrame(frame, geometry=geometry, crs=surveys[0].georeference.catalog_crs)
