"""Selection of the two surveys to compare, and checks that they are comparable."""

import json
import sqlite3
from dataclasses import dataclass
from typing import Any

import numpy as np

from mural_core.base.errors import MuralError
from mural_core.base.i18n import LocalizedText, localize
from mural_core.base.parsing import parse_date
from mural_core.catalog.derived.aggregation import CountedFindings
from mural_core.catalog.planar_transform import compute_planar_transform
from mural_core.catalog.portable.names import normalize_name
from mural_core.catalog.surveys import Survey, read_complete_keys, read_surveys
from mural_core.workflows.change.alignment import apply_homography, calculate_jacobian

MAX_RELATIVE_SCALE_ERROR = 0.02


@dataclass(frozen=True)
class SurveySnapshot:
    """One of the two surveys, as it was when the comparison started.

    Attributes:
        fid: The survey's row in `surveys`.
        last_run: Its latest row of `runs`. Empty if it was mapped manually.
    """

    findings: CountedFindings
    fid: int
    revision: int
    last_run: dict[str, Any]

    @property
    def survey(self) -> Survey:
        return self.findings.survey

    @property
    def run_settings(self) -> dict[str, Any]:
        return json.loads(self.last_run.get("settings") or "{}")

    @property
    def downsample_factor(self) -> float:
        """The downsampling factor at which the model processed the mosaic."""
        return self.run_settings.get("reduction", 1)


def select_survey_pair(
    db: sqlite3.Connection, wall: str | None, before: str | None, after: str | None
) -> tuple[Survey, Survey]:
    """Return the earlier and the later survey. Omitted dates default to the latest complete ones.

    Raises:
        MuralError: The arguments match no pair of complete surveys, or pairs on several walls.
    """
    all_surveys = read_surveys(db)
    complete_keys = read_complete_keys(db)
    before, after = (parse_date(date) if date else None for date in (before, after))
    if before and after and before >= after:
        raise MuralError(
            "invalid_survey_order",
            localize(
                "The 'before' date {before} must be earlier than the 'after' date {after}.",
                before=before,
                after=after,
            ),
        )
    candidates = []
    for survey in all_surveys:
        if wall and normalize_name(survey.wall) != normalize_name(wall):
            continue
        if (survey.wall, survey.survey) in complete_keys:
            candidates.append(survey)
        elif wall and survey.survey in (before, after):
            raise MuralError(
                "survey_incomplete",
                localize(
                    "The survey of {survey} is not complete, so unmapped damage would be reported "
                    "as change. Detect damage on it, or mark it complete.",
                    survey=survey.label,
                ),
            )
    # The surveys are in date order, so each wall keeps its latest matching pair.
    pairs_by_wall = {
        later.wall: (earlier, later)
        for later in candidates
        for earlier in candidates
        if earlier.wall == later.wall
        and (before or earlier.survey) == earlier.survey < later.survey == (after or later.survey)
    }
    if not pairs_by_wall:
        labels = ", ".join(f"{survey.wall} ({survey.survey})" for survey in all_surveys)
        raise MuralError(
            "no_survey_pair",
            localize(
                "No wall has two complete surveys that match. The catalog has: {surveys}.",
                surveys=labels or "-",
            ),
        )
    if len(pairs_by_wall) > 1:
        raise MuralError(
            "ambiguous_survey_pair",
            localize("Several walls have two surveys: {walls}.", walls=", ".join(pairs_by_wall)),
            option_hint=localize("Set --wall to one of them."),
        )
    return pairs_by_wall.popitem()[1]


def get_model_warnings(earlier: SurveySnapshot, later: SurveySnapshot) -> list[LocalizedText]:
    """Return a warning if the surveys were mapped with different models or confidences.

    Raises:
        MuralError: The models or confidences differ, and either survey has unreviewed proposals.
    """

    def get_detection_settings(snapshot: SurveySnapshot) -> tuple[str | None, float | None]:
        return snapshot.last_run.get("model_sha256"), snapshot.run_settings.get("confidence")

    def describe_detection_settings(snapshot: SurveySnapshot) -> LocalizedText:
        checksum, confidence = get_detection_settings(snapshot)
        return localize(
            "{date} with {model} ({checksum:.8}) at confidence {confidence}",
            date=snapshot.survey.survey,
            model=snapshot.last_run["model"],
            checksum=checksum,
            confidence=confidence,
        )

    if get_detection_settings(earlier) == get_detection_settings(later):
        return []
    has_proposals = any(
        (snapshot.findings.get_column("status") == "proposed").any()
        for snapshot in (earlier, later)
    )
    if earlier.last_run and later.last_run and has_proposals:
        raise MuralError(
            "model_mismatch",
            localize(
                "The wall was surveyed on {earlier} and on {later}, so differences between the "
                "models would be reported as change. Detect damage on both surveys with one model "
                "and confidence, or finish reviewing both.",
                earlier=describe_detection_settings(earlier),
                later=describe_detection_settings(later),
            ),
        )
    return [
        localize(
            "The surveys used different models, confidences or manual mapping. Change is reported "
            "only where the images differ."
        )
    ]


def get_scale_warnings(
    earlier: Survey, later: Survey, homography: np.ndarray
) -> list[LocalizedText]:
    """Return a warning if the stored pixel sizes disagree with the scale of `homography`."""
    if not (earlier.georeference.is_scaled and later.georeference.is_scaled):
        return []
    centre = apply_homography(np.divide(later.size_px, 2), np.linalg.inv(homography))
    scale = abs(np.linalg.det(calculate_jacobian(centre, homography))) ** 0.5
    earlier_size, later_size = (compute_planar_transform(s).pixel_size for s in (earlier, later))
    relative_error = abs(scale * later_size / earlier_size - 1)
    if relative_error <= MAX_RELATIVE_SCALE_ERROR:
        return []
    return [
        localize(
            "The scales of the two surveys disagree by {percent:.1f}%. Change is measured at the "
            "later survey's scale.",
            percent=100 * relative_error,
        )
    ]
