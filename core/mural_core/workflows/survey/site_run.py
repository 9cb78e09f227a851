"""Surveying the entries of a site, so that a repeated run undoes no later work.

Each survey records what the last site run requested for it. A repeated run applies only the values
that differ from that record: any other difference from the catalog is a user's later change.
"""

import json
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mural_core.base.errors import MuralError, log_note
from mural_core.base.i18n import localize
from mural_core.base.parsing import (
    METRES_PER_UNIT,
    get_metres_per_unit,
    parse_date,
    parse_pixel_size_m,
)
from mural_core.base.progress import ProgressCallback
from mural_core.catalog.connection import read_transaction, write_transaction
from mural_core.catalog.portable.database import SURVEY_CONDITION, is_uninitialized
from mural_core.catalog.portable.names import normalize_name
from mural_core.catalog.survey_assignment import SurveyRequest, find_survey_of_mosaic
from mural_core.catalog.survey_writer import write_survey
from mural_core.catalog.surveys import Survey, read_footprint_px, read_surveys
from mural_core.inference.model import DetectionModel
from mural_core.inference.options import DetectionOptions
from mural_core.raster.georeferencing import Georeference, resolve_georeference
from mural_core.raster.mosaic import Mosaic, open_mosaic
from mural_core.raster.scale_limits import MAX_PIXEL_SIZE_M, compute_pixel_size_m, has_square_pixels
from mural_core.workflows.survey.detection import run_detection
from mural_core.workflows.survey.intake import check_is_photograph, open_assigned_mosaic
from mural_core.workflows.survey.manifest import ManifestEntry
from mural_core.workflows.survey.site_layout import SiteLayout

logger = logging.getLogger(__name__)
Record = dict[str, Any]
"""The content of `surveys.site_request`. See `_build_record`."""


@dataclass(frozen=True)
class _StoredSurvey:
    """A survey, its record, and the model checksum and confidence of each of its runs."""

    survey: Survey
    is_complete: bool
    record: Record | None
    runs: list[tuple[str, float | None]]


@dataclass(frozen=True)
class SiteRunner:
    """Surveys `entries` one at a time. `load_model` returns the model for a catalog."""

    entries: list[ManifestEntry]
    layout: SiteLayout
    options: DetectionOptions
    load_model: Callable[[Path], DetectionModel]

    def survey_entry(
        self, entry: ManifestEntry, progress: ProgressCallback | None
    ) -> tuple[Path, Survey]:
        """Bring the survey of `entry` up to date, and return its catalog and the survey.

        Raises:
            MuralError: The entry or its mosaic is invalid. The catalog is unchanged.
        """
        mosaic_path, catalog, request = self.layout.assign_entry(entry)
        model, all_stored = self.load_model(catalog), _read_stored_surveys(catalog)
        record = _build_record(request, model, self.options)
        has_default_scale = not (entry.request.pixel_size or entry.request.units)
        with open_mosaic(mosaic_path) as mosaic:
            check_is_photograph(mosaic)
            fingerprint = mosaic.compute_fingerprint()
            stored = _find_stored_survey(catalog, mosaic, fingerprint, request, all_stored)
            if has_default_scale and (own := _resolve_own_scale(mosaic)):
                pixel_size = self._convert_own_scale(own, request, catalog, all_stored)
                request = replace(request, pixel_size=pixel_size, units=None)
                record["scale"] = None
            elif has_default_scale and not (stored and stored.survey.georeference.is_scaled):
                _check_default_pixel_size(mosaic, request.pixel_size)
        options, needs_run = self.options, True
        if stored:
            request = _keep_later_changes(request, record, stored, has_default_scale)
            options, needs_run = _plan_run(options, record, stored, request)
        else:
            self.layout.check_unused_by_other_caves(mosaic_path, fingerprint, catalog)
            request = replace(request, wall=_resolve_renamed_wall(request.wall, all_stored))
        if needs_run:
            survey = run_detection(mosaic_path, catalog, request, model, options, progress)
        else:
            survey = _update_survey(mosaic_path, catalog, request)
        self.layout.register_mosaic(fingerprint, catalog)
        if not stored or request.pixel_size or request.units:
            record["pixel_to_crs"] = list(survey.georeference.pixel_to_crs[:6])
        elif stored.record:
            record["pixel_to_crs"] = stored.record.get("pixel_to_crs")
        if not stored or record != stored.record:
            _store_record(catalog, survey, record)
        return catalog, survey

    def _convert_own_scale(
        self, own: Georeference, request: SurveyRequest, catalog: Path, stored: list[_StoredSurvey]
    ) -> str | None:
        """Return the file's true pixel size if it must share the wall frame with other mosaics."""
        if not (request.pixel_size and own.has_real_crs and has_square_pixels(own)):
            return None
        if stored:
            keeps_crs = stored[0].survey.georeference.has_real_crs
        else:
            keeps_crs = not any(
                _needs_wall_frame(entry)
                for entry in self.entries
                if self.layout.resolve_catalog(entry)[0] == catalog
            )
        size_m = compute_pixel_size_m(own)
        return None if keeps_crs or not size_m < MAX_PIXEL_SIZE_M else f"{size_m!r}m"


