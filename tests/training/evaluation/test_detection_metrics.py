import numpy as np
import pytest
import shapely
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mural_core.geometry.stitching import Finding
from mural_training.datasets.labels import Label
from mural_training.evaluation.corruptions import apply_blur, apply_occlusion
from mural_training.evaluation.detection_metrics import (
    MetricAccumulator,
    compute_confusion_matrix,
    count_false_positives,
    remove_unlabelled_findings,
)
from support.training import MOTIF_CLASSES, create_box_label, create_face_image


def create_rectangle(x, y, width, height):
    return shapely.MultiPolygon([shapely.box(x, y, x + width, y + height)])


def create_box_finding(class_key, *bounds):
    return Finding(class_key, 0.9, shapely.MultiPolygon([shapely.box(*bounds)]), True)


def test_average_precision_equals_pycocotools():
    rng, accumulator = np.random.default_rng(0), MetricAccumulator(0.5, has_length=False)
    annotations, detections = [], []
    for image_id in range(20):
        label_boxes = rng.uniform(20, 90, (rng.integers(1, 6), 4))
        predicted_boxes = rng.choice(label_boxes, 6) + rng.uniform(-9, 9, (6, 4))
        predictions = list(zip(rng.random(6), predicted_boxes, strict=True))
        accumulator.add_image(
            [Finding("a", score, create_rectangle(*box), True) for score, box in predictions],
            [Label("a", create_rectangle(*box), True) for box in label_boxes],
        )
        ids = {"image_id": image_id, "category_id": 1}
        annotations += [ids | {"bbox": list(box), "area": 1, "iscrowd": 0} for box in label_boxes]
        detections += [ids | {"bbox": list(box), "score": score} for score, box in predictions]
    ground_truth = COCO()
    ground_truth.dataset = {
        "info": {},
        "images": [{"id": image_id} for image_id in range(20)],
        "categories": [{"id": 1}],
        "annotations": [entry | {"id": number} for number, entry in enumerate(annotations, 1)],
    }
    ground_truth.createIndex()
    reference = COCOeval(ground_truth, ground_truth.loadRes(detections), "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    metrics = accumulator.compute_metrics()
    assert [metrics["mAP50-95"], metrics["mAP50"]] == pytest.approx(reference.stats[:2])
    assert 0.2 < metrics["mAP50"] < 0.9


def test_centrelines_match_within_five_pixels():
    accumulator = MetricAccumulator(0.5, has_length=True)
    accumulator.add_image(
        [Finding("crack", 0.9, create_rectangle(0, y, w, 3)) for y, w in ((4, 100), (56, 300))],
        [Label("crack", create_rectangle(0, y, w, 3)) for y, w in ((0, 100), (50, 300))],
    )
    assert accumulator.compute_metrics()["centreline F1"] == pytest.approx(0.25, abs=0.01)


def test_confusion_matrix_counts_each_kind_of_error():
    findings = [create_box_finding("a", 0, 0, 9, 9), create_box_finding("b", 50, 0, 59, 9)]
    labels = [create_box_label("b", 0, 0, 9, 9), create_box_label("a", 0, 50, 9, 59)]
    counts = compute_confusion_matrix(findings, labels, ("a", "b"))
    assert counts.tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]


def test_unmatched_finding_is_dropped_only_where_its_class_is_unlabelled():
    image = create_face_image(uncertain_labels=[create_box_label("face", 0, 0, 400, 300)])
    matched = create_box_finding("face", 220, 100, 300, 160)
    unmatched, other_class = (create_box_finding(name, 0, 0, 50, 50) for name in MOTIF_CLASSES)
    findings = remove_unlabelled_findings([matched, unmatched, other_class], image)
    assert findings == [matched, other_class]


def test_false_positives_are_counted_by_overlapped_class():
    labels = [create_box_label("face", 0, 0, 10, 10), create_box_label("halo", 50, 50, 90, 90)]
    findings = [
        create_box_finding("face", 0, 0, 10, 10),
        create_box_finding("face", 60, 60, 70, 70),
        create_box_finding("halo", 200, 0, 240, 40),
        create_box_finding("halo", 0, 0, 20, 20),
    ]
    assert count_false_positives(findings, labels, MOTIF_CLASSES).tolist() == [[0, 1, 0], [1, 0, 1]]


def test_occlusion_covers_a_quarter_of_a_box():
    rgb = apply_occlusion(create_face_image()).read_pixels()
    assert (rgb[..., 0] == 255).sum() == 80 * 60 * 3 / 4


def test_blur_softens_an_edge():
    assert 100 < apply_blur(create_face_image()).read_pixels()[130, 220, 0] < 180
