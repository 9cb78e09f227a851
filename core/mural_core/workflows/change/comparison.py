"""The comparison pipeline: select two surveys, register them, classify the change, store it."""

import json
import sqlite3
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from mural_core.base.errors import MuralError
from mural_core.base.i18n import LocalizedText, join_texts, localize, localize_class_name
from mural_core.base.progress import ProgressCallback
from mural_core.catalog import connection
from mural_core.catalog.derived.aggregation import read_counted_findings
from mural_core.catalog.derived.refresh import open_refreshed
from mural_core.catalog.derived.wall_totals import read_vocabulary
from mural_core.catalog.planar_transform import compute_planar_transform
from mural_core.catalog.schema.tables import SURVEY_CONDITION
from mural_core.catalog.surveys import Survey, open_surveyed_mosaic
from mural_core.geometry.operations import (
    clip_geometries,
    convert_to_multipolygons,
    repair_polygons,
)
from mural_core.workflows.change import matching
from mural_core.workflows.change.alignment import Alignment
from mural_core.workflows.change.difference_map import DifferenceMap
from mural_core.workflows.change.registration import Registration, register_mosaics
from mural_core.workflows.change.results import DetectedChanges, StoredComparison
from mural_core.workflows.change.storage import store_comparison
from mural_core.workflows.change.validation import (
    SurveySnapshot,
    get_model_warnings,
    get_scale_warnings,
    select_survey_pair,
)


def run_comparison(
    catalog: Path,
    wall: str | None,
    before: str | None,
    after: str | None,
    progress: ProgressCallback | None = None,
) -> StoredComparison:
    """Compare two surveys of a wall, by default its last two complete ones, and store the result.

    The catalog is locked only while the result is written.

    Raises:
        MuralError: The surveys are not comparable, or one was edited during the comparison.
    """
    with open_refreshed(catalog) as (db, _):
        surveys = select_survey_pair(db, wall, before, after)
        earlier, later = (_read_snapshot(db, survey) for survey in surveys)
        classes = read_vocabulary(db)
    connection.check_writable(catalog)
    warnings = get_model_warnings(earlier, later)
    with (
        open_surveyed_mosaic(catalog, earlier.survey) as earlier_mosaic,
        open_surveyed_mosaic(catalog, later.survey) as later_mosaic,
    ):
        is_bottom_up = [survey.georeference.pixel_to_crs.determinant > 0 for survey in surveys]
        # The images are compared at the resolution at which the model processed them.
        registration = register_mosaics(
            earlier_mosaic.downsample(earlier.downsample_factor),
            later_mosaic.downsample(later.downsample_factor),
            is_mirrored=is_bottom_up[0] != is_bottom_up[1],
        )
        detected = _detect_changes(earlier, later, registration, classes, progress)
    homography = _get_full_resolution_homography(earlier, later, registration)
    warnings += get_scale_warnings(earlier.survey, later.survey, homography)
    detected = replace(detected, warnings=warnings + detected.warnings)
    with connection.write_transaction(catalog) as db:
        for snapshot in (earlier, later):
            if _read_fid_and_revision(db, snapshot.survey) != (snapshot.fid, snapshot.revision):
                raise MuralError(
                    "survey_edited_during_comparison",
                    localize(
                        "The survey of {survey} was edited during the comparison. Compare again.",
                        survey=snapshot.survey.label,
                    ),
                )
        return store_comparison(db, detected, earlier.fid, later.fid)


def _read_fid_and_revision(db: sqlite3.Connection, survey: Survey) -> tuple[int, ...]:
    """Return an empty tuple if `survey` has been deleted."""
    cursor = db.execute(f"SELECT fid, revision FROM surveys WHERE {SURVEY_CONDITION}", survey.key)
    return tuple(cursor.fetchone() or ())


def _read_snapshot(db: sqlite3.Connection, survey: Survey) -> SurveySnapshot:
    runs = db.execute(f"SELECT * FROM runs WHERE {SURVEY_CONDITION} ORDER BY fid DESC", survey.key)
    last_run = dict(runs.fetchone() or {})
    fid, revision = _read_fid_and_revision(db, survey)
    return SurveySnapshot(read_counted_findings(db, survey), fid, revision, last_run)


def _scale_geometries(geometries: Any, factor: float) -> Any:
    return shapely.transform(geometries, lambda xy: xy * factor)


def _align_outlines(
    earlier: SurveySnapshot, later: SurveySnapshot, alignment: Alignment
) -> tuple[shapely.Geometry, np.ndarray, np.ndarray]:
    """Return the common region, and the earlier and the later outlines clipped to it.

    All three are in pixels of the reduced later mosaic.
    """

    def transform_earlier(geometries: np.ndarray) -> np.ndarray:
        return repair_polygons(
            shapely.transform(
                geometries, lambda xy: alignment.transform_to_later(xy / earlier.downsample_factor)
            )
        )

    # The mapping is not linear, so long edges need intermediate vertices.
    earlier_region = shapely.segmentize(earlier.findings.region, max(earlier.survey.size_px) / 64)
    later_region = _scale_geometries(later.findings.region, 1 / later.downsample_factor)
    common_region = transform_earlier(np.array([earlier_region]))[0] & later_region
    if not common_region.area:
        raise MuralError(
            "no_common_region",
            localize("The surveyed areas of the two surveys do not overlap. Check both areas."),
        )
    earlier_outlines = transform_earlier(earlier.findings.clipped_outlines)
    later_outlines = _scale_geometries(later.findings.clipped_outlines, 1 / later.downsample_factor)
    return (
        common_region,
        convert_to_multipolygons(clip_geometries(earlier_outlines, common_region)),
        convert_to_multipolygons(clip_geometries(later_outlines, common_region)),
    )