def _resolve_own_scale(mosaic: Mosaic) -> Georeference | None:
    with suppress(MuralError):  # an invalid geotransform is no scale
        georeference = resolve_georeference(mosaic, None, None)
        return georeference if georeference.is_scaled else None
    return None


def _check_default_pixel_size(mosaic: Mosaic, pixel_size: str | None) -> None:
    """Reject a default that contradicts a geotransform, whichever unit that geotransform has."""
    step = math.sqrt(abs(mosaic.dataset.transform.determinant))
    if not pixel_size or step in (0, 1):  # a step of 1 denotes pixel coordinates
        return
    metres_per_unit = parse_pixel_size_m(pixel_size) / step
    if not any(
        math.isclose(metres_per_unit, unit, rel_tol=1e-3) for unit in METRES_PER_UNIT.values()
    ):
        raise MuralError(
            "default_scale_conflicts",
            localize(
                "{path} has its own coordinates, with {step:g} units per pixel, which contradicts "
                "the default pixel size of {pixel_size}. Specify their unit, or a pixel size for "
                "this mosaic.",
                path=mosaic.path,
                step=step,
                pixel_size=pixel_size,
            ),
            option_hint=localize("Set --units, or the column 'units' or 'pixel size'."),
        )


def _needs_wall_frame(entry: ManifestEntry) -> bool:
    with suppress(MuralError), open_mosaic(entry.mosaic or Path()) as mosaic:
        check_is_photograph(mosaic)
        own = _resolve_own_scale(mosaic)
        return bool(entry.request.pixel_size) or not (own and own.has_real_crs)
    return False


def _read_stored_surveys(catalog: Path) -> list[_StoredSurvey]:
    if not catalog.exists():
        return []
    runs_query = (
        "SELECT model_sha256, json_extract(settings, '$.confidence') FROM runs "
        f"WHERE {SURVEY_CONDITION} AND json_valid(settings) ORDER BY fid"
    )
    state_query = (
        "SELECT complete, CASE WHEN json_valid(site_request) THEN site_request ELSE 'null' END "
        f"FROM surveys WHERE {SURVEY_CONDITION}"
    )
    stored = []
    with read_transaction(catalog, allow_empty=True) as db:
        for survey in [] if is_uninitialized(db) else read_surveys(db):
            is_complete, record = db.execute(state_query, survey.key).fetchone()
            runs = [tuple(row) for row in db.execute(runs_query, survey.key)]
            stored.append(_StoredSurvey(survey, bool(is_complete), json.loads(record), runs))
    return stored


def _find_stored_survey(
    catalog: Path,
    mosaic: Mosaic,
    fingerprint: str,
    request: SurveyRequest,
    all_stored: list[_StoredSurvey],
) -> _StoredSurvey | None:
    same_image = [item.survey for item in all_stored if item.survey.has_image(mosaic, fingerprint)]
    survey = find_survey_of_mosaic(catalog, mosaic, request, same_image)
    return next((item for item in all_stored if item.survey is survey), None)


def _build_record(
    request: SurveyRequest, model: DetectionModel, options: DetectionOptions
) -> Record:
    """Return the requested values in a form that does not depend on their spelling.

    The caller adds `pixel_to_crs`, the transform that a site run last gave to the survey.
    """
    scale = None
    if request.pixel_size:
        scale = f"pixel_size {parse_pixel_size_m(request.pixel_size):.9g}"
    elif request.units:
        scale = f"units {get_metres_per_unit(request.units):.9g}"
    return {
        "wall": request.wall and normalize_name(request.wall),
        "survey": request.survey and parse_date(request.survey),
        "scale": scale,
        "model_sha256": model.checksum,
        "confidence": options.confidence or model.metadata.confidence,
        "resolution": options.resolution,
    }


