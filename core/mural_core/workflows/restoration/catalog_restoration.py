"""Restoration of a catalog's surveys, with VRTs that align each result with its findings."""

import logging
import math
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

import shapely
from affine import Affine
from rasterio.windows import Window

from mural_core.base.errors import MuralError, log_note
from mural_core.base.i18n import localize
from mural_core.base.paths import write_atomically
from mural_core.base.progress import ProgressCallback
from mural_core.catalog.connection import read_transaction
from mural_core.catalog.surveys import (
    Survey,
    open_surveyed_mosaic,
    resolve_stored_path,
    select_single_survey,
)
from mural_core.raster.georeferencing import Georeference
from mural_core.raster.mosaic import RECONSTRUCTION_TAG, RECONSTRUCTION_TAG_VALUE, open_mosaic
from mural_core.raster.vrt import build_vrt, needs_vrt
from mural_core.workflows.restoration.finding_filter import HoleFilter
from mural_core.workflows.restoration.inpainting import count_tiles
from mural_core.workflows.restoration.model import InpaintingModel
from mural_core.workflows.restoration.output_paths import (
    FINGERPRINT_TAG,
    RestorationPaths,
    get_vrt_path,
)
from mural_core.workflows.restoration.pipeline import restore_mosaic
from mural_core.workflows.restoration.results import (
    ExistingRestoration,
    RestorationResult,
    SurveyLayers,
)
from mural_core.workflows.survey.preview import parse_extent_px

logger = logging.getLogger(__name__)

MAX_PREVIEW_PIXEL_COUNT = 40_000_000
PREVIEW_MARGIN_PX = 128


def _get_window(survey: Survey, extent: str | None) -> Window:
    """Return the pixel window of `extent` with a margin of context, or of the whole mosaic."""
    if not extent:
        return Window(0, 0, *survey.size_px)
    region_px = parse_extent_px(survey, extent).buffer(PREVIEW_MARGIN_PX)
    region_px &= shapely.box(0, 0, *survey.size_px)
    left, top, right, bottom = map(math.floor, region_px.bounds)
    if (pixel_count := (right - left) * (bottom - top)) > MAX_PREVIEW_PIXEL_COUNT:
        raise MuralError(
            "restoration_preview_too_large",
            localize(
                "The extent has {megapixels:.0f} megapixels, and the limit for a preview is "
                "{max_megapixels:.0f}. Zoom in, or restore the whole wall.",
                megapixels=pixel_count / 1e6,
                max_megapixels=MAX_PREVIEW_PIXEL_COUNT / 1e6,
            ),
        )
    return Window(left, top, right - left, bottom - top)


def _write_vrt(raster_path: Path, georeference: Georeference) -> Path:
    with open_mosaic(raster_path) as raster:
        root = ElementTree.fromstring(build_vrt(raster, georeference, raster_path.resolve().parent))
    root.insert(0, metadata := ElementTree.Element("Metadata"))
    ElementTree.SubElement(metadata, "MDI", key=RECONSTRUCTION_TAG).text = RECONSTRUCTION_TAG_VALUE
    with write_atomically(vrt_path := get_vrt_path(raster_path)) as temporary_path:
        temporary_path.write_bytes(ElementTree.tostring(root, "utf-8"))
    return vrt_path


def _write_survey_layers(
    catalog: Path, survey: Survey, paths: RestorationPaths, offset_px: tuple[int, int] = (0, 0)
) -> SurveyLayers:
    """Write VRTs if the rasters need them. `offset_px` is their (column, row) in the mosaic."""
    pixel_to_crs = survey.georeference.pixel_to_crs @ Affine.translation(*offset_px)
    georeference = replace(survey.georeference, pixel_to_crs=pixel_to_crs)
    with open_surveyed_mosaic(catalog, survey) as original:
        is_vrt_needed = needs_vrt(original, georeference)
    restored, mask = (
        (_write_vrt(path, georeference) if is_vrt_needed else path).resolve()
        for path in (paths.restored, paths.mask)
    )
    return SurveyLayers(survey.wall, survey.survey, restored, mask)


