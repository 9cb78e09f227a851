"""Detection metrics: COCO's for boxes, and area and centreline metrics for outlines."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import shapely

from mural_core.geometry.centrelines import extract_centrelines
from mural_core.geometry.operations import compute_box_iou, convert_to_multipolygons
from mural_core.geometry.stitching import Finding
from mural_training.datasets.labels import Label, LabelledImage

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_LEVELS = np.linspace(0, 1, 101)
CENTRELINE_TOLERANCE_PX = 5
UNMATCHED = -1


def match_findings(
    findings: list[Finding], labels: list[Label], min_iou: float = IOU_THRESHOLDS[0]
) -> list[int]:
    """Return each finding's label index or `UNMATCHED`, matching greedily by confidence."""
    boxes = shapely.bounds([finding.box_px or finding.outline_px for finding in findings])
    label_boxes = shapely.bounds([label.shape_px for label in labels])
    ious = compute_box_iou(boxes.reshape(-1, 1, 4), label_boxes.reshape(1, -1, 4))
    matches = [UNMATCHED] * len(findings)
    for index in np.argsort([-finding.confidence for finding in findings], kind="stable"):
        if ious[index].max(initial=0) >= min_iou:
            matches[index] = int(ious[index].argmax())
            ious[:, matches[index]] = 0
    return matches


def remove_unlabelled_findings(findings: list[Finding], image: LabelledImage) -> list[Finding]:
    """Drop the findings that match no label and lie mostly in an unlabelled region."""
    selected = []
    for finding in findings:
        labels = [x for x in image.labels if x.class_name == finding.class_key]
        uncertain = [
            x.shape_px for x in image.uncertain_labels if x.class_name == finding.class_key
        ]
        region = shapely.union_all([image.unknown_px, *uncertain])
        is_unlabelled = (finding.outline_px & region).area >= finding.outline_px.area / 2
        if not is_unlabelled or match_findings([finding], labels) != [UNMATCHED]:
            selected.append(finding)
    return selected