def _store_record(catalog: Path, survey: Survey, record: Record) -> None:
    with write_transaction(catalog) as db:
        db.execute(
            f"UPDATE surveys SET site_request = :record WHERE {SURVEY_CONDITION}",
            survey.key | {"record": json.dumps(record, ensure_ascii=False)},
        )


def _resolve_renamed_wall(wall: str | None, all_stored: list[_StoredSurvey]) -> str | None:
    """Return the current name of the wall that an earlier site run requested as `wall`."""
    key = wall and normalize_name(wall)
    records = (
        item for item in all_stored if key and item.record and item.record.get("wall") == key
    )
    return next((item.survey.wall for item in records), wall)


def _keep_later_changes(
    request: SurveyRequest, record: Record, stored: _StoredSurvey, has_default_scale: bool
) -> SurveyRequest:
    """Return `request` without the values that it has in common with the last site run."""
    survey, last = stored.survey, stored.record or record
    changed = {name for name in ("wall", "survey", "scale") if record[name] != last.get(name)}
    is_rescaled = last.get("pixel_to_crs") != list(survey.georeference.pixel_to_crs[:6])
    applies_scale = not survey.georeference.is_scaled or (
        "scale" in changed and not (has_default_scale and is_rescaled)
    )
    if not stored.record and _differs_from_survey(request, record, survey):
        text = localize(
            "The catalog has another name, date or scale for {survey}, which is kept.",
            survey=survey.label,
        )
        hint = localize("Change it with mural detect or mural scale.")
        log_note(logger, "catalog_values_kept", text, hint)
    return SurveyRequest(
        wall=(request.wall if "wall" in changed else None) or survey.wall,
        survey=(request.survey if "survey" in changed else None) or survey.survey,
        pixel_size=request.pixel_size if applies_scale else None,
        units=request.units if applies_scale else None,
        allow_overwritten=False,
    )


def _differs_from_survey(request: SurveyRequest, record: Record, survey: Survey) -> bool:
    stored_values = {"wall": normalize_name(survey.wall), "survey": survey.survey}
    if request.pixel_size and survey.georeference.is_scaled:
        stored_values["scale"] = f"pixel_size {compute_pixel_size_m(survey.georeference):.9g}"
    return any(record[name] not in (None, value) for name, value in stored_values.items())


def _plan_run(
    options: DetectionOptions, record: Record, stored: _StoredSurvey, request: SurveyRequest
) -> tuple[DetectionOptions, bool]:
    """Return the options for a stored survey, and whether it needs a run."""
    if not stored.runs:
        return options, True
    if last := stored.record:
        is_same_model = record["model_sha256"] == last.get("model_sha256")
        is_same_confidence = record["confidence"] == last.get("confidence")
        is_same_resolution = record["resolution"] == last.get("resolution")
    else:  # a setting that any earlier run had may be that of an unrecorded site run
        checksums, confidences = zip(*stored.runs, strict=True)
        is_same_model = record["model_sha256"] in checksums
        is_same_confidence = options.confidence in (None, *confidences)
        is_same_resolution = options.resolution is None
    if is_same_confidence:
        options = replace(options, confidence=stored.runs[-1][1])
    is_same_run = is_same_model and is_same_confidence and is_same_resolution
    has_new_scale = bool(request.pixel_size or request.units)  # which sets the working resolution
    return options, has_new_scale or not (stored.is_complete and is_same_run)


def _update_survey(mosaic_path: Path, catalog: Path, request: SurveyRequest) -> Survey:
    """Store any new name, date or path of a survey whose findings are up to date."""
    with open_assigned_mosaic(mosaic_path, catalog, request) as (mosaic, assignment):
        if assignment.previous and not assignment.is_unchanged:
            with read_transaction(catalog) as db:
                footprint_px = read_footprint_px(db, assignment.previous)
            with write_survey(catalog, mosaic, request, footprint_px):
                pass
    text = localize("Skipped {name}: its run is already complete.", name=mosaic_path.name)
    log_note(logger, "run_already_complete", text)
    return assignment.survey
