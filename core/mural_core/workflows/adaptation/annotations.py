"""Training annotations from catalogs: drawn marks and reviewed findings.

Pixels without an annotation are unlabelled, not intact.
"""

import logging
import sqlite3
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from mural_core.base.errors import log_note
from mural_core.base.i18n import LocalizedText, localize
from mural_core.catalog import connection
from mural_core.catalog.geopackage import decode_geometries
from mural_core.catalog.portable.names import normalize_name
from mural_core.catalog.schema.tables import build_model_class_sql
from mural_core.catalog.surveys import Survey, read_footprint_px, read_outlines, read_surveys
from mural_core.raster.resolution import compute_downsample_factor

INTACT = "intact"
POINT_RADIUS_PX = 1.5  # the buffer of a point or line, at the working resolution
MAX_REVIEWS_PER_SURVEY = 400  # the most recent are used
MIN_MARKS_PER_NEW_CLASS = 3

logger = logging.getLogger(__name__)
SkipCounts = Counter[LocalizedText]
"""The number of skipped annotations by reason."""


@dataclass(frozen=True)
class Annotation:
    """A positive or negative example of a class. `INTACT` is negative for every class.

    Attributes:
        geometry_px: The region, in mosaic pixels.
        is_review: Whether it is a reviewed finding, as opposed to a drawn mark.
    """

    catalog: Path
    survey: Survey
    geometry_px: shapely.Geometry
    class_key: str
    is_positive: bool
    is_review: bool = False

    def applies_to(self, class_key: str) -> bool:
        return self.class_key in (class_key, INTACT)


def read_annotations(
    catalogs: list[Path], model_classes: tuple[str, ...]
) -> tuple[list[Annotation], tuple[str, ...]]:
    """Read the usable annotations, and log a note for each reason that some were skipped.

    Returns:
        The annotations, and the classes to learn: `model_classes`, then any new ones.
    """
    annotations: list[Annotation] = []
    skip_counts: SkipCounts = Counter()
    for catalog in catalogs:
        with connection.read_transaction(catalog) as db:
            marks = list(_read_marks(db, catalog, skip_counts))
            for survey in read_surveys(db):
                selected = [mark for mark in marks if mark.survey == survey]
                selected += _read_reviews(db, catalog, survey)
                selected = _normalize_geometries(db, survey, selected, skip_counts)
                annotations += _resolve_conflicts(selected, skip_counts)
    classes = (*model_classes, *_select_new_classes(annotations, model_classes, skip_counts))
    for reason, count in (+skip_counts).items():
        text = localize("Skipped {count} mark(s): {reason}.", count=count, reason=reason)
        log_note(logger, "annotations_skipped", text)
    return [
        annotation for annotation in annotations if annotation.class_key in (*classes, INTACT)
    ], classes


def _select_new_classes(
    annotations: list[Annotation], model_classes: tuple[str, ...], skip_counts: SkipCounts
) -> Iterator[str]:
    counts = Counter(
        annotation.class_key
        for annotation in annotations
        if annotation.is_positive
        and not annotation.is_review
        and annotation.class_key not in model_classes
    )
    for class_key, count in sorted(counts.items()):
        if count >= MIN_MARKS_PER_NEW_CLASS:
            yield class_key
        else:
            reason = localize(
                "'{class_key}' is a new class, which needs at least {min_count} marks",
                class_key=class_key,
                min_count=MIN_MARKS_PER_NEW_CLASS,
            )
            skip_counts[reason] += count


def _read_marks(
    db: sqlite3.Connection, catalog: Path, skip_counts: SkipCounts
) -> Iterator[Annotation]:
    """Yield the rows of `marks` in mosaic pixels. A mark without a date uses the latest survey."""
    query = f"SELECT {build_model_class_sql('v.class')}, name_zh, name_en, class FROM classes v"
    key_by_name = {
        normalize_name(name): key for key, *names in db.execute(query) for name in names if name
    }
    surveys = read_surveys(db)
    default_wall = surveys[0].wall if len({survey.wall for survey in surveys}) == 1 else ""
    for row in db.execute("SELECT * FROM marks ORDER BY fid").fetchall():
        wall = normalize_name(row["wall"] or default_wall)
        class_name = normalize_name(row["class"] or "")
        matches = [
            survey
            for survey in surveys
            if normalize_name(survey.wall) == wall
            and (not row["survey"] or survey.survey == row["survey"])
        ]
        if not matches:
            skip_counts[localize("the wall or survey does not exist")] += 1
        elif class_name in ("", "all") or not row["geom"]:
            skip_counts[localize("the class or geometry is missing")] += 1
        else:
            survey, class_key = matches[-1], key_by_name.get(class_name, class_name)
            (geometry,) = survey.georeference.transform_to_pixels(decode_geometries([row["geom"]]))
            yield Annotation(catalog, survey, geometry, class_key, class_name != INTACT)


def _read_reviews(db: sqlite3.Connection, catalog: Path, survey: Survey) -> Iterator[Annotation]:
    """Yield the rejected findings and the accepted outlines, in mosaic pixels."""
    condition = (
        "fid IN (SELECT fid FROM damage WHERE wall = :wall AND survey = :survey AND "
        "(status = 'rejected' OR status = 'accepted' AND shape IS NOT 'box') "
        f"ORDER BY reviewed_at DESC, fid LIMIT {MAX_REVIEWS_PER_SURVEY})"
    )
    columns = f"{build_model_class_sql('damage.class')}, status"
    for row, outline in zip(*read_outlines(db, survey, columns, condition), strict=True):
        is_accepted = row["status"] == "accepted"
        yield Annotation(catalog, survey, outline, row[0], is_accepted, is_review=True)


def _normalize_geometries(
    db: sqlite3.Connection, survey: Survey, annotations: list[Annotation], skip_counts: SkipCounts
) -> list[Annotation]:
    """Buffer points and lines, and clip to the footprint."""
    factor = compute_downsample_factor(survey.georeference)
    geometries = shapely.make_valid(
        np.array([annotation.geometry_px for annotation in annotations], object)
    )
    is_thin = shapely.area(geometries) < factor**2
    geometries[is_thin] = shapely.buffer(geometries[is_thin], POINT_RADIUS_PX * factor, quad_segs=2)
    geometries = shapely.intersection(geometries, read_footprint_px(db, survey))
    result = [
        replace(annotation, geometry_px=geometry)
        for annotation, geometry in zip(annotations, geometries, strict=True)
        if geometry.area
    ]
    skip_counts[localize("outside the mosaic")] += len(annotations) - len(result)
    return result


def _resolve_conflicts(annotations: list[Annotation], skip_counts: SkipCounts) -> list[Annotation]:
    """Give a conflicting overlap to the smaller, more specific annotation. Equal ones cancel."""
    geometries = np.array([annotation.geometry_px for annotation in annotations], object)
    remainders = geometries.copy()
    for index, other_index in shapely.STRtree(geometries).query(geometries, "intersects").T:
        annotation, other = annotations[index], annotations[other_index]
        is_conflict = annotation.is_positive != other.is_positive and (
            annotation.applies_to(other.class_key) or other.applies_to(annotation.class_key)
        )
        if is_conflict and other.geometry_px.area <= annotation.geometry_px.area * 1.01:
            remainders[index] -= other.geometry_px
    result = [
        replace(annotation, geometry_px=remainder)
        for annotation, remainder in zip(annotations, remainders, strict=True)
        if remainder.area >= 0.5
    ]
    skip_counts[localize("contradicted by an overlapping mark")] += len(annotations) - len(result)
    return result
