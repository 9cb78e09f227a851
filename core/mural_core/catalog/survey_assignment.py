"""Assigning a mosaic to a wall and a survey.

Ambiguous cases are rejected, because a wall that is added twice doubles the cave's totals.
"""

import math
import sqlite3
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from datetime import date
from pathlib import Path

from mural_core.base.errors import Diagnostic, MuralError
from mural_core.base.i18n import localize
from mural_core.base.parsing import normalize_site_name, parse_date, parse_pixel_size_m, strip_date
from mural_core.base.paths import get_relative_path
from mural_core.catalog.connection import has_no_walls
from mural_core.catalog.portable.database import is_uninitialized, resolve_stored_path
from mural_core.catalog.portable.names import normalize_name
from mural_core.catalog.schema.tables import SURVEY_CONDITION
from mural_core.catalog.schema.user_columns import build_reviewed_condition
from mural_core.catalog.surveys import (
    Survey,
    build_mosaic_changed_error,
    open_surveyed_mosaic,
    read_surveys,
)
from mural_core.raster.georeferencing import (
    Georeference,
    bind_to_catalog_crs,
    resolve_georeference,
)
from mural_core.raster.identity.signature import PixelSignature, compute_signature
from mural_core.raster.mosaic import Mosaic
from mural_core.raster.scale_limits import check_plausible_scale, compute_pixel_size_m

_WALL_AND_SURVEY_HINT = localize("Set --wall and --survey to the mosaic's wall and date.")


@dataclass(frozen=True)
class SurveyRequest:
    """The user's unparsed options for one mosaic. None or blank keeps the catalog's value.

    Attributes:
        allow_overwritten: Whether a survey's file that now holds another image may replace the
            surveyed one.
    """

    site: str | None = None
    cave: str | None = None
    wall: str | None = None
    survey: str | None = None
    pixel_size: str | None = None
    units: str | None = None
    allow_overwritten: bool = True

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.type is not bool and (value := getattr(self, field.name)) is not None:
                object.__setattr__(self, field.name, str(value).strip() or None)


@dataclass(frozen=True)
class SurveyAssignment:
    """The survey to which a mosaic belongs.

    Attributes:
        survey: The survey as it will be stored.
        previous: The stored survey that it updates, if any.
        is_replacement: Whether `previous` has another image.
        notes: What to report to the user once it is stored.
    """

    survey: Survey
    previous: Survey | None
    is_replacement: bool
    notes: list[Diagnostic]

    @property
    def is_unchanged(self) -> bool:
        """Whether the catalog already holds `survey`."""
        return (
            self.previous is not None and replace(self.previous, placed_mosaic=None) == self.survey
        )

    @property
    def invalidates_proposals(self) -> bool:
        """Whether the proposals of `previous` were detected in other pixels."""
        signature = self.previous and self.previous.signature
        return self.is_replacement and signature != self.survey.signature


