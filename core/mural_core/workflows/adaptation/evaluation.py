"""The effect of an adaptation on each class, and whether that is an improvement."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

MIN_ERROR_REDUCTION, MAX_ERROR_INCREASE = 0.005, 0.02  # of the sum of both rates
MAX_SINGLE_RATE_INCREASE = 0.1
MAX_NEW_CLASS_FALSE_NEGATIVE_RATE = 0.5
# A change of area is large if it exceeds this fraction of the class's area, clipped to the range
# that follows, in percent of the wall.
LARGE_RELATIVE_CHANGE, LARGE_CHANGE_RANGE_PERCENT = 0.25, (0.1, 2.0)
# A large increase needs this many negative annotations, and a large decrease positive ones.
MIN_VERIFYING_ANNOTATION_COUNT = 3


class Verdict(StrEnum):
    """The assessment of one class. All but the first two make the whole model no better."""

    BETTER = "better"
    UNCHANGED = "unchanged"
    WORSE = "worse"
    OVERPREDICTED = "overpredicted"
    UNVERIFIED = "unverified"


@dataclass(frozen=True)
class ErrorRates:
    """Error rates with equal weight per annotation. A rate is None if it has no annotations."""

    false_negative_rate: float | None
    false_positive_rate: float | None

    def to_json(self) -> dict[str, float | None]:
        """Return the form used in model metadata and JSON events."""
        return {"missed": self.false_negative_rate, "flagged": self.false_positive_rate}


@dataclass(frozen=True)
class ClassEvaluation:
    """One class before and after adaptation.

    Attributes:
        is_new: Whether the base model lacks the class.
        positive_count: The annotations of the class.
        negative_count: The marks of intact paint, and the class's rejected findings.
        errors_before: The base model's error rates on the annotations.
        errors_after: The cross-validated error rates of the adapted model.
        area_percent_before: The estimated area, in percent of the annotated surveys' total
            surveyed area; likewise `area_percent_after`.
        is_area_limited: Whether the correction was scaled down, because it added more area than
            the annotations support.
    """

    class_key: str
    is_new: bool
    positive_count: int
    negative_count: int
    errors_before: ErrorRates
    errors_after: ErrorRates
    area_percent_before: float
    area_percent_after: float
    is_area_limited: bool

    @property
    def verdict(self) -> Verdict:
        before, after = self.errors_before, self.errors_after
        missed_change = (after.false_negative_rate or 0) - (before.false_negative_rate or 0)
        flagged_change = (after.false_positive_rate or 0) - (before.false_positive_rate or 0)
        total_change = missed_change + flagged_change
        if self.is_area_limited or flagged_change > MAX_SINGLE_RATE_INCREASE:
            return Verdict.OVERPREDICTED
        if total_change > MAX_ERROR_INCREASE or missed_change > MAX_SINGLE_RATE_INCREASE:
            return Verdict.WORSE
        if not self._is_verified():
            return Verdict.UNVERIFIED
        return Verdict.BETTER if total_change <= -MIN_ERROR_REDUCTION else Verdict.UNCHANGED

    def _is_verified(self) -> bool:
        """Return whether the held-out annotations could have exposed a wrong change of area."""
        false_negative_rate = self.errors_after.false_negative_rate
        if self.is_new and (
            false_negative_rate is None or false_negative_rate > MAX_NEW_CLASS_FALSE_NEGATIVE_RATE
        ):
            return False
        change = self.area_percent_after - self.area_percent_before
        minimum, maximum = LARGE_CHANGE_RANGE_PERCENT
        large_change = min(max(LARGE_RELATIVE_CHANGE * self.area_percent_before, minimum), maximum)
        count = self.negative_count if change > 0 else self.positive_count
        return abs(change) <= large_change or count >= MIN_VERIFYING_ANNOTATION_COUNT

    def to_json(self) -> dict[str, Any]:
        """Return the form used in model metadata and JSON events."""
        return {
            "before": self.errors_before.to_json() | {"area_percent": self.area_percent_before},
            "after": self.errors_after.to_json() | {"area_percent": self.area_percent_after},
            "verdict": self.verdict.value,
        }


@dataclass(frozen=True)
class Evaluation:
    """The error rates over all classes, and the evaluation of each class by its key."""

    errors_before: ErrorRates
    errors_after: ErrorRates
    classes: dict[str, ClassEvaluation]

    @property
    def is_better(self) -> bool:
        """Whether some class is better, and every other class is unchanged."""
        verdicts = {item.verdict for item in self.classes.values()}
        return verdicts - {Verdict.UNCHANGED} == {Verdict.BETTER}
