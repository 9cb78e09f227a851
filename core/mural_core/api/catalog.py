"""Creating, reading and maintaining a catalog."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mural_core.api.arguments import AnyPath, Date, Language, to_date_text, to_path

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from mural_core.base.progress import ProgressCallback
    from mural_core.catalog.survey_summary import SurveySummary

FindingLayer = Literal["damage", "damage_boxes", "crack_lines"]


@dataclass(frozen=True)
class CatalogStatus:
    """The quantities of a catalog, as rows with the columns of `area`.

    Attributes:
        survey_rows: The rows of every survey, complete or not.
        cave_rows: The rows of the cave. Empty if it has no walls.
    """

    survey_rows: list[dict[str, Any]]
    cave_rows: list[dict[str, Any]]


@dataclass(frozen=True)
class RelinkedMosaic:
    """A repaired survey. `mosaic` is the new path, relative to the catalog's directory."""

    wall: str
    survey: str
    mosaic: str


def create_catalog(catalog: AnyPath, *, site: str | None = None, cave: str | None = None) -> Path:
    """Create a catalog without walls (`mural new`), and return its absolute path.

    Args:
        catalog: The .gpkg file to create.
        site: The site's name.
        cave: The cave's name. Defaults to the stem of `catalog`.

    Raises:
        MuralError: `catalog` exists already or cannot be written.
    """
    from mural_core.catalog.survey_assignment import SurveyRequest
    from mural_core.workflows.survey.catalog_setup import create_empty_catalog

    create_empty_catalog(Path(catalog), SurveyRequest(site=site, cave=cave))
    return Path(catalog).resolve()


def add_mosaic(
    image: AnyPath,
    catalog: AnyPath,
    *,
    wall: str | None = None,
    survey: Date = None,
    pixel_size: str | None = None,
    units: str | None = None,
    replace: bool = False,
    progress: ProgressCallback | None = None,
) -> SurveySummary:
    """Add a mosaic as a new wall or survey, without detection (`mural add`).

    Args:
        image: The mosaic.
        catalog: An existing catalog.
        wall: The wall's name. Defaults to the stem of `image`.
        survey: The date of the photographs. Defaults to today.
        pixel_size: The size of a pixel on the wall, such as "0.5mm".
        units: The unit of coordinates that have no CRS.
        replace: Replace the mosaic of an existing survey with this wall and date.
        progress: Called with the completed and the total number of steps.

    Raises:
        MuralError: An input is invalid, or the survey exists already.
    """
    from mural_core.catalog.survey_assignment import SurveyRequest
    from mural_core.catalog.survey_summary import read_survey_summary
    from mural_core.workflows.survey import catalog_setup

    request = SurveyRequest(
        wall=wall, survey=to_date_text(survey), pixel_size=pixel_size, units=units
    )
    added = catalog_setup.add_mosaic(Path(image), Path(catalog), request, replace, progress)
    return read_survey_summary(Path(catalog), added.key)


def set_scale(
    catalog: AnyPath,
    *,
    wall: str | None = None,
    survey: Date = None,
    pixel_size: str | None = None,
    units: str | None = None,
    points: str | None = None,
    distance: str | None = None,
) -> SurveySummary:
    """Set or correct a survey's scale, and measure its findings again (`mural scale`).

    Args:
        catalog: The catalog to change.
        wall: The wall. Required if the cave has several.
        survey: The survey date. Defaults to the wall's latest.
        pixel_size: The size of a pixel on the wall, such as "0.5mm".
        units: The unit of coordinates that have no CRS.
        points: Two points, as "x1,y1,x2,y2" in the catalog's coordinates.
        distance: The measured distance between `points`, such as "1.25m".

    Raises:
        MuralError: Not exactly one scale is given, or it is invalid for the survey.
    """
    from mural_core.catalog.survey_assignment import SurveyRequest
    from mural_core.catalog.survey_summary import read_survey_summary
    from mural_core.workflows.survey import rescaling

    request = SurveyRequest(
        wall=wall, survey=to_date_text(survey), pixel_size=pixel_size, units=units
    )
    rescaled = rescaling.set_scale(Path(catalog), request, points, distance)
    return read_survey_summary(Path(catalog), rescaled.key)


