"""Merging a run's findings with a survey's earlier proposals and reviewed findings."""

import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b

import numpy as np
import shapely

from mural_core.base.thread_pool import map_parallel
from mural_core.catalog.derived.measurements import (
    ColumnValues,
    iter_batch_conditions,
    measure_outlines,
    store_derived_geometries,
)
from mural_core.catalog.geopackage import append_features, encode_blobs, read_srs_id
from mural_core.catalog.schema.tables import (
    SURVEY_CONDITION,
    build_model_class_sql,
)
from mural_core.catalog.schema.user_columns import build_reviewed_condition
from mural_core.catalog.surveys import Survey, read_outlines
from mural_core.geometry.operations import (
    compute_box_iou,
    compute_mean_width,
    convert_to_multipolygons,
)
from mural_core.geometry.stitching import Finding

# A detection within this margin of a reviewed region is the same damage with a different outline.
MIN_MARGIN_PX, MARGIN_TO_WIDTH_RATIO = 3, 0.2
MIN_REMAINDER_AREA_PX = 16
MIN_ARCHIVED_BOX_IOU = 0.7
# Cut edges snap to this grid, so that a stored outline has the same hash when it is read back.
GRID_STEPS_PER_PX = 64

ProposalUpdates = list[tuple[float, int]]
"""The new confidence and the fid of each earlier proposal that was detected again."""


def store_proposals(
    db: sqlite3.Connection, survey: Survey, batches: Iterable[list[Finding]], run_id: int
) -> None:
    """Keep the proposals that are detected again, insert new ones and supersede the others.

    Args:
        db: A connection inside a write transaction.
        survey: The survey to which the findings belong.
        batches: The findings, in mosaic pixels.
        run_id: The fid of the run in `runs`.
    """
    is_reviewed = build_reviewed_condition(db)
    # A finding that is a proposal again was restored, or its review was undone.
    db.execute(
        "DELETE FROM ruled_boxes WHERE EXISTS "
        "(SELECT 1 FROM damage WHERE uid = ruled_boxes.uid AND status = 'proposed')"
    )
    fid_by_hash = {
        _hash_outline(row["class"], row["shape"], outline): row["fid"]
        for condition in iter_batch_conditions(db, survey, f"NOT {is_reviewed}")
        for row, outline in zip(
            *read_outlines(db, survey, "fid, class, shape", condition), strict=True
        )
    }
    db.execute(
        f"UPDATE damage SET status = 'superseded' WHERE {SURVEY_CONDITION} "
        f"AND status = 'proposed' AND NOT {is_reviewed}",
        survey.key,
    )
    model_classes = dict(
        db.execute(f"SELECT class, {build_model_class_sql('v.class')} FROM classes v")
    )
    srs_id = read_srs_id(db)
    reviewed_regions = _ReviewedRegions(db, survey, model_classes)

    def partition_batch(batch: list[Finding]) -> tuple[ProposalUpdates, list[Finding]]:
        updates, new_findings = [], []
        for finding in reviewed_regions.subtract_from(batch):
            if fid_by_hash and (fid := fid_by_hash.get(_hash_finding(finding))):
                updates.append((finding.confidence, fid))
            else:
                new_findings.append(finding)
        return updates, new_findings

    def measure_batch(
        partition: tuple[ProposalUpdates, list[Finding]],
    ) -> tuple[ProposalUpdates, ColumnValues]:
        updates, findings = partition
        has_length = np.array(
            [
                model_classes[finding.class_key] == "crack" and not finding.is_box
                for finding in findings
            ],
            bool,
        )
        return updates, _build_columns(survey, srs_id, findings, has_length, run_id)

    for updates, columns in map_parallel(measure_batch, map(partition_batch, batches), 0):
        db.executemany(
            f"UPDATE damage SET status = 'proposed', run = {run_id}, confidence = ? WHERE fid = ?",
            updates,
        )
        damage_columns = {name: columns[name] for name in columns if name not in ("box", "line")}
        append_features(db, "damage", damage_columns)
        store_derived_geometries(db, columns)
    if fid_by_hash:
        _sync_derived_layers(db, survey)


def _sync_derived_layers(db: sqlite3.Connection, survey: Survey) -> None:
    """Copy each finding's status and confidence to its box, and its status to its centreline."""
    for layer, columns_sql in (("damage_boxes", "status, confidence"), ("crack_lines", "status")):
        db.execute(
            f"UPDATE {layer} SET ({columns_sql}) = "
            f"(SELECT {columns_sql} FROM damage WHERE uid = {layer}.uid) WHERE {SURVEY_CONDITION}",
            survey.key,
        )


def _get_shape_value(finding: Finding) -> str:
    return "box" if finding.is_box else "outline"


def _hash_finding(finding: Finding) -> bytes:
    return _hash_outline(finding.class_key, _get_shape_value(finding), finding.outline_px)


