"""A reviewed catalog as a damage data set: the windows that contain a reviewed finding."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from rasterio.windows import Window

from mural_core.catalog.connection import read_transaction
from mural_core.catalog.schema.tables import build_model_class_sql
from mural_core.catalog.surveys import (
    Survey,
    open_surveyed_mosaic,
    read_outlines,
    read_surveyed_area_px,
    read_surveys,
    resolve_stored_path,
)
from mural_core.raster.resolution import compute_downsample_factor
from mural_training.datasets.labels import Label, LabelledImage

WINDOW_PX = 640


def _read_window(catalog: Path, survey: Survey, window: Window, factor: float) -> np.ndarray:
    with open_surveyed_mosaic(catalog, survey) as mosaic:
        return mosaic.crop_to_window(window).downsample(factor).read_full_extent().rgb


def _clip_to_window(shapes: np.ndarray, window_box: shapely.Polygon, factor: float) -> np.ndarray:
    """Return `shapes` clipped to `window_box`, in the window's downsampled pixel coordinates."""
    origin = window_box.bounds[:2]
    clipped = shapely.intersection(shapes, window_box)
    return shapely.transform(clipped, lambda xy: (xy - origin) / factor)


def read_reviewed_damage(catalog: Path) -> Iterator[LabelledImage]:
    """Yield the reviewed windows of `catalog`.

    Accepted findings are damage, proposed findings are unlabelled, and the rest is intact.
    """
    columns = f"{build_model_class_sql('damage.class')} AS class, status, shape"
    with read_transaction(catalog) as db:
        for survey in read_surveys(db):
            rows, outlines = read_outlines(db, survey, columns, "status != 'superseded'")
            statuses = np.array([row["status"] for row in rows], object)
            surveyed_area = read_surveyed_area_px(db, survey)
            factor = compute_downsample_factor(survey.georeference)
            size_px, tree = round(WINDOW_PX * factor), shapely.STRtree(outlines)
            lefts, tops = np.mgrid[: survey.width_px : size_px, : survey.height_px : size_px]
            for left, top in zip(lefts.ravel().tolist(), tops.ravel().tolist(), strict=True):
                window = Window(left, top, size_px, size_px).crop(survey.height_px, survey.width_px)
                window_box = shapely.box(left, top, left + window.width, top + window.height)
                indices = tree.query(window_box, "intersects")
                if (statuses[indices] == "proposed").all():
                    continue
                accepted = indices[statuses[indices] == "accepted"]
                proposed = indices[statuses[indices] == "proposed"]
                shapes = _clip_to_window(outlines[accepted], window_box, factor)
                labels = [
                    Label(rows[index]["class"] or "", shape, rows[index]["shape"] == "box")
                    for index, shape in zip(accepted, shapes, strict=True)
                ]
                unknown_shapes = np.r_[outlines[proposed], [window_box - surveyed_area]]
                yield LabelledImage(
                    resolve_stored_path(catalog, survey.mosaic),
                    f"{catalog.stem}/{survey.wall}",
                    partial(_read_window, catalog, survey, window, factor),
                    labels,
                    shapely.union_all(_clip_to_window(unknown_shapes, window_box, factor)),
                )
