"""Merging the motifs of a new run with a survey's existing proposals and review decisions."""

import secrets
import sqlite3

import numpy as np
import shapely

from mural_core.catalog.geopackage import encode_geometries, update_extent
from mural_core.catalog.schema.tables import SURVEY_CONDITION
from mural_core.catalog.schema.user_columns import build_user_value_condition
from mural_core.catalog.surveys import Survey, read_outlines
from mural_core.geometry.operations import compute_box_iou
from mural_core.geometry.stitching import Finding
from mural_core.workflows.motifs.box_merging import DUPLICATE_IOU, is_same_motif


def _build_reviewed_condition(db: sqlite3.Connection) -> str:
    has_user_value = build_user_value_condition(db, "motifs")
    return f"(status IN ('accepted', 'rejected') OR (status = 'proposed' AND {has_user_value}))"


def store_motif_proposals(
    db: sqlite3.Connection, survey: Survey, detections: list[Finding], run_id: int
) -> None:
    """Keep the proposals that were detected again, insert new ones, and supersede the others."""
    is_reviewed = _build_reviewed_condition(db)
    rows, boxes_px = read_outlines(db, survey, "fid, class", f"NOT {is_reviewed}", "motifs")
    existing_fids = {
        _build_match_key(row["class"], box_px): row["fid"]
        for row, box_px in zip(rows, boxes_px, strict=True)
    }
    db.execute(
        f"UPDATE motifs SET status = 'superseded' WHERE {SURVEY_CONDITION} AND NOT {is_reviewed}",
        survey.key,
    )
    detections = _exclude_reviewed(db, survey, detections)
    boxes_px = shapely.envelope(np.array([motif.outline_px for motif in detections], object))
    blobs = encode_geometries(db, survey.georeference.transform_to_catalog(boxes_px))
    for motif, blob in zip(detections, blobs, strict=True):
        values = survey.key | {
            "class": motif.class_key,
            "confidence": motif.confidence,
            "run": run_id,
        }
        if fid := existing_fids.get(_build_match_key(motif.class_key, motif.outline_px)):
            db.execute(
                "UPDATE motifs SET status = 'proposed', confidence = :confidence, run = :run "
                "WHERE fid = :fid",
                values | {"fid": fid},
            )
        else:
            values |= {"geom": blob, "uid": secrets.token_hex(16)}
            values |= {"status": "proposed", "source": "model"}
            columns = ", ".join(values)
            db.execute(f"INSERT INTO motifs ({columns}) VALUES (:{', :'.join(values)})", values)
    update_extent(db, "motifs")


def _build_match_key(class_key: str, box_px: shapely.Geometry) -> tuple:
    return class_key, *np.rint(shapely.bounds(box_px)).tolist()


def _exclude_reviewed(
    db: sqlite3.Connection, survey: Survey, detections: list[Finding]
) -> list[Finding]:
    """Drop detections that duplicate an accepted, rejected, deleted or reshaped motif."""
    reviewed_rows, reviewed_px = read_outlines(
        db, survey, "class, status", _build_reviewed_condition(db), "motifs"
    )
    former_rows, former_px = read_outlines(db, survey, "class, NULL AS status", "1", "ruled_motifs")
    rows, tree = reviewed_rows + former_rows, shapely.STRtree(np.r_[reviewed_px, former_px])

    def is_duplicate(motif: Finding, index: int) -> bool:
        if rows[index]["class"] != motif.class_key:
            return False
        boxes = shapely.bounds([motif.outline_px, tree.geometries[index]])
        if rows[index]["status"] == "accepted":
            return bool(is_same_motif(*boxes))
        # A rejected box does not exclude a smaller or a larger one, which may be correct.
        return bool(compute_box_iou(*boxes) > DUPLICATE_IOU)

    return [
        motif
        for motif in detections
        if not any(is_duplicate(motif, index) for index in tree.query(motif.outline_px))
    ]
