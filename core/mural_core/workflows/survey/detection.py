"""Running a damage model on a mosaic and storing its findings in a catalog."""

import json
import logging
import sqlite3
import zlib
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from mural_core.base.constants import DEFAULT_CLASS_COLOUR
from mural_core.base.errors import MuralError, log_note
from mural_core.base.i18n import localize
from mural_core.base.progress import ProgressCallback
from mural_core.catalog.connection import read_transaction
from mural_core.catalog.portable.database import is_uninitialized, resolve_stored_path
from mural_core.catalog.proposals import store_proposals
from mural_core.catalog.schema.motif_classes import MOTIF_CLASSES
from mural_core.catalog.schema.tables import SURVEY_CONDITION
from mural_core.catalog.survey_assignment import (
    SurveyRequest,
)
from mural_core.catalog.survey_writer import write_survey
from mural_core.catalog.surveys import (
    Survey,
    open_surveyed_mosaic,
    read_model_path,
    select_newest_surveys,
)
from mural_core.inference.model import BUNDLED_MODEL_PATH, DetectionModel
from mural_core.inference.options import DetectionOptions, InferenceOptions
from mural_core.inference.pipeline import stream_findings
from mural_core.raster.mosaic import Mosaic
from mural_core.workflows.survey.intake import open_assigned_mosaic
from mural_core.workflows.survey.library_versions import serialize_library_versions

logger = logging.getLogger(__name__)
DEFAULT_OPTIONS = DetectionOptions()
PROGRESS_STEP_COUNT = 1000


def run_detection(
    mosaic_path: Path,
    catalog: Path,
    request: SurveyRequest,
    model: DetectionModel,
    options: DetectionOptions = DEFAULT_OPTIONS,
    progress: ProgressCallback | None = None,
) -> Survey:
    """Detect damage in `mosaic_path`, and store it in `catalog`, which is created if necessary.

    The catalog is locked only after inference, for the run's single transaction.

    Raises:
        MuralError: An input is invalid. The catalog is unchanged.
    """
    if is_motif_model(model):
        raise MuralError(
            "damage_model_required",
            localize("Model {model} detects motifs, not damage.", model=model.name),
            option_hint=localize("Pass it to mural motifs."),
        )
    with open_assigned_mosaic(mosaic_path, catalog, request) as (mosaic, assignment):
        inference_options = replace(
            options.resolve_inference_options(model, assignment.survey.georeference),
            checkpoint_path=_get_checkpoint_path(catalog, mosaic),
        )
        settings = _serialize_settings(model, inference_options)
        if inference_options.downsample_factor > 1:
            _log_downsampling(mosaic_path, inference_options.downsample_factor)
        with (
            stream_findings(mosaic, model, inference_options, progress) as (batches, footprint_px),
            write_survey(catalog, mosaic, request, footprint_px) as (db, survey),
        ):
            run_id = _insert_run(db, survey, model, settings)
            store_proposals(db, survey, batches, run_id)
            db.execute(f"UPDATE surveys SET complete = 1 WHERE {SURVEY_CONDITION}", survey.key)
    return survey


def detect_on_walls(
    catalog: Path,
    wall: str | None,
    date: str | None,
    model_path: Path | None,
    options: DetectionOptions = DEFAULT_OPTIONS,
    progress: ProgressCallback | None = None,
) -> list[Survey]:
    """Run detection on the surveys that `select_newest_surveys` returns, one transaction each.

    `progress` counts `PROGRESS_STEP_COUNT` steps, divided among the walls by pixel count.
    """
    with read_transaction(catalog) as db:
        surveys = select_newest_surveys(db, wall, date)
    model = DetectionModel(resolve_model_path(catalog, model_path))
    for survey in surveys:
        with open_surveyed_mosaic(catalog, survey):
            pass  # report a missing or changed mosaic now, not after the other walls have run
    pixel_counts = [survey.width_px * survey.height_px for survey in surveys]
    reported_steps = 0

    def report_progress(index: int, completed_count: int, total_count: int) -> None:
        nonlocal reported_steps
        completed_px = sum(pixel_counts[:index])
        completed_px += pixel_counts[index] * completed_count // total_count
        while progress and reported_steps < PROGRESS_STEP_COUNT * completed_px // sum(pixel_counts):
            reported_steps += 1
            progress(reported_steps, PROGRESS_STEP_COUNT)

    return [
        run_detection(
            resolve_stored_path(catalog, survey.mosaic),
            catalog,
            SurveyRequest(wall=survey.wall, survey=survey.survey, allow_overwritten=False),
            model,
            options,
            partial(report_progress, index),
        )
        for index, survey in enumerate(surveys)
    ]


