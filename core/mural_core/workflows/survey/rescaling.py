"""Setting the scale of an existing survey, without running detection again."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import shapely
from affine import Affine

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.parsing import parse_corners, parse_length_m, parse_pixel_size_m
from mural_core.catalog.connection import read_transaction
from mural_core.catalog.schema.tables import SURVEY_CONDITION
from mural_core.catalog.survey_assignment import SurveyRequest
from mural_core.catalog.survey_writer import write_survey
from mural_core.catalog.surveys import (
    Survey,
    open_surveyed_mosaic,
    read_footprint_px,
    read_surveys,
    select_single_survey,
)
from mural_core.raster.georeferencing import WALL_FRAME, Georeference
from mural_core.raster.scale_limits import has_square_pixels, is_plausible_scale

# A click is accurate to about 1 px, which at this distance is 5% in length and 10% in area.
MIN_POINT_DISTANCE_PX = 20


def set_scale(
    catalog: Path, request: SurveyRequest, points: str | None = None, distance: str | None = None
) -> Survey:
    """Transform every layer of a survey, and its VRT, to a new scale.

    The origin of the survey's coordinates stays fixed, so a mosaic with its own coordinates keeps
    its offset and rotation.

    Args:
        catalog: The catalog to change.
        request: The wall and date, and `pixel_size` or `units` unless `points` is given.
        points: Two points, as x1,y1,x2,y2 in the catalog's coordinates.
        distance: The measured distance between `points`, with a unit.

    Raises:
        MuralError: Not exactly one scale is given, or it is invalid for the survey.
    """
    if bool(request.pixel_size or request.units) == bool(points or distance):
        raise MuralError(
            "one_scale_required",
            localize("Specify one scale: a pixel size, a unit, or two points and their distance."),
            option_hint=localize("Set --pixel-size, --units, or --points with --distance."),
        )
    with read_transaction(catalog) as db:
        survey = select_single_survey(db, request.wall, request.survey)
        surveys = read_surveys(db)
    request = SurveyRequest(
        wall=survey.wall, survey=survey.survey, pixel_size=request.pixel_size, units=request.units
    )
    if request.units:
        return _store_scale(catalog, survey, request)
    _check_scale_is_adjustable(survey, surveys)
    measurement = None
    if request.pixel_size:
        georeference = _scale_about_origin(survey, request.pixel_size, "pixel_size")
    else:
        segment_px, distance_m = _parse_measurement(survey, points, distance)
        pixel_size = f"{distance_m / segment_px.length!r}m"
        georeference = _scale_about_origin(survey, pixel_size, "distance")
        measurement = json.dumps({"points_px": list(segment_px.coords), "distance_m": distance_m})
    rescaled = _store_scale(catalog, survey, request, georeference, measurement)
    if survey.georeference.has_real_crs:
        _write_missing_vrts(catalog, rescaled)
    return rescaled


def _store_scale(
    catalog: Path,
    survey: Survey,
    request: SurveyRequest,
    georeference: Georeference | None = None,
    measurement: str | None = None,
) -> Survey:
    with read_transaction(catalog) as db:
        footprint_px = read_footprint_px(db, survey)
    with (
        open_surveyed_mosaic(catalog, survey) as mosaic,
        write_survey(catalog, mosaic, request, footprint_px, georeference) as (db, rescaled),
    ):
        db.execute(
            f"UPDATE surveys SET scale_measurement = :measurement WHERE {SURVEY_CONDITION}",
            survey.key | {"measurement": measurement},
        )
    return rescaled


def _write_missing_vrts(catalog: Path, rescaled: Survey) -> None:
    """Georeference the other surveys' mosaics in the wall frame, to which the catalog has moved."""
    with read_transaction(catalog) as db:
        surveys = [survey for survey in read_surveys(db) if survey.key != rescaled.key]
    for survey in surveys:
        request = SurveyRequest(wall=survey.wall, survey=survey.survey)
        with suppress(MuralError):  # a missing mosaic is reported when its own wall is scaled
            _store_scale(catalog, survey, request, survey.georeference)


def _scale_about_origin(survey: Survey, pixel_size: str, scale_source: str) -> Georeference:
    """Return a georeference with square pixels of `pixel_size`, along the survey's axes."""
    size_m = parse_pixel_size_m(pixel_size)
    matrix = np.reshape(survey.georeference.pixel_to_crs[:6], (2, 3))
    column_step, row_step = np.hypot(*matrix[:, :2])
    steps = np.array([column_step, row_step, np.sqrt(column_step * row_step)])
    pixel_to_wall = Affine(*(matrix / steps * size_m).ravel().tolist())
    return Georeference(pixel_to_wall, WALL_FRAME, WALL_FRAME, scale_source)


def _parse_measurement(
    survey: Survey, points: str | None, distance: str | None
) -> tuple[shapely.LineString, float]:
    """Return the segment between `points` in pixels, and `distance` in metres."""
    if not (points and distance):
        raise MuralError(
            "points_and_distance_required",
            localize("Specify both the two points and their distance."),
            option_hint=localize("Set --points and --distance."),
        )
    if not has_square_pixels(survey.georeference):
        raise MuralError(
            "pixels_not_square",
            localize(
                "The pixels of {survey} are not square. Specify the unit of its coordinates.",
                survey=survey.label,
            ),
            option_hint=localize("Set --units."),
        )
    segment = shapely.LineString(parse_corners(points, "--points"))
    (segment_px,) = survey.georeference.transform_to_pixels(np.array([segment]))
    if not shapely.box(0, 0, *survey.size_px).buffer(1).covers(segment_px):
        raise MuralError("points_outside_mosaic", localize("Both points must lie on the mosaic."))
    if segment_px.length < MIN_POINT_DISTANCE_PX:
        raise MuralError(
            "points_too_close",
            localize(
                "The two points must be at least {min_distance_px} pixels apart.",
                min_distance_px=MIN_POINT_DISTANCE_PX,
            ),
        )
    return segment_px, parse_length_m(distance, localize("distance"), "1.25m")


def _check_scale_is_adjustable(survey: Survey, surveys: list[Survey]) -> None:
    """Allow a real CRS to be discarded only if it is wrong for every survey of the cave."""
    if not survey.georeference.has_real_crs:
        return
    if is_plausible_scale(survey.georeference, survey.size_px):
        raise MuralError(
            "scale_fixed_by_crs",
            localize(
                "The CRS of {survey} defines its scale. To use another, add the mosaic to a new "
                "catalog with a pixel size.",
                survey=survey.label,
            ),
        )
    for other in surveys:
        if is_plausible_scale(other.georeference, other.size_px):
            raise MuralError(
                "crs_shared_with_other_survey",
                localize(
                    "The CRS of {survey} cannot be discarded, because that of {other_survey} is "
                    "valid and a cave cannot mix real and wall coordinates. Correct the file's "
                    "CRS and detect again, or add it to a new catalog with a pixel size.",
                    survey=survey.label,
                    other_survey=other.label,
                ),
            )
