"""The verdict on each class, and on the whole model."""

from dataclasses import replace

import pytest

from mural_core.workflows.adaptation.evaluation import ClassEvaluation, ErrorRates, Evaluation

IMPROVED = ClassEvaluation(
    class_key="falloff",
    is_new=False,
    positive_count=10,
    negative_count=10,
    errors_before=ErrorRates(0.9, 0.05),
    errors_after=ErrorRates(0.1, 0.05),
    area_percent_before=5,
    area_percent_after=9,
    is_area_limited=False,
)


@pytest.mark.parametrize(
    ("changes", "expected_verdict"),
    [
        ({}, "better"),
        ({"errors_after": IMPROVED.errors_before}, "unchanged"),
        ({"errors_after": ErrorRates(0.95, 0.05)}, "worse"),
        ({"errors_after": ErrorRates(0.1, 0.4)}, "overpredicted"),
        ({"is_area_limited": True}, "overpredicted"),
        ({"negative_count": 2}, "unverified"),
        ({"negative_count": 2, "area_percent_after": 5.5}, "better"),
        ({"positive_count": 2, "area_percent_after": 1}, "unverified"),
        ({"is_new": True, "errors_after": ErrorRates(0.75, 0.05)}, "unverified"),
    ],
)
def test_an_improved_class_does_not_hide_a_fault_in_another(changes, expected_verdict):
    other = replace(IMPROVED, class_key="soot", **changes)
    classes = {"falloff": IMPROVED, "soot": other}
    assert other.verdict == expected_verdict
    evaluation = Evaluation(IMPROVED.errors_before, IMPROVED.errors_after, classes)
    assert evaluation.is_better == (expected_verdict in ("better", "unchanged"))