def assign_survey(
    db: sqlite3.Connection | None,
    catalog: Path,
    mosaic: Mosaic,
    request: SurveyRequest,
    georeference: Georeference | None = None,
) -> SurveyAssignment:
    """Determine the wall, date and georeference of `mosaic`, without writing anything.

    Args:
        db: A connection to `catalog`, or None if the file does not exist yet.
        catalog: The catalog's path.
        mosaic: The mosaic to assign.
        request: The user's options.
        georeference: Overrides the scale of `request`, of the file and of the catalog.

    Raises:
        MuralError: The assignment is ambiguous, or conflicts with the catalog's contents.
    """
    db = None if db is None or is_uninitialized(db) else db
    surveys, fingerprint = read_surveys(db) if db else [], mosaic.compute_fingerprint()
    same_path = [
        survey
        for survey in surveys
        if resolve_stored_path(catalog, survey.mosaic) == mosaic.path.resolve()
    ]
    same_image = [survey for survey in surveys if survey.has_image(mosaic, fingerprint)]
    by_mosaic = find_survey_of_mosaic(catalog, mosaic, request, same_image)
    signature = (by_mosaic and by_mosaic.signature) or compute_signature(mosaic)
    if not (by_mosaic or request.wall):
        copies = [
            stored
            for stored in surveys
            if stored.signature == signature and stored not in same_path
        ]
        if original := next(iter(same_image + copies), None):
            raise build_duplicate_error(mosaic, original)
    wall = _resolve_wall_name(surveys, by_mosaic or next(iter(same_path), None), mosaic, request)
    default_date = by_mosaic.survey if by_mosaic else date.today().isoformat()
    survey_date = parse_date(request.survey) if request.survey else default_date
    by_key = next(
        (stored for stored in surveys if (stored.wall, stored.survey) == (wall, survey_date)), None
    )
    previous = by_mosaic or by_key
    _check_mosaic_replacement(mosaic, request, by_mosaic, by_key, same_path)
    is_replacement = previous is not None and previous not in same_image
    if previous and is_replacement and previous in same_path and not request.allow_overwritten:
        raise build_mosaic_changed_error(mosaic.path, previous)
    georeference = georeference or _select_georeference(previous, mosaic, request)
    cave_row = db.execute("SELECT site, cave, crs FROM cave").fetchone() if db else None
    catalog_crs = cave_row["crs"] if db and cave_row and not has_no_walls(db) else georeference.crs
    survey = Survey(
        wall=wall,
        survey=survey_date,
        mosaic=get_relative_path(catalog.resolve().parent, mosaic.path),
        placed_mosaic=None,
        fingerprint=fingerprint,
        width_px=mosaic.width,
        height_px=mosaic.height,
        georeference=bind_to_catalog_crs(catalog_crs, georeference, mosaic),
        signature=signature,
    )
    if is_replacement or not previous or previous.georeference != survey.georeference:
        check_plausible_scale(survey.georeference, mosaic)
    if cave_row:
        _check_cave_identity(cave_row, catalog, request)
    if db and previous and is_replacement:
        _check_reviews_stay_aligned(db, catalog, previous, survey, request)
    notes = _build_notes(survey, previous, surveys, is_replacement)
    return SurveyAssignment(survey, previous, is_replacement, notes)


def resolve_original_mosaic(
    db: sqlite3.Connection | None, catalog: Path, mosaic_path: Path
) -> Path:
    """Return the source mosaic if `mosaic_path` is one of the catalog's VRTs, or else the path.

    QGIS displays the VRT, so that is the path that the plugin passes.
    """
    for survey in read_surveys(db) if db and not is_uninitialized(db) else []:
        vrt = survey.placed_mosaic
        if vrt and resolve_stored_path(catalog, vrt) == mosaic_path.resolve():
            return resolve_stored_path(catalog, survey.mosaic)
    return mosaic_path


def find_survey_of_mosaic(
    catalog: Path, mosaic: Mosaic, request: SurveyRequest, same_image: list[Survey]
) -> Survey | None:
    """Return the survey that already uses this file, at the same path or before it was moved.

    `same_image` lists the surveys for which `Survey.has_image` is true.
    """
    requested_key = (request.wall, request.survey)
    candidates = sorted(
        same_image, key=lambda stored: (stored.wall, stored.survey) != requested_key
    )
    paths = [(stored, resolve_stored_path(catalog, stored.mosaic)) for stored in candidates]
    unmoved = [survey for survey, path in paths if path == mosaic.path.resolve()]
    moved = [survey for survey, path in paths if not path.exists()]
    return next(iter(unmoved + moved), None)


def build_duplicate_error(mosaic: Mosaic, original: Survey) -> MuralError:
    """Return the error for a mosaic that shares pixels with that of `original`."""
    return MuralError(
        "duplicate_mosaic",
        localize(
            "{path} shares pixels with {original}, the mosaic of wall '{wall}', which would be "
            "counted twice. Omit the copy, or join overlapping parts into one mosaic.",
            path=mosaic.path,
            original=original.mosaic,
            wall=original.wall,
        ),
        option_hint=localize(
            "If it is another survey of that wall, set --wall and --survey accordingly."
        ),
    )


