"""Opening a mosaic that is to be stored in a catalog, and rejecting it before any work starts."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from mural_core.base.constants import SOFTWARE_NAME
from mural_core.base.errors import MuralError, ReconstructionError
from mural_core.base.i18n import localize
from mural_core.catalog.connection import check_catalog, check_writable, read_transaction
from mural_core.catalog.portable.database import is_uninitialized, resolve_stored_path
from mural_core.catalog.survey_assignment import (
    SurveyAssignment,
    SurveyRequest,
    assign_survey,
    build_duplicate_error,
    resolve_original_mosaic,
)
from mural_core.catalog.surveys import Survey, read_surveys
from mural_core.raster.identity.overlap import has_shared_pixels
from mural_core.raster.mosaic import Mosaic, open_mosaic


@contextmanager
def open_assigned_mosaic(
    mosaic_path: Path, catalog: Path, request: SurveyRequest
) -> Iterator[tuple[Mosaic, SurveyAssignment]]:
    """Open a mosaic and assign its survey, so that invalid input fails before inference starts.

    Raises:
        ReconstructionError: `mosaic_path` is a restored raster or an overlay.
        MuralError: The mosaic, the catalog or the request is invalid.
    """
    check_output_catalog(catalog)
    with ExitStack() as stack:
        with (
            read_transaction(catalog, allow_empty=True) if catalog.exists() else nullcontext() as db
        ):
            mosaic = stack.enter_context(
                open_mosaic(resolve_original_mosaic(db, catalog, mosaic_path))
            )
            check_is_photograph(mosaic)
            assignment = assign_survey(db, catalog, mosaic, request)
            surveys = read_surveys(db) if db and not is_uninitialized(db) else []
        if assignment.is_replacement or not assignment.previous:
            other_walls = [survey for survey in surveys if survey.wall != assignment.survey.wall]
            _check_no_shared_pixels(catalog, mosaic, other_walls)
        yield mosaic, assignment


def check_output_catalog(catalog: Path) -> None:
    """Raise `MuralError` unless `catalog` is a writable catalog or a path for a new one."""
    if catalog.suffix.lower() != ".gpkg":
        text = localize("The file name {path} must end in .gpkg.", path=catalog)
        raise MuralError("invalid_catalog_suffix", text)
    check_writable(catalog)
    if catalog.exists():
        check_catalog(catalog, allow_empty=True)


def check_is_photograph(mosaic: Mosaic) -> None:
    """Raise `ReconstructionError` if the engine itself wrote `mosaic`."""
    if mosaic.is_reconstruction:
        raise ReconstructionError(
            "mosaic_is_reconstruction",
            localize(
                "{path} is a virtual reconstruction, not evidence. Survey the original.",
                path=mosaic.path,
            ),
        )
    if mosaic.dataset.tags().get("Software") == SOFTWARE_NAME:
        raise ReconstructionError(
            "mosaic_is_overlay",
            localize(
                "{path} is an exported overlay, not a photograph. Survey the original.",
                path=mosaic.path,
            ),
        )


def _check_no_shared_pixels(catalog: Path, mosaic: Mosaic, surveys: list[Survey]) -> None:
    for survey in surveys:
        is_duplicate = False
        # Another wall's mosaic may be on a disk that is not attached.
        with (
            suppress(MuralError),
            open_mosaic(resolve_stored_path(catalog, survey.mosaic)) as other,
        ):
            is_same_file = other.path.resolve() == mosaic.path.resolve()  # overwritten since
            is_duplicate = not is_same_file and has_shared_pixels(mosaic, other)
        if is_duplicate:
            raise build_duplicate_error(mosaic, survey)
