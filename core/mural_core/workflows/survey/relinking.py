"""Locating a catalog's mosaics after they or the catalog were moved."""

import logging
from contextlib import suppress
from pathlib import Path

from mural_core.base.errors import MuralError, log_note
from mural_core.base.i18n import join_sentences, localize
from mural_core.base.paths import create_path_not_found_error
from mural_core.catalog.connection import read_transaction
from mural_core.catalog.portable.database import resolve_stored_path
from mural_core.catalog.survey_assignment import SurveyRequest, assign_survey
from mural_core.catalog.survey_writer import write_survey
from mural_core.catalog.surveys import Survey, read_footprint_px, read_surveys
from mural_core.raster.mosaic import open_mosaic

logger = logging.getLogger(__name__)


def relink_mosaics(catalog: Path, search_path: Path | None) -> list[Survey]:
    """Locate each missing or overwritten mosaic, and rewrite each missing VRT.

    A mosaic is matched by its content, never by its name alone. The repaired surveys are returned.

    Args:
        catalog: The catalog to repair.
        search_path: A file or a directory tree. Defaults to the catalog's directory.

    Raises:
        MuralError: `search_path` does not exist, none of the missing mosaics was found, or a
            located mosaic has a different georeference.
    """
    if search_path and not search_path.exists():
        raise create_path_not_found_error(search_path)
    search_path = search_path or catalog.parent
    with read_transaction(catalog) as db:
        surveys = read_surveys(db)
    relinked_surveys, failures = [], []
    for survey in surveys:
        stored_path = resolve_stored_path(catalog, survey.mosaic)
        display_path = resolve_stored_path(catalog, survey.placed_mosaic or survey.mosaic)
        is_intact = _is_surveyed_mosaic(stored_path, survey)
        if is_intact and display_path.exists():
            continue
        if mosaic_path := stored_path if is_intact else _find_mosaic(survey, search_path):
            relinked_surveys.append(_relink_survey(catalog, survey, mosaic_path))
        else:
            failures.append(
                localize(
                    "{name}, the mosaic of {survey}, was not found in {path}.",
                    name=stored_path.name,
                    survey=survey.label,
                    path=search_path,
                )
            )
    if failures and not relinked_surveys:
        hint = localize("Specify the original file, or a directory that contains it.")
        raise MuralError("mosaic_not_located", join_sentences([failures[0], hint]))
    for text in failures:
        log_note(logger, "mosaic_not_located", text)
    return relinked_surveys


def _find_mosaic(survey: Survey, search_path: Path) -> Path | None:
    old_path = Path(survey.mosaic)
    if search_path.is_dir():
        suffix = old_path.suffix.lower()
        candidates = [path for path in search_path.rglob("*") if path.suffix.lower() == suffix]
    else:
        # The other walls' mosaics are often in the same directory as the selected file.
        candidates = [search_path, search_path.parent / old_path.name]
    candidates.sort(key=lambda path: (path.name != old_path.name, path))
    return next((path for path in candidates if _is_surveyed_mosaic(path, survey)), None)


def _is_surveyed_mosaic(path: Path, survey: Survey) -> bool:
    with suppress(MuralError), open_mosaic(path) as mosaic:
        return survey.has_image(mosaic, mosaic.compute_fingerprint())
    return False


def _relink_survey(catalog: Path, survey: Survey, mosaic_path: Path) -> Survey:
    request = SurveyRequest(wall=survey.wall, survey=survey.survey)
    with open_mosaic(mosaic_path) as mosaic:
        with read_transaction(catalog) as db:
            footprint_px = read_footprint_px(db, survey)
            assigned = assign_survey(db, catalog, mosaic, request).survey
        if assigned.georeference != survey.georeference:
            raise MuralError(
                "relinked_mosaic_differs",
                localize(
                    "{path} no longer has the content or coordinates with which {survey} was "
                    "surveyed. Restore the original file and its world file.",
                    path=mosaic_path,
                    survey=survey.label,
                ),
            )
        with write_survey(catalog, mosaic, request, footprint_px) as (_, relinked_survey):
            return relinked_survey
