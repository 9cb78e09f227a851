"""Detecting cracks and losses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from mural_core.api.arguments import AnyPath, Date, to_date_text, to_path
from mural_core.api.batch import BatchJob, BatchObserver, BatchResult, check_single_wall, run_batch
from mural_core.api.catalog import findings

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from mural_core.base.progress import ProgressCallback
    from mural_core.catalog.survey_assignment import SurveyRequest
    from mural_core.catalog.survey_summary import SurveySummary
    from mural_core.catalog.surveys import Survey
    from mural_core.inference.model import DetectionModel
    from mural_core.inference.options import DetectionOptions
    from mural_core.workflows.survey.manifest import ManifestEntry


@dataclass(frozen=True)
class DetectionResult:
    """The outcome for one mosaic. `device` is where the model ran: `cluster` for a Dask run."""

    summary: SurveySummary
    device: str


@dataclass(frozen=True)
class PreviewResult:
    """The absolute path of a preview's GeoPackage, and its number of findings by class key."""

    path: Path
    counts: dict[str, int]


def _create_model_loader(model_path: Path | None) -> Callable[[Path], DetectionModel]:
    """Return a function from a catalog to its model, which loads each model once."""
    from mural_core.inference.model import DetectionModel
    from mural_core.workflows.survey.detection import resolve_model_path

    load_model = cache(DetectionModel)
    if model_path:
        load_model(model_path)  # report an invalid model once, not once per mosaic
    return lambda catalog: load_model(resolve_model_path(catalog, model_path))


def _build_result(
    catalog: Path, survey: Survey, model: DetectionModel, options: DetectionOptions
) -> DetectionResult:
    from mural_core.catalog.survey_summary import read_survey_summary
    from mural_core.inference.blocks import run_blocks_locally

    device = model.device if options.runner is run_blocks_locally else "cluster"
    return DetectionResult(read_survey_summary(catalog, survey.key), device)


def _create_detector(
    model_path: Path | None, options: DetectionOptions
) -> Callable[[Path, Path, SurveyRequest, ProgressCallback | None], DetectionResult]:
    """Return a function of (mosaic_path, catalog, request, progress) that loads each model once."""
    from mural_core.workflows.survey.detection import run_detection

    load_model = _create_model_loader(model_path)

    def detect_mosaic(
        mosaic_path: Path, catalog: Path, request: SurveyRequest, progress: ProgressCallback | None
    ) -> DetectionResult:
        model = load_model(catalog)
        survey = run_detection(mosaic_path, catalog, request, model, options, progress)
        return _build_result(catalog, survey, model, options)

    return detect_mosaic


def detect(
    image: AnyPath,
    catalog: AnyPath,
    *,
    site: str | None = None,
    cave: str | None = None,
    wall: str | None = None,
    survey: Date = None,
    pixel_size: str | None = None,
    units: str | None = None,
    model: AnyPath | None = None,
    confidence: float | None = None,
    resolution: str | None = None,
    progress: ProgressCallback | None = None,
) -> GeoDataFrame:
    """Detect damage in one mosaic, store it in a catalog, and return the survey's findings.

    Args:
        image: The mosaic.
        catalog: The cave's .gpkg file. It is created if it does not exist.
        site: The site's name.
        cave: The cave's name. Defaults to the stem of `catalog`.
        wall: The wall's name. Defaults to the stem of `image`.
        survey: The date of the photographs. Defaults to today.
        pixel_size: The size of a pixel on the wall, such as "0.5mm".
        units: The unit of coordinates that have no CRS.
        model: An ONNX model. Defaults to the catalog's model, or else the bundled one.
        confidence: The minimum confidence of a proposal. Defaults to the model's.
        resolution: The maximum pixel size of the model's input: a length, "2px" or "native".
        progress: Called with the completed and the total number of tiles. An exception that it
            raises cancels the run and leaves the catalog unchanged.

    Raises:
        MuralError: An input is invalid. The catalog is unchanged.
    """
    from mural_core.catalog.survey_assignment import SurveyRequest
    from mural_core.inference.options import DetectionOptions

    request = SurveyRequest(site, cave, wall, to_date_text(survey), pixel_size, units)
    detect_mosaic = _create_detector(to_path(model), DetectionOptions(confidence, resolution))
    summary = detect_mosaic(Path(image), Path(catalog), request, progress).summary
    return findings(catalog, wall=summary.wall, survey=summary.survey)


def detect_damage(
    *images: AnyPath,
    catalog: AnyPath,
    site: str | None = None,
    cave: str | None = None,
    wall: str | None = None,
    survey: Date = None,
    pixel_size: str | None = None,
    units: str | None = None,
    model: AnyPath | None = None,
    confidence: float | None = None,
    resolution: str | None = None,
    scheduler: str | None = None,
    observer: BatchObserver[DetectionResult] | None = None,
) -> BatchResult[DetectionResult]:
    """Detect damage in several mosaics of one cave (`mural detect`).

    A mosaic that fails is listed in the result's `failures` and does not stop the others. The
    arguments not listed here are those of `detect`.

    Args:
        images: One mosaic per wall.
        scheduler: The address of a Dask scheduler whose workers run the tiles.
        observer: Receives progress, results and failures as they occur.

    Raises:
        MuralError: The catalog, the model or the scheduler is invalid, or `wall` is given for
            several mosaics.
    """
    from mural_core.catalog.survey_assignment import SurveyRequest
    from mural_core.inference.dask_runner import open_runner
    from mural_core.inference.options import DetectionOptions
    from mural_core.workflows.survey.intake import check_output_catalog

    check_single_wall(wall, len(images))
    check_output_catalog(Path(catalog))
    request = SurveyRequest(site, cave, wall, to_date_text(survey), pixel_size, units)
    with open_runner(scheduler) as runner:
        options = DetectionOptions(confidence, resolution, runner)
        detect_mosaic = _create_detector(to_path(model), options)
        jobs = [
            BatchJob(image.name, partial(detect_mosaic, image, Path(catalog), request))
            for image in map(Path, images)
        ]
        return run_batch(jobs, observer, skip_reconstructions=len(jobs) > 1)


