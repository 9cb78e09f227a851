"""Running a model on part of a wall, into a separate GeoPackage. The catalog is not modified."""

import io
import math
from pathlib import Path

import numpy as np
import pyogrio.raw
import shapely
from rasterio.windows import Window

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.parsing import parse_corners
from mural_core.base.paths import write_atomically
from mural_core.base.progress import ProgressCallback
from mural_core.catalog.connection import read_transaction
from mural_core.catalog.surveys import Survey, open_surveyed_mosaic, read_footprint_px
from mural_core.geometry.operations import clip_geometries, convert_to_multipolygons
from mural_core.inference.model import DetectionModel
from mural_core.inference.options import DetectionOptions
from mural_core.inference.pipeline import run_inference
from mural_core.raster.surround import encode_exterior
from mural_core.workflows.survey.detection import DEFAULT_OPTIONS
from mural_core.workflows.survey.intake import check_output_catalog


def parse_extent_px(survey: Survey, extent: str) -> shapely.Geometry:
    """Return the part of the mosaic, in pixels, inside `extent`: x1,y1,x2,y2 in the catalog's CRS.

    Raises:
        MuralError: `extent` is malformed or covers less than one pixel of the mosaic.
    """
    box = shapely.envelope(shapely.MultiPoint(parse_corners(extent, "--extent")))
    (box_px,) = survey.georeference.transform_to_pixels(np.array([box]))
    region_px = box_px & shapely.box(0, 0, *survey.size_px)
    if not region_px.area >= 1:
        raise MuralError(
            "extent_outside_mosaic",
            localize(
                "The extent {extent} does not overlap the mosaic of {survey}. Move it onto the "
                "mosaic.",
                extent=extent,
                survey=survey.label,
            ),
        )
    return region_px


def run_preview(
    catalog: Path,
    survey: Survey,
    extent: str,
    output_path: Path,
    model: DetectionModel,
    options: DetectionOptions = DEFAULT_OPTIONS,
    progress: ProgressCallback | None = None,
) -> list[str]:
    """Write the findings inside `extent` to a new GeoPackage, and return the class of each.

    Raises:
        MuralError: `output_path` exists, or `extent` or the mosaic is invalid.
    """
    if output_path.exists():
        text = localize("{path} already exists. Specify a new file.", path=output_path)
        raise MuralError("output_file_exists", text)
    check_output_catalog(output_path)
    georeference, region_px = survey.georeference, parse_extent_px(survey, extent)
    inference_options = options.resolve_inference_options(model, georeference)
    window = _compute_input_window(survey, region_px, model, inference_options.downsample_factor)
    with open_surveyed_mosaic(catalog, survey) as mosaic:
        with read_transaction(catalog) as db:
            mosaic.set_surround_runs(encode_exterior(read_footprint_px(db, survey), window))
        cropped = mosaic.crop_to_window(window)
        findings = run_inference(cropped, model, inference_options, progress).findings
    outlines = np.array([finding.outline_px for finding in findings], object)
    outlines = shapely.transform(
        outlines, lambda xy: xy + np.array([window.col_off, window.row_off])
    )
    outlines = convert_to_multipolygons(clip_geometries(outlines, region_px))
    keep_mask = shapely.area(outlines) > 0
    fields = {
        "class": np.array([finding.class_key for finding in findings], object),
        "status": np.full(len(findings), "proposed", object),
        "confidence": np.array([finding.confidence for finding in findings], float),
        "area_m2": georeference.compute_area_m2(outlines),
        "area_px": shapely.area(outlines),
    }
    # GDAL reports a full disk as one of several errors, or not at all, so it writes to memory.
    buffer = io.BytesIO()
    pyogrio.raw.write(
        buffer,
        shapely.to_wkb(georeference.transform_to_catalog(outlines[keep_mask])),
        [column[keep_mask] for column in fields.values()],
        list(fields),
        layer="trial",
        driver="GPKG",
        geometry_type="MultiPolygon",
        crs=georeference.catalog_crs,
        dataset_options={"VERSION": "1.2"},
    )
    with write_atomically(output_path) as temporary_path:
        temporary_path.write_bytes(buffer.getbuffer())
    return fields["class"][keep_mask].tolist()


def _compute_input_window(
    survey: Survey, region_px: shapely.Geometry, model: DetectionModel, downsample_factor: float
) -> Window:
    """Pad `region_px` with the model's context, aligned to the downsampling grid of a full run."""
    padding_px = (model.metadata.margin_px + model.metadata.overlap_px) * downsample_factor
    padded_px = region_px.buffer(padding_px) & shapely.box(0, 0, *survey.size_px)
    left, top, right, bottom = padded_px.bounds
    left, top = (round(edge // downsample_factor * downsample_factor) for edge in (left, top))
    return Window(left, top, math.ceil(right) - left, math.ceil(bottom) - top)