def _resolve_wall_name(
    surveys: list[Survey], existing: Survey | None, mosaic: Mosaic, request: SurveyRequest
) -> str:
    """Return the requested wall, else the wall of `existing`, else the mosaic's stem."""
    if request.wall:
        requested = normalize_name(request.wall)
        matches = (survey.wall for survey in surveys if normalize_name(survey.wall) == requested)
        return next(matches, request.wall)
    if existing:
        return existing.wall
    name = mosaic.path.stem
    # A wall with a custom name is also matched by the file names of its mosaics.
    for survey in surveys:
        if strip_date(name) in map(strip_date, (survey.wall, Path(survey.mosaic).stem)):
            raise MuralError(
                "possible_duplicate_wall",
                localize(
                    "{path} may show wall '{wall}', which the cave already has.",
                    path=mosaic.path,
                    wall=survey.wall,
                ),
                option_hint=_WALL_AND_SURVEY_HINT,
            )
    return name


def _check_mosaic_replacement(
    mosaic: Mosaic,
    request: SurveyRequest,
    by_mosaic: Survey | None,
    by_key: Survey | None,
    same_path: list[Survey],
) -> None:
    """Reject an assignment that would unintentionally replace a survey's mosaic.

    `by_mosaic` is the survey that uses the mosaic, and `by_key` the one with its wall and date.
    """
    if by_mosaic and by_key and by_mosaic != by_key:
        raise MuralError(
            "mosaic_in_other_survey",
            localize(
                "{path} is the mosaic of {survey}, and {other_survey} has a different mosaic.",
                path=mosaic.path,
                survey=by_mosaic.label,
                other_survey=by_key.label,
            ),
            option_hint=localize("Change --wall or --survey."),
        )
    if by_mosaic or request.survey:
        return
    # Without an explicit date, a re-exported file is accepted only for today's survey.
    if by_key and by_key not in same_path:
        raise MuralError(
            "survey_has_other_mosaic",
            localize(
                "{path} is not the mosaic of {survey}.", path=mosaic.path, survey=by_key.label
            ),
            option_hint=_WALL_AND_SURVEY_HINT,
        )
    if same_path and not by_key:
        raise MuralError(
            "mosaic_overwritten",
            localize(
                "{path} has changed since it was the mosaic of {survey}.",
                path=mosaic.path,
                survey=same_path[-1].label,
            ),
            option_hint=_WALL_AND_SURVEY_HINT,
        )


def _repeats_pixel_size(previous: Survey, mosaic: Mosaic, request: SurveyRequest) -> bool:
    if not request.pixel_size or request.units or previous.size_px != (mosaic.width, mosaic.height):
        return False
    return previous.georeference.scale_source == "pixel_size" and math.isclose(
        compute_pixel_size_m(previous.georeference), parse_pixel_size_m(request.pixel_size)
    )


def _select_georeference(
    previous: Survey | None, mosaic: Mosaic, request: SurveyRequest
) -> Georeference:
    """Return the georeference. A scale that the user set persists until they set another."""
    if previous and _repeats_pixel_size(previous, mosaic, request):
        return previous.georeference  # which may have another origin than the top left corner
    if request.pixel_size or request.units or not previous:
        stored = previous.georeference if previous else None
        return resolve_georeference(mosaic, request.pixel_size, request.units, stored)
    scale_source, _, units = previous.georeference.scale_source.partition(" ")
    if scale_source not in ("pixel_size", "distance"):
        return resolve_georeference(mosaic, None, units or None, previous.georeference)
    if previous.size_px != (mosaic.width, mosaic.height):
        raise MuralError(
            "pixel_size_required",
            localize(
                "{path} differs in size from the mosaic of {survey}, so the stored pixel size may "
                "not apply.",
                path=mosaic.path,
                survey=previous.label,
            ),
            option_hint=localize("Set --pixel-size."),
        )
    return previous.georeference


def _read_signature(catalog: Path, survey: Survey) -> PixelSignature | None:
    """Return the stored signature, else that of the survey's file if it is still intact."""
    if not survey.signature:
        with suppress(MuralError), open_surveyed_mosaic(catalog, survey) as mosaic:
            return compute_signature(mosaic)
    return survey.signature