def survey_site(
    source: AnyPath,
    out: AnyPath,
    *,
    site: str | None = None,
    survey: Date = None,
    pixel_size: str | None = None,
    units: str | None = None,
    model: AnyPath | None = None,
    confidence: float | None = None,
    resolution: str | None = None,
    scheduler: str | None = None,
    observer: BatchObserver[DetectionResult] | None = None,
) -> BatchResult[DetectionResult]:
    """Detect damage in every mosaic of a site, with one catalog per cave (`mural site`).

    `site`, `survey`, `pixel_size` and `units` are defaults for the entries that omit them, and a
    file's own scale takes precedence over a default. A repeated call applies only the values that
    differ from the previous call's, so it keeps later changes to the catalogs. The arguments not
    listed here are those of `detect_damage`.

    Args:
        source: A directory with one subdirectory per cave, or a CSV manifest.
        out: The directory for the catalogs. It is created if it does not exist.

    Raises:
        MuralError: `source`, the model or the scheduler is invalid.
    """
    from mural_core.catalog.survey_assignment import SurveyRequest
    from mural_core.inference.dask_runner import open_runner
    from mural_core.inference.options import DetectionOptions
    from mural_core.workflows.survey.manifest import read_entries
    from mural_core.workflows.survey.site_layout import SiteLayout
    from mural_core.workflows.survey.site_run import SiteRunner

    entries = read_entries(Path(source), site)
    defaults = SurveyRequest(
        site=site, survey=to_date_text(survey), pixel_size=pixel_size, units=units
    )
    layout = SiteLayout(Path(out), defaults)
    Path(out).mkdir(parents=True, exist_ok=True)
    with open_runner(scheduler) as runner:
        options = DetectionOptions(confidence, resolution, runner)
        load_model = _create_model_loader(to_path(model))
        site_runner = SiteRunner(entries, layout, options, load_model)

        def detect_entry(
            entry: ManifestEntry, progress: ProgressCallback | None
        ) -> DetectionResult:
            catalog, stored_survey = site_runner.survey_entry(entry, progress)
            return _build_result(catalog, stored_survey, load_model(catalog), options)

        jobs = [
            BatchJob(
                entry.mosaic.name if entry.mosaic else "",
                partial(detect_entry, entry),
                entry.location,
            )
            for entry in entries
        ]
        return run_batch(jobs, observer, skip_reconstructions=True)


def survey_walls(
    catalog: AnyPath,
    *,
    wall: str | None = None,
    survey: Date = None,
    model: AnyPath | None = None,
    confidence: float | None = None,
    resolution: str | None = None,
    progress: ProgressCallback | None = None,
) -> list[SurveySummary]:
    """Detect damage on the walls that a catalog already has (`mural survey`).

    Each wall is stored in its own transaction. The arguments not listed here are those of `detect`.

    Args:
        wall: Only this wall. Defaults to all walls.
        survey: Only this date. Defaults to each wall's latest survey.
        progress: Called with the completed and the total number of steps, over all walls.

    Raises:
        MuralError: No survey matches, or a mosaic or the model is missing.
    """
    from mural_core.catalog.survey_summary import read_survey_summary
    from mural_core.inference.options import DetectionOptions
    from mural_core.workflows.survey.detection import detect_on_walls

    catalog_path, options = Path(catalog), DetectionOptions(confidence, resolution)
    surveys = detect_on_walls(
        catalog_path, wall, to_date_text(survey), to_path(model), options, progress
    )
    return [read_survey_summary(catalog_path, detected.key) for detected in surveys]


def preview_detection(
    catalog: AnyPath,
    out: AnyPath,
    *,
    extent: str,
    wall: str | None = None,
    survey: Date = None,
    model: AnyPath | None = None,
    confidence: float | None = None,
    resolution: str | None = None,
    progress: ProgressCallback | None = None,
) -> PreviewResult:
    """Run a model on part of a wall, without changing the catalog (`mural trial`).

    The arguments not listed here are those of `detect`.

    Args:
        out: A new .gpkg file for the findings.
        extent: Two opposite corners, as "x1,y1,x2,y2" in the catalog's coordinates.
        wall: The wall. Required if the cave has several.
        survey: The survey date. Defaults to the wall's latest.

    Raises:
        MuralError: `out` exists, or `extent` is outside the mosaic.
    """
    from mural_core.catalog.connection import read_transaction
    from mural_core.catalog.surveys import select_single_survey
    from mural_core.inference.model import DetectionModel
    from mural_core.inference.options import DetectionOptions
    from mural_core.workflows.survey.detection import resolve_model_path
    from mural_core.workflows.survey.preview import run_preview

    catalog_path, options = Path(catalog), DetectionOptions(confidence, resolution)
    with read_transaction(catalog_path) as db:
        selected = select_single_survey(db, wall, to_date_text(survey))
    detection_model = DetectionModel(resolve_model_path(catalog_path, to_path(model)))
    class_keys = run_preview(
        catalog_path, selected, extent, Path(out), detection_model, options, progress
    )
    return PreviewResult(Path(out).resolve(), dict(Counter(class_keys)))