def _detect_changes(
    earlier: SurveySnapshot,
    later: SurveySnapshot,
    registration: Registration,
    classes: dict[str, dict[str, Any]],
    progress: ProgressCallback | None,
) -> DetectedChanges:
    alignment = registration.alignment
    common_region, earlier_outlines, later_outlines = _align_outlines(earlier, later, alignment)
    model_classes = {
        key: entry["model_class"] for key, entry in classes.items() if entry["model_class"]
    }
    # A class that refines a model class is matched as that model class.
    earlier_keys, later_keys = (
        [model_classes.get(key) or key for key in snapshot.findings.get_column("class_key")]
        for snapshot in (earlier, later)
    )
    earlier_groups = _group_nonempty_outlines(earlier_outlines, earlier_keys)
    later_groups = _group_nonempty_outlines(later_outlines, later_keys)
    class_keys = list(earlier_groups | later_groups)
    manual_keys = [key for key in class_keys if key not in model_classes.values()]
    # A class that only one survey uses may be new to the legend rather than to the wall, so only
    # manual classes that both surveys use are compared without the images.
    unverified_keys = [key for key in manual_keys if key in earlier_keys and key in later_keys]
    single_survey_keys = [key for key in manual_keys if key not in unverified_keys]
    outlines_by_class = [
        matching.ClassOutlines(
            earlier_outlines[earlier_groups[key]],
            later_outlines[later_groups[key]],
            is_visible=key not in unverified_keys,
        )
        for key in class_keys
    ]
    difference_map = DifferenceMap(registration)
    size_px = alignment.later.width, alignment.later.height
    regions_by_class = matching.find_changed_regions(
        outlines_by_class, difference_map, size_px, progress
    )

    changes, geometries, uid_links, unreviewed_count = [], [], [], 0
    for key, outlines, regions in zip(class_keys, outlines_by_class, regions_by_class, strict=True):
        earlier_rows = [earlier.findings.rows[index] for index in earlier_groups[key]]
        later_rows = [later.findings.rows[index] for index in later_groups[key]]
        links = matching.link_findings(outlines, difference_map)
        uid_links += [(earlier_rows[i]["uid"], later_rows[j]["uid"]) for i, j in links.T.tolist()]
        unreviewed_count += sum(row["status"] == "proposed" for row in earlier_rows + later_rows)
        for part in matching.classify_findings(
            outlines, links, regions, difference_map.min_area_px
        ):
            row = (earlier_rows if part.is_earlier else later_rows)[part.finding_index]
            changes.append({"uid": row["uid"], "class": row["class_key"], "change": part.change})
            geometries.append(part.geometry)
    metrics = _collect_metrics(earlier, later, registration, difference_map)
    return DetectedChanges(
        earlier=earlier.survey,
        later=later.survey,
        common_region_px=_scale_geometries(common_region, later.downsample_factor),
        metrics=metrics | {"unreviewed": unreviewed_count},
        changes=changes,
        geometries_px=convert_to_multipolygons(
            _scale_geometries(np.array(geometries, object), later.downsample_factor)
        ),
        links=uid_links,
        warnings=_describe_manual_classes(unverified_keys, single_survey_keys, classes),
    )


def _group_nonempty_outlines(
    outlines: np.ndarray, class_keys: list[str]
) -> defaultdict[str, list[int]]:
    indices_by_class = defaultdict(list)
    for index in np.flatnonzero(shapely.area(outlines) > 0).tolist():
        indices_by_class[class_keys[index]].append(index)
    return indices_by_class


def _describe_manual_classes(
    unverified_keys: list[str], single_survey_keys: list[str], classes: dict[str, dict[str, Any]]
) -> list[LocalizedText]:
    def join_names(keys: list[str]) -> LocalizedText:
        return join_texts([localize_class_name(key, classes) for key in keys])

    warnings = []
    if unverified_keys:
        warnings.append(
            localize(
                "{classes}: compared as drawn, with no check against the images.",
                classes=join_names(unverified_keys),
            )
        )
    if single_survey_keys:
        warnings.append(
            localize(
                "{classes}: mapped in only one survey, so counted as change only where the images "
                "differ.",
                classes=join_names(single_survey_keys),
            )
        )
    return warnings


def _get_full_resolution_homography(
    earlier: SurveySnapshot, later: SurveySnapshot, registration: Registration
) -> np.ndarray:
    homography = (
        np.diag([later.downsample_factor, later.downsample_factor, 1])
        @ registration.alignment.homography
    )
    return homography / [earlier.downsample_factor, earlier.downsample_factor, 1]


def _collect_metrics(
    earlier: SurveySnapshot,
    later: SurveySnapshot,
    registration: Registration,
    difference_map: DifferenceMap,
) -> dict[str, Any]:
    """Return the residual and the detection limits, in full-resolution pixels and in mm."""
    survey, downsample_factor = later.survey, later.downsample_factor
    is_scaled = survey.georeference.is_scaled
    pixel_size_mm = compute_planar_transform(survey).pixel_size * 1000 if is_scaled else np.nan
    homography = _get_full_resolution_homography(earlier, later, registration)
    residual_px = registration.residual_px * downsample_factor
    min_growth_px = matching.get_tolerance_px(difference_map) * downsample_factor
    return {
        "earlier_to_later_px": json.dumps(homography.tolist()),
        "tie_points": len(registration.errors_px),
        "residual_px": residual_px,
        "residual_mm": residual_px * pixel_size_mm,
        "least_growth_px": min_growth_px,
        "least_growth_mm": min_growth_px * pixel_size_mm,
        "least_area_px": difference_map.min_area_px * downsample_factor**2,
        "least_area_mm2": difference_map.min_area_px * (downsample_factor * pixel_size_mm) ** 2,
        "least_contrast": difference_map.min_contrast,
    }
