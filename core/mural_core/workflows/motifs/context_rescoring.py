"""Rescoring of faces by whether they lie in a halo or in the upper half of a figure.

An isolated face detection is often a rosette, a leaf or a round loss.
"""

from dataclasses import replace

import numpy as np
import shapely

from mural_core.geometry.stitching import Finding

CONTEXT_CLASSES = ("halo", "figure")
# A face keeps its full confidence if a container has at least this confidence.
FULL_SUPPORT_CONFIDENCE = 0.3
ISOLATED_FACE_FACTOR = 0.5
MIN_AREA_RATIO, MAX_AREA_RATIO = 1.5, 40  # of the container to the face


def rescore_faces(detections: list[Finding]) -> list[Finding]:
    """Scale each face's confidence, down to ISOLATED_FACE_FACTOR if nothing contains it."""
    containers = [motif for motif in detections if motif.class_key in CONTEXT_CLASSES]
    tree = shapely.STRtree([container.outline_px for container in containers])

    def rescore_face(face: Finding) -> Finding:
        candidates = (containers[index] for index in tree.query(face.outline_px.centroid))
        support = max(
            (candidate.confidence for candidate in candidates if _is_plausible(candidate, face)),
            default=0,
        )
        factor = float(np.interp(support, (0, FULL_SUPPORT_CONFIDENCE), (ISOLATED_FACE_FACTOR, 1)))
        return replace(face, confidence=round(face.confidence * factor, 4))

    return [rescore_face(motif) if motif.class_key == "face" else motif for motif in detections]


def _is_plausible(container: Finding, face: Finding) -> bool:
    """Return whether the position and size of `face` are plausible for `container`."""
    is_in_upper_half = face.outline_px.centroid.y < container.outline_px.centroid.y
    area_ratio = container.outline_px.area / face.outline_px.area
    has_plausible_size = MIN_AREA_RATIO < area_ratio < MAX_AREA_RATIO
    return has_plausible_size and (container.class_key == "halo" or is_in_upper_half)