def _compute_ratio(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None


def _compute_f1(precision: float | None, recall: float | None) -> float | None:
    if recall is None:
        return None
    return 2 * precision * recall / (precision + recall) if precision and recall else 0.0


def _merge_centrelines(shapes: list[shapely.Geometry]) -> shapely.Geometry:
    return shapely.union_all(
        extract_centrelines(convert_to_multipolygons(np.array(shapes, object)))
    )


@dataclass
class MetricAccumulator:
    """Accumulates the results of one class over images.

    Attributes:
        min_confidence: Findings below it count only towards average precision.
        has_length: Whether to compute the centreline metric.
        confidences: The confidence of every finding.
        true_positives: Per image, a boolean array of shape (IoU thresholds, findings).
        totals: Running sums of label counts, areas and lengths.
    """

    min_confidence: float
    has_length: bool
    confidences: list[float] = field(default_factory=list)
    true_positives: list[np.ndarray] = field(default_factory=list)
    totals: Counter = field(default_factory=Counter)

    def add_image(self, findings: list[Finding], labels: list[Label]) -> None:
        self.confidences += [finding.confidence for finding in findings]
        matches = np.array([match_findings(findings, labels, iou) for iou in IOU_THRESHOLDS])
        self.true_positives.append(matches != UNMATCHED)
        self.totals["label_count"] += len(labels)
        if not any([x.is_box for x in findings] + [x.is_box for x in labels]):
            outlines = [x.outline_px for x in findings if x.confidence >= self.min_confidence]
            self._add_outlines(outlines, [label.shape_px for label in labels])

    def _add_outlines(self, predicted_shapes: list, labelled_shapes: list) -> None:
        predicted, labelled = (
            shapely.union_all(predicted_shapes),
            shapely.union_all(labelled_shapes),
        )
        self.totals.update(
            predicted_area=predicted.area,
            labelled_area=labelled.area,
            intersection_area=(predicted & labelled).area,
        )
        if self.has_length:
            predicted, labelled = map(_merge_centrelines, (predicted_shapes, labelled_shapes))
            self.totals.update(
                predicted_length=predicted.length,
                labelled_length=labelled.length,
                correct_length=(predicted & labelled.buffer(CENTRELINE_TOLERANCE_PX)).length,
                recalled_length=(labelled & predicted.buffer(CENTRELINE_TOLERANCE_PX)).length,
            )

    def compute_precision_curves(self) -> np.ndarray:
        """Return the interpolated precision, with shape (`IOU_THRESHOLDS`, `RECALL_LEVELS`)."""
        order = np.argsort(np.negative(self.confidences), kind="stable")
        curves = []
        for correct_counts in np.concatenate(self.true_positives, 1)[:, order].cumsum(1):
            precision = np.r_[correct_counts / np.arange(1, len(correct_counts) + 1), 0]
            envelope = np.maximum.accumulate(precision[::-1])[::-1]
            recall = correct_counts / max(self.totals["label_count"], 1)
            curves.append(envelope[np.searchsorted(recall, RECALL_LEVELS)])
        return np.array(curves)

    def compute_metrics(self) -> dict[str, float | None]:
        """Return the metrics by column name. One that the labels do not support is None."""
        totals, curves = self.totals, self.compute_precision_curves()
        label_count, labelled_area = totals["label_count"], totals["labelled_area"]
        is_confident = np.array(self.confidences) >= self.min_confidence
        correct_count = np.concatenate(self.true_positives, 1)[0, is_confident].sum()
        precision = _compute_ratio(correct_count, is_confident.sum())
        recall = _compute_ratio(correct_count, label_count)
        union_area = totals["predicted_area"] + labelled_area - totals["intersection_area"]
        return {
            "labels": label_count,
            "P": precision,
            "R": recall,
            "F1": _compute_f1(precision, recall),
            "mAP50": float(curves[0].mean()) if label_count else None,
            "mAP50-95": float(curves.mean()) if label_count else None,
            "outline IoU": _compute_ratio(
                totals["intersection_area"], union_area if labelled_area else 0
            ),
            "area error": _compute_ratio(totals["predicted_area"] - labelled_area, labelled_area),
            "centreline F1": _compute_f1(
                _compute_ratio(totals["correct_length"], totals["predicted_length"]),
                _compute_ratio(totals["recalled_length"], totals["labelled_length"]),
            ),
        }


def compute_confusion_matrix(
    findings: list[Finding], labels: list[Label], classes: tuple[str, ...]
) -> np.ndarray:
    """Count by predicted class (rows) and labelled class (columns). The last is background."""
    counts = np.zeros((len(classes) + 1,) * 2, int)
    columns = [classes.index(label.class_name) for label in labels]
    matches = match_findings(findings, labels)
    for finding, index in zip(findings, matches, strict=True):
        counts[classes.index(finding.class_key), -1 if index == UNMATCHED else columns[index]] += 1
    for index in set(range(len(labels))) - set(matches):
        counts[-1, columns[index]] += 1
    return counts


def count_false_positives(
    findings: list[Finding], labels: list[Label], classes: tuple[str, ...]
) -> np.ndarray:
    """Count false positives by their class (rows) and by each labelled class that they overlap.

    An overlap must cover half of the smaller shape. The last column is for no overlap.
    """
    counts = np.zeros((len(classes), len(classes) + 1), int)
    for row, name in enumerate(classes):
        class_findings = [finding for finding in findings if finding.class_key == name]
        matches = match_findings(class_findings, [x for x in labels if x.class_name == name])
        for finding, index in zip(class_findings, matches, strict=True):
            if index == UNMATCHED:
                outline = finding.outline_px
                columns = {
                    classes.index(label.class_name)
                    for label in labels
                    if (outline & label.shape_px).area >= min(outline.area, label.shape_px.area) / 2
                }
                counts[row, list(columns) or -1] += 1
    return counts
