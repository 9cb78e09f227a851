"""The reviewed motifs of a catalog as a data set."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from mural_core.catalog.connection import read_transaction
from mural_core.catalog.surveys import (
    Survey,
    open_surveyed_mosaic,
    read_outlines,
    read_surveys,
    resolve_stored_path,
)
from mural_training.datasets.labels import Label, LabelledImage

MAX_SIZE_PX = 4096


def _read_mosaic(catalog: Path, survey: Survey, downsample_factor: int) -> np.ndarray:
    with open_surveyed_mosaic(catalog, survey) as mosaic:
        return mosaic.downsample(downsample_factor).read_full_extent().rgb


def read_reviewed_motifs(catalog: Path) -> Iterator[LabelledImage]:
    """Yield one image for each survey that has a reviewed motif.

    Accepted boxes are labels, and proposed boxes are unlabelled for their class. So is everything
    more than one box size from a reviewed box, because the reviewer may not have looked there.
    """
    condition = "status != 'superseded' AND class > '' AND geom NOTNULL"
    with read_transaction(catalog) as db:
        for survey in read_surveys(db):
            rows, outlines = read_outlines(db, survey, "class, status", condition, "motifs")
            factor = -(-max(survey.size_px) // MAX_SIZE_PX)
            boxes = shapely.box(*shapely.bounds(outlines).reshape(-1, 4).T / factor)
            statuses = np.array([row["status"] for row in rows], object)
            if not len(reviewed := boxes[statuses != "proposed"]):
                continue
            inspected = shapely.buffer(
                reviewed, np.sqrt(shapely.area(reviewed)), join_style="mitre"
            )
            full_extent = shapely.box(0, 0, *np.divide(survey.size_px, factor))
            accepted, proposed = (
                [
                    Label(rows[i]["class"], boxes[i], True)
                    for i in np.flatnonzero(statuses == status)
                ]
                for status in ("accepted", "proposed")
            )
            yield LabelledImage(
                resolve_stored_path(catalog, survey.mosaic),
                f"{catalog.stem}/{survey.wall}",
                partial(_read_mosaic, catalog, survey, factor),
                accepted,
                full_extent - shapely.union_all(inspected),
                proposed,
            )
