"""Creating a catalog, adding mosaics to it and deleting superseded findings."""

from pathlib import Path

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.parsing import normalize_site_name
from mural_core.base.progress import ProgressCallback
from mural_core.catalog.connection import (
    check_catalog,
    create_catalog,
    write_transaction,
)
from mural_core.catalog.portable.database import is_uninitialized
from mural_core.catalog.schema.tables import DERIVED_LAYERS
from mural_core.catalog.schema.user_columns import build_user_value_condition
from mural_core.catalog.survey_assignment import (
    SurveyAssignment,
    SurveyRequest,
)
from mural_core.catalog.survey_writer import write_survey
from mural_core.catalog.surveys import Survey
from mural_core.raster.footprint import compute_footprint_px
from mural_core.raster.georeferencing import WALL_FRAME
from mural_core.workflows.survey.intake import check_output_catalog, open_assigned_mosaic


def create_empty_catalog(catalog: Path, request: SurveyRequest) -> None:
    """Create a catalog without walls, in the wall frame. Its first mosaic may replace that CRS.

    Raises:
        MuralError: `catalog` exists already or is not a writable .gpkg path.
    """
    check_output_catalog(catalog)
    with write_transaction(catalog) as db:
        if not is_uninitialized(db):
            text = localize("Catalog {path} already exists. Choose another name.", path=catalog)
            raise MuralError("catalog_exists", text)
        create_catalog(db, request.cave or catalog.stem, WALL_FRAME)
        db.execute(
            "UPDATE cave SET site = ?", (request.site and normalize_site_name(request.site),)
        )


def add_mosaic(
    mosaic_path: Path,
    catalog: Path,
    request: SurveyRequest,
    replace_existing: bool = False,
    progress: ProgressCallback | None = None,
) -> Survey:
    """Add `mosaic_path` as a survey without findings. Totals exclude it until it is complete.

    Raises:
        MuralError: The catalog has this mosaic already, or has a survey with the same wall and
            date and `replace_existing` is false.
    """
    check_catalog(catalog)
    with open_assigned_mosaic(mosaic_path, catalog, request) as (mosaic, assignment):
        _check_survey_is_new(assignment, mosaic.path, replace_existing)
        footprint_px = compute_footprint_px(mosaic, progress)
        with write_survey(catalog, mosaic, request, footprint_px) as (_, survey):
            return survey


def _check_survey_is_new(
    assignment: SurveyAssignment, mosaic_path: Path, replace_existing: bool
) -> None:
    if not (previous := assignment.previous):
        return
    if not assignment.is_replacement:
        raise MuralError(
            "mosaic_already_added",
            localize(
                "{path} is already the mosaic of {survey}.", path=mosaic_path, survey=previous.label
            ),
        )
    if not replace_existing:
        raise MuralError(
            "survey_exists",
            localize(
                "There is already a survey of {survey}, with another mosaic.", survey=previous.label
            ),
            option_hint=localize("Set another --survey date, or add --replace."),
        )


def delete_superseded(catalog: Path) -> int:
    """Delete the superseded findings and motifs without a user's values. Return their number."""
    check_catalog(catalog)  # `write_transaction` would create a missing file
    with write_transaction(catalog) as db:
        conditions = {
            layer: f"status = 'superseded' AND NOT {build_user_value_condition(db, layer)}"
            for layer in ("motifs", "damage")
        }
        deleted_uids = f"SELECT uid FROM damage WHERE {conditions['damage']}"
        for layer in DERIVED_LAYERS:
            db.execute(f"DELETE FROM {layer} WHERE uid IN ({deleted_uids})")
        return sum(
            db.execute(f"DELETE FROM {layer} WHERE {condition}").rowcount
            for layer, condition in conditions.items()
        )