def _check_reviews_stay_aligned(
    db: sqlite3.Connection, catalog: Path, previous: Survey, survey: Survey, request: SurveyRequest
) -> None:
    """Reject a replacement that is not aligned with the user's edits, which follow pixels."""
    is_shifted = previous.georeference != survey.georeference and not request.pixel_size
    if previous.size_px == survey.size_px and not is_shifted:
        signature = _read_signature(catalog, previous)
        if not (signature and survey.signature) or signature.is_aligned_with(survey.signature):
            return
    user_edits_query = (
        f"SELECT 1 FROM damage WHERE {SURVEY_CONDITION} AND {build_reviewed_condition(db)} "
        f"UNION ALL SELECT 1 FROM ruled_ground WHERE {SURVEY_CONDITION} "
        f"UNION ALL SELECT 1 FROM marks WHERE {SURVEY_CONDITION} "
        f"UNION ALL SELECT 1 FROM motifs WHERE {SURVEY_CONDITION} "
        "AND status IN ('accepted', 'rejected') "
        f"UNION ALL SELECT 1 FROM surveys WHERE {SURVEY_CONDITION} AND area_source = 'manual'"
    )
    if db.execute(user_edits_query, previous.key).fetchone():
        raise MuralError(
            "reviews_misaligned",
            localize(
                "{path} differs in content, size or position from the mosaic on which {survey} "
                "was reviewed, so the reviewed findings would be misaligned. Use another survey "
                "date.",
                path=survey.mosaic,
                survey=previous.label,
            ),
        )


def _check_cave_identity(cave_row: sqlite3.Row, catalog: Path, request: SurveyRequest) -> None:
    """Reject a requested site or cave that differs from the catalog's."""
    site, cave = cave_row["site"], cave_row["cave"]
    if request.site and site:
        site_keys = {normalize_name(normalize_site_name(name)) for name in (request.site, site)}
        if len(site_keys) > 1:
            raise MuralError(
                "site_mismatch",
                localize(
                    "{catalog} is the catalog of site '{site}', not '{requested}'.",
                    catalog=catalog,
                    site=site,
                    requested=request.site,
                ),
                option_hint=localize("Choose another catalog, or omit --site."),
            )
    if request.cave and cave and normalize_name(request.cave) != normalize_name(cave):
        raise MuralError(
            "cave_mismatch",
            localize(
                "{catalog} is the catalog of cave '{cave}', not '{requested}'.",
                catalog=catalog,
                cave=cave,
                requested=request.cave,
            ),
            option_hint=localize("Choose another catalog, or omit --cave."),
        )


def _describe_assignment(
    survey: Survey, previous: Survey | None, wall_exists: bool, is_replacement: bool
) -> Diagnostic | None:
    name, wall = Path(survey.mosaic).name, survey.wall
    if not previous and wall_exists:
        text = localize(
            "{name} is a new survey of wall '{wall}', dated {date}.",
            name=name,
            wall=wall,
            date=survey.survey,
        )
        return Diagnostic("new_survey", text)
    if not previous:
        text = localize(
            "{name} is a new wall, '{wall}', dated {date}.",
            name=name,
            wall=wall,
            date=survey.survey,
        )
        return Diagnostic("new_wall", text)
    if previous.key != survey.key:
        text = localize(
            "{name} was the mosaic of {previous}. That survey is now {survey}.",
            name=name,
            previous=previous.label,
            survey=survey.label,
        )
        return Diagnostic("survey_reassigned", text)
    if is_replacement:
        text = localize("{name} replaces the mosaic of {survey}.", name=name, survey=survey.label)
        return Diagnostic("mosaic_replaced", text)
    return None


def _build_notes(
    survey: Survey, previous: Survey | None, surveys: list[Survey], is_replacement: bool
) -> list[Diagnostic]:
    other_dates = [
        stored.survey for stored in surveys if stored.wall == survey.wall and stored != previous
    ]
    assignment_note = _describe_assignment(survey, previous, bool(other_dates), is_replacement)
    notes = [assignment_note] if assignment_note else []
    if other_dates and max(other_dates) > survey.survey:
        text = localize("Totals use that wall's later survey, of {date}.", date=max(other_dates))
        notes.append(Diagnostic("later_survey_exists", text))
    if previous and previous.georeference != survey.georeference:
        text = localize(
            "Wall '{wall}' has a new scale or position. Its layers moved with it.", wall=survey.wall
        )
        notes.append(Diagnostic("georeference_changed", text))
    if not survey.georeference.is_scaled:
        text = localize(
            "Wall '{wall}' has no scale, so it is measured in pixels and percent.", wall=survey.wall
        )
        hint = localize("Set --pixel-size or --units, with mural detect or mural scale.")
        notes.append(Diagnostic("wall_unscaled", text, hint))
    return notes