def _hash_outline(class_key: str, shape: str, outline_px: shapely.Geometry) -> bytes:
    vertices = np.rint(shapely.get_coordinates(outline_px) * GRID_STEPS_PER_PX).astype(np.int64)
    return blake2b(f"{class_key} {shape}".encode() + vertices.tobytes(), digest_size=16).digest()


def _build_columns(
    survey: Survey, srs_id: int, findings: list[Finding], has_length: np.ndarray, run_id: int
) -> ColumnValues:
    """Return the `damage` columns of new proposals, plus their `box` and `line` blobs."""
    outlines = np.array([finding.outline_px for finding in findings], object)
    boxes = np.array([finding.box_px for finding in findings], object)
    constants = survey.key | {"run": run_id, "status": "proposed", "source": "model"}
    uid_prefix = secrets.token_hex(12)  # sequential uids make inserts into their index fast
    return {
        **measure_outlines(survey, srs_id, outlines, has_length, boxes),
        **{name: [value] * len(findings) for name, value in constants.items()},
        "geom": encode_blobs(survey.georeference.transform_to_catalog(outlines), srs_id),
        "uid": [f"{uid_prefix}{index:08x}" for index in range(len(findings))],
        "class": [finding.class_key for finding in findings],
        "confidence": [finding.confidence for finding in findings],
        "shape": [_get_shape_value(finding) for finding in findings],
    }


class _ReviewedRegions:
    """The current and former outlines of a survey's reviewed findings, by model class."""

    def __init__(
        self, db: sqlite3.Connection, survey: Survey, model_classes: dict[str, str]
    ) -> None:
        current_rows, current_px = read_outlines(
            db, survey, build_model_class_sql("damage.class"), build_reviewed_condition(db)
        )
        former_rows, former_px = read_outlines(
            db, survey, build_model_class_sql("ruled_ground.class"), "1", "ruled_ground"
        )
        self._region_classes = np.array([row[0] for row in current_rows + former_rows], object)
        self._tree = shapely.STRtree(np.r_[current_px, former_px])
        self._model_classes = model_classes
        box_rows, boxes_px = read_outlines(
            db, survey, build_model_class_sql("ruled_boxes.class"), "1", "ruled_boxes"
        )
        self._box_classes = np.array([row[0] for row in box_rows], object)
        self._box_tree = shapely.STRtree(boxes_px)

    def _matches_archived_box(self, finding: Finding) -> bool:
        """Return whether `finding` is one that a user overruled and whose outline was not kept."""
        box_px = finding.box_px or finding.outline_px.envelope
        indices = self._box_tree.query(box_px)
        indices = indices[self._box_classes[indices] == self._model_classes[finding.class_key]]
        archived_bounds = shapely.bounds(self._box_tree.geometries[indices])
        return any(
            compute_box_iou(np.array(box_px.bounds), archived_bounds) >= MIN_ARCHIVED_BOX_IOU
        )

    def subtract_from(self, findings: list[Finding]) -> Iterator[Finding]:
        """Yield the parts of `findings` outside the reviewed regions of their model class."""
        if len(self._box_tree):
            findings = [finding for finding in findings if not self._matches_archived_box(finding)]
        if not len(self._tree):
            yield from findings
            return
        for finding in findings:
            indices = self._tree.query(finding.outline_px)
            model_class = self._model_classes[finding.class_key]
            indices = indices[self._region_classes[indices] == model_class]
            region = shapely.union_all(self._tree.geometries[indices])
            # The DE-9IM pattern requires the interiors to share an area.
            if len(indices) and shapely.relate_pattern(finding.outline_px, region, "2********"):
                for part in _subtract_region(finding.outline_px, region):
                    yield replace(finding, outline_px=part, box_px=None)
            else:
                yield finding


def _subtract_region(
    outline: shapely.Geometry, region: shapely.Geometry
) -> list[shapely.MultiPolygon]:
    """Return the parts of `outline` outside `region`, without the slivers along its boundary."""
    remainder = outline - region
    if remainder.area < MIN_REMAINDER_AREA_PX:
        return []
    margin_px = max(MIN_MARGIN_PX, np.ceil(MARGIN_TO_WIDTH_RATIO * compute_mean_width(outline)))
    beyond_margin = remainder - region.buffer(margin_px, join_style="mitre")
    masks = shapely.get_parts(beyond_margin.buffer(margin_px, join_style="mitre"))
    masks = masks[shapely.area(shapely.intersection(masks, beyond_margin)) >= MIN_REMAINDER_AREA_PX]
    parts = shapely.intersection(remainder, masks, grid_size=1 / GRID_STEPS_PER_PX)
    return [
        part for part in shapely.normalize(convert_to_multipolygons(parts)) if not part.is_empty
    ]