def scale(
    catalog: AnyPath,
    *,
    wall: str | None = None,
    survey: Date = None,
    pixel_size: str | None = None,
    units: str | None = None,
) -> GeoDataFrame:
    """Call `set_scale`, and return the survey's findings at the new scale."""
    summary = set_scale(catalog, wall=wall, survey=survey, pixel_size=pixel_size, units=units)
    return findings(catalog, wall=summary.wall, survey=summary.survey)


def findings(
    catalog: AnyPath,
    *,
    wall: str | None = None,
    survey: Date = None,
    layer: FindingLayer = "damage",
) -> GeoDataFrame:
    """Return the proposed and accepted findings, indexed by `fid`.

    Each wall has its own coordinates, so group by `wall` before any union or spatial join.

    Args:
        catalog: The catalog to read.
        wall: Only this wall. Defaults to all walls.
        survey: Only this date. Defaults to each wall's latest complete survey.
        layer: Whether to return the outlines, the boxes or the centrelines of cracks.

    Raises:
        MuralError: No survey matches.
    """
    from mural_core.catalog.dataframes import read_findings

    return read_findings(Path(catalog), layer, wall, to_date_text(survey))


def get_status(catalog: AnyPath, *, language: Language = "en") -> CatalogStatus:
    """Return the quantities of every survey and of the cave (`mural status`)."""
    from mural_core.base.parsing import check_language
    from mural_core.reports.survey_status import calculate_survey_quantities

    check_language(language)
    return CatalogStatus(*calculate_survey_quantities(Path(catalog), language))


def refresh_catalog(catalog: AnyPath) -> Path:
    """Recompute every measurement and total from the rows (`mural refresh`).

    Returns:
        The absolute path of the catalog.

    Raises:
        MuralError: The catalog is read-only.
    """
    from mural_core.catalog.connection import check_catalog, write_transaction
    from mural_core.catalog.derived.refresh import open_refreshed

    check_catalog(Path(catalog))  # `write_transaction` would create a missing file
    with write_transaction(Path(catalog), verify=True):
        pass
    with open_refreshed(Path(catalog)) as (_, path):
        return path.resolve()


def clean_catalog(catalog: AnyPath) -> int:
    """Delete the superseded findings and motifs (`mural clean`), and return their number."""
    from mural_core.workflows.survey.catalog_setup import delete_superseded

    return delete_superseded(Path(catalog))


def pack_catalog(
    catalog: AnyPath, out: AnyPath, *, progress: ProgressCallback | None = None
) -> Path:
    """Copy a catalog with its mosaics, photos and model (`mural pack`). Return the copy's path.

    Args:
        catalog: The catalog to copy.
        out: A new or empty directory.
        progress: Called with the copied and the total number of chunks.

    Raises:
        MuralError: `out` is not empty, or a mosaic or the model is missing.
    """
    from mural_core.workflows.survey import packaging

    return packaging.pack_catalog(Path(catalog), Path(out), progress)


def relink_mosaics(catalog: AnyPath, search_path: AnyPath | None = None) -> list[RelinkedMosaic]:
    """Locate missing mosaics by their content (`mural relink`), and return those repaired.

    Args:
        catalog: The catalog to repair.
        search_path: A file or a directory tree. Defaults to the catalog's directory.

    Raises:
        MuralError: Mosaics are missing and none was found.
    """
    from mural_core.workflows.survey import relinking

    surveys = relinking.relink_mosaics(Path(catalog), to_path(search_path))
    return [RelinkedMosaic(survey.wall, survey.survey, survey.mosaic) for survey in surveys]
