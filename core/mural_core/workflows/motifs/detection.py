"""Running a motif model on a mosaic, and storing its proposals in the catalog."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mural_core.base.constants import DEFAULT_CLASS_COLOUR, MODELS_DIRECTORY
from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.progress import ProgressCallback
from mural_core.catalog import connection
from mural_core.catalog.schema.tables import ACTIVE_CONDITION, SURVEY_CONDITION
from mural_core.catalog.survey_assignment import SurveyAssignment, SurveyRequest, assign_survey
from mural_core.catalog.survey_writer import write_survey
from mural_core.catalog.surveys import Survey, open_surveyed_mosaic, select_newest_surveys
from mural_core.inference.model import DetectionModel
from mural_core.inference.options import DetectionOptions
from mural_core.raster.footprint import compute_footprint_px
from mural_core.raster.mosaic import Mosaic
from mural_core.raster.resolution import compute_downsample_factor
from mural_core.workflows.motifs.multiscale import detect_multiscale
from mural_core.workflows.motifs.proposals import store_motif_proposals
from mural_core.workflows.survey.intake import open_assigned_mosaic
from mural_core.workflows.survey.library_versions import serialize_library_versions

BUNDLED_MOTIF_MODEL = MODELS_DIRECTORY / "dkr-yolo.onnx"
DEFAULT_RESOLUTION = "1mm"  # a face in a Thousand Buddhas pattern is then about 20 px wide


@dataclass(frozen=True)
class MotifDetectionResult:
    """The survey that a run wrote to.

    Attributes:
        counts: Its proposed and accepted motifs by class key, in descending order.
    """

    wall: str
    survey: str
    catalog: Path
    counts: dict[str, int]


def load_motif_model(path: Path | None) -> DetectionModel:
    """Load the model at `path`, or the bundled one.

    Raises:
        MuralError: The model predicts masks or damage classes.
    """
    model = DetectionModel(path or BUNDLED_MOTIF_MODEL)
    if not model.metadata.is_box_only or {"crack", "falloff"} & set(model.metadata.classes):
        raise MuralError(
            "motif_model_required",
            localize(
                "{model} is not a motif model: it detects {classes}. Use a model trained with a "
                "motif recipe, or an ultralytics detect export.",
                model=path,
                classes=", ".join(model.metadata.classes),
            ),
        )
    return model


def list_survey_mosaics(catalog: Path, request: SurveyRequest) -> list[tuple[Path, SurveyRequest]]:
    """Return the mosaic and request of each survey that `request` selects, by default the newest.

    Raises:
        MuralError: `request` sets a scale and selects several walls.
    """
    with connection.read_transaction(catalog) as db:
        surveys = select_newest_surveys(db, request.wall, request.survey)
    if len(surveys) > 1 and (request.pixel_size or request.units):
        raise MuralError(
            "scale_for_several_walls",
            localize(
                "A scale applies to one wall, but {wall_count} walls are selected.",
                wall_count=len(surveys),
            ),
            option_hint=localize("Set --wall, or use mural scale."),
        )
    mosaics = []
    for survey in surveys:
        with open_surveyed_mosaic(catalog, survey) as mosaic:
            mosaics.append((mosaic.path, replace(request, wall=survey.wall, survey=survey.survey)))
    return mosaics


def run_motif_detection(
    mosaic_path: Path,
    catalog: Path,
    request: SurveyRequest,
    model: DetectionModel,
    options: DetectionOptions,
    progress: ProgressCallback | None = None,
) -> MotifDetectionResult:
    """Detect the motifs of `mosaic_path` and store them as proposals.

    A new mosaic is assigned to a survey as in damage detection, but is not marked complete.
    Of `options`, only `confidence` and `resolution` apply.
    """
    confidence = model.metadata.confidence if options.confidence is None else options.confidence
    request = replace(request, allow_overwritten=False)
    with open_assigned_mosaic(mosaic_path, catalog, request) as (mosaic, assignment):
        georeference = assignment.survey.georeference
        resolution = options.resolution or (DEFAULT_RESOLUTION if georeference.is_scaled else None)
        downsample_factor = compute_downsample_factor(georeference, resolution)
        detections = detect_multiscale(mosaic, model, confidence, progress, downsample_factor)
        settings = {"confidence": confidence, "reduction": downsample_factor}
        with _open_survey_for_writing(catalog, mosaic, request, assignment) as (db, survey):
            run_id = _insert_run(db, survey, model, settings)
            store_motif_proposals(db, survey, detections, run_id)
            rows = db.execute(
                f"SELECT class FROM motifs WHERE {SURVEY_CONDITION} AND {ACTIVE_CONDITION}",
                survey.key,
            )
            counts = dict(Counter(class_key for (class_key,) in rows).most_common())
    return MotifDetectionResult(survey.wall, survey.survey, catalog.resolve(), counts)


@contextmanager
def _open_survey_for_writing(
    catalog: Path, mosaic: Mosaic, request: SurveyRequest, assignment: SurveyAssignment
) -> Iterator[tuple[sqlite3.Connection, Survey]]:
    """Start a write transaction, and write the survey's row only if it is new or has changed.

    Writing the row increments its revision, which invalidates its totals and comparisons.
    """
    if assignment.is_unchanged and not request.site:
        with connection.write_transaction(catalog) as db:
            # The survey's scale or name may have been edited during the run.
            current_assignment = assign_survey(db, catalog, mosaic, request)
            if current_assignment.is_unchanged:
                yield db, current_assignment.survey
                return
    with write_survey(catalog, mosaic, request, compute_footprint_px(mosaic)) as (db, survey):
        yield db, survey


def _insert_run(
    db: sqlite3.Connection, survey: Survey, model: DetectionModel, settings: dict[str, Any]
) -> int:
    """Insert a row of `motif_runs` and any new classes of `model`, and return the run's fid."""
    db.executemany(
        "INSERT OR IGNORE INTO motif_classes (class, name_en, colour) VALUES (?1, ?1, ?2)",
        ((class_key, DEFAULT_CLASS_COLOUR) for class_key in model.metadata.classes),
    )
    values = {
        "model": model.name,
        "checksum": model.checksum,
        "settings": json.dumps(settings),
        "engine_version": version("mural-survey"),
        "library_versions": serialize_library_versions(),
    }
    return db.execute(
        "INSERT INTO motif_runs (survey_fid, model, model_sha256, settings, engine_version, "
        "library_versions) SELECT fid, :model, :checksum, :settings, :engine_version, "
        f":library_versions FROM surveys WHERE {SURVEY_CONDITION} RETURNING fid",
        survey.key | values,
    ).fetchone()[0]