def is_motif_model(model: DetectionModel) -> bool:
    return any(key in model.metadata.classes for key, *_ in MOTIF_CLASSES)


def resolve_model_path(catalog: Path, model_path: Path | None) -> Path:
    """Return `model_path` if given, else the catalog's default model, else the bundled model.

    Raises:
        MuralError: The catalog's default model is needed and its file is missing.
    """
    if not model_path and catalog.is_file():
        with read_transaction(catalog, allow_empty=True) as db:
            model_path = None if is_uninitialized(db) else read_model_path(db, catalog)
        if model_path:
            check_catalog_model(catalog, model_path)
    return model_path or BUNDLED_MODEL_PATH


def check_catalog_model(catalog: Path, model_path: Path) -> None:
    """Raise `MuralError` if `model_path`, the default model of `catalog`, does not exist."""
    if not model_path.is_file():
        raise MuralError(
            "catalog_model_missing",
            localize(
                "Model {path} of catalog {catalog} does not exist. Restore the file, or select "
                "another model.",
                path=model_path,
                catalog=catalog,
            ),
            option_hint=localize("Use --model for one run, or mural remember for the cave."),
        )


def _get_checkpoint_path(catalog: Path, mosaic: Mosaic) -> Path:
    path_checksum = zlib.crc32(bytes(mosaic.path.resolve()))
    return catalog.resolve().with_name(f".{catalog.name}.{path_checksum:08x}.unfinished")


def _log_downsampling(mosaic_path: Path, downsample_factor: float) -> None:
    text = localize(
        "{name} is downsampled by a factor of {factor} for the model. To detect hairline cracks, "
        "choose a finer resolution.",
        name=mosaic_path.name,
        factor=round(downsample_factor, 2),
    )
    log_note(logger, "model_downsampled", text, localize("See --resolution."))


def _serialize_settings(model: DetectionModel, options: InferenceOptions) -> str:
    """Return the JSON for `runs.settings`."""
    metadata = model.metadata
    return json.dumps(
        {
            "confidence": options.confidence,
            "threshold": metadata.get_score_threshold(options.confidence),
            "reduction": options.downsample_factor,
            "tile_shape": metadata.tile_shape,
            "margin_px": metadata.margin_px,
            "overlap_px": metadata.overlap_px,
            "min_area_px": metadata.min_area_px,
            "device": model.device,
        }
    )


def _insert_run(
    db: sqlite3.Connection, survey: Survey, model: DetectionModel, settings: str
) -> int:
    """Insert a `runs` row and any model classes that the catalog lacks. Return the run's fid."""
    db.executemany(
        "INSERT INTO classes (class, name_en, model_class, colour) "
        "SELECT :key, :key, :key, :colour WHERE :key NOT IN (SELECT class FROM classes)",
        ({"key": key, "colour": DEFAULT_CLASS_COLOUR} for key in model.metadata.classes),
    )
    versions = version("mural-survey"), serialize_library_versions()
    return db.execute(
        "INSERT INTO runs (wall, survey, model, model_sha256, settings, engine_version, "
        "library_versions) VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING fid",
        (survey.wall, survey.survey, model.name, model.checksum, settings, *versions),
    ).fetchone()[0]