def _resolve_output_paths(
    catalog: Path, surveys: list[Survey], output_directory: Path | None, is_preview: bool
) -> list[RestorationPaths]:
    """Return each survey's paths, validated now so that no error follows an hour of work."""
    all_paths, survey_by_path = [], dict[Path, Survey]()
    for survey in surveys:
        with open_surveyed_mosaic(catalog, survey) as mosaic:
            paths = RestorationPaths.from_source(mosaic.path, output_directory, is_preview)
        paths.check_targets()
        if paths.restored in survey_by_path:
            raise MuralError(
                "restoration_path_collision",
                localize(
                    "Both {first} and {second} would be restored to {path}. "
                    "Restore them separately, into different directories.",
                    first=survey_by_path[paths.restored].label,
                    second=survey.label,
                    path=paths.restored,
                ),
                option_hint=localize("Set --wall and --out for each."),
            )
        survey_by_path[paths.restored] = survey
        all_paths.append(paths)
    return all_paths


def restore_surveys(
    catalog: Path,
    hole_filter: HoleFilter,
    model: InpaintingModel,
    output_directory: Path | None = None,
    extent: str | None = None,
    progress: ProgressCallback | None = None,
) -> list[RestorationResult]:
    """Restore each survey that `hole_filter` selects. The catalog is only read.

    Args:
        output_directory: By default, each mosaic's own directory.
        extent: "X1,Y1,X2,Y2" in the catalog's coordinates, to preview part of one wall.
        progress: Called with the completed and the total tile count of all the surveys.
    """
    with read_transaction(catalog) as db:
        surveys = hole_filter.select_surveys(db)
    if extent and len(surveys) > 1:
        raise MuralError(
            "restoration_extent_needs_wall",
            localize(
                "An extent applies to one wall, but {count} are selected.", count=len(surveys)
            ),
            option_hint=localize("Set --wall."),
        )
    all_paths = _resolve_output_paths(catalog, surveys, output_directory, bool(extent))
    windows = [_get_window(survey, extent) for survey in surveys]
    tile_count = sum(count_tiles(window.width, window.height, model) for window in windows)
    completed_counts = count(1)
    report_tile = (lambda *_: progress(next(completed_counts), tile_count)) if progress else None
    results = []
    for survey, paths, window in zip(surveys, all_paths, windows, strict=True):
        with read_transaction(catalog) as db:
            holes, description = hole_filter.read_holes(db, survey)
        with closing(holes), open_surveyed_mosaic(catalog, survey) as mosaic:
            result = restore_mosaic(mosaic, holes, description, paths, model, report_tile, window)
        if not result.filled_px:
            message = localize(
                "There is nothing to fill on {survey}, so its copy is unchanged.",
                survey=survey.label,
            )
            log_note(logger, "nothing_to_fill", message)
        layers = _write_survey_layers(catalog, survey, paths, (window.col_off, window.row_off))
        results.append(replace(result, layers=layers))
    return results


def locate_restoration(
    catalog: Path, wall: str | None, date: str | None, output_directory: Path | None = None
) -> ExistingRestoration:
    """Return a survey's earlier restoration, with its VRTs rewritten for the current scale.

    Raises:
        MuralError: There is no restoration, or it was made from another mosaic.
    """
    with read_transaction(catalog) as db:
        survey = select_single_survey(db, wall, date)
    source = resolve_stored_path(catalog, survey.mosaic)
    paths = RestorationPaths.from_source(source, output_directory)
    if not (paths.restored.exists() and paths.mask.exists()):
        raise MuralError(
            "restoration_not_found",
            localize("{path} or its mask is missing. Restore the wall first.", path=paths.restored),
        )
    paths.check_targets()
    with open_surveyed_mosaic(catalog, survey) as mosaic, open_mosaic(paths.restored) as restored:
        if restored.dataset.tags().get(FINGERPRINT_TAG) != mosaic.compute_fingerprint():
            raise MuralError(
                "restoration_outdated",
                localize(
                    "{path} was made from another mosaic. Restore the wall again.",
                    path=paths.restored,
                ),
            )
    return ExistingRestoration(paths, _write_survey_layers(catalog, survey, paths))
