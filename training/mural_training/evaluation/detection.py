"""Evaluation of a detector on a labelled data set, through the engine's own inference code."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import MemoryFile
from tqdm import tqdm

from mural_core.geometry.stitching import Finding
from mural_core.inference.model import DetectionModel
from mural_core.inference.options import InferenceOptions
from mural_core.inference.pipeline import run_inference
from mural_core.raster.mosaic import Mosaic
from mural_core.workflows.motifs.multiscale import detect_multiscale
from mural_core.workflows.survey.detection import is_motif_model
from mural_training.datasets.labels import LabelledImage
from mural_training.datasets.loader import read_dataset
from mural_training.datasets.motif_sources import read_motif_dataset
from mural_training.evaluation import plots
from mural_training.evaluation.corruptions import CORRUPTIONS
from mural_training.evaluation.detection_metrics import (
    MetricAccumulator,
    compute_confusion_matrix,
    count_false_positives,
    remove_unlabelled_findings,
)
from mural_training.evaluation.profiling import profile_model

MAX_EXAMPLE_COUNT = 12
DEFAULT_MOTIF_CONFIDENCE = 0.02


def _detect_in_image(
    image: LabelledImage, model: DetectionModel, confidence: float, downsample_factor: int
) -> list[Finding]:
    rgb = image.read_pixels()
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        MemoryFile() as file,
        file.open("GTiff", *rgb.shape[1::-1], 3, dtype="uint8") as raster,
    ):
        raster.write(rgb.transpose(2, 0, 1))
        mosaic = Mosaic(image.path, raster)
        if is_motif_model(model):
            return detect_multiscale(mosaic, model, confidence, None, downsample_factor)
        return run_inference(
            mosaic, model, InferenceOptions(confidence, downsample_factor)
        ).findings


def evaluate_detector(
    model_path: Path,
    data_root: Path,
    output_directory: Path,
    *,
    class_mapping: dict[str, str],
    confidence: float | None = None,
    reduction: int = 1,
    include_training: bool = False,
    labels_path: Path | None = None,
    corruption: str | None = None,
) -> dict[str, Any]:
    """Evaluate a model on the held-out images of a data set.

    Args:
        model_path: The ONNX file.
        data_root: The data set, as `read_dataset` accepts it.
        output_directory: Receives `scores.json` and the figures.
        class_mapping: The model's class, or `ignore`, for each other class name in the data.
        confidence: The minimum confidence of the findings behind mAP. A lower value extends the
            precision-recall curves. The other metrics use the model's default confidence.
        reduction: The factor by which images are downsampled.
        include_training: Whether to evaluate the training images too.
        labels_path: A motif box file to use instead of the labels in `data_root`.
        corruption: A key of `CORRUPTIONS`, applied to every image.

    Returns:
        The content of `scores.json`.
    """
    model = DetectionModel(model_path)
    model_classes, model_confidence = model.metadata.classes, model.metadata.confidence
    if labels_path or is_motif_model(model):
        dataset = read_motif_dataset(data_root, model_classes, class_mapping, labels_path)
        confidence = confidence or DEFAULT_MOTIF_CONFIDENCE
    else:
        dataset = read_dataset(data_root, model_classes, class_mapping)
    images = dataset.held_out + (
        dataset.training if include_training or not dataset.held_out else []
    )
    if corruption:
        images = list(map(CORRUPTIONS[corruption], images))
    classes = tuple(name for name in model_classes if name in dataset.classes)
    accumulators = {name: MetricAccumulator(model_confidence, name == "crack") for name in classes}
    confusion_matrix, examples = np.zeros((len(classes) + 1,) * 2, int), []
    false_positives = np.zeros_like(confusion_matrix[:-1])
    for index, image in enumerate(tqdm(images, "Evaluating", disable=None)):
        findings = _detect_in_image(image, model, confidence or model_confidence, reduction)
        findings = remove_unlabelled_findings(findings, image)
        for name, accumulator in accumulators.items():
            labels = [label for label in image.labels if label.class_name == name]
            accumulator.add_image([x for x in findings if x.class_key == name], labels)
        confident = [
            x for x in findings if x.confidence >= model_confidence and x.class_key in classes
        ]
        confusion_matrix += compute_confusion_matrix(confident, image.labels, classes)
        false_positives += count_false_positives(confident, image.labels, classes)
        if index % -(-len(images) // MAX_EXAMPLE_COUNT) == 0:
            examples.append((image, confident))
    curves = {name: x.compute_precision_curves()[0] for name, x in accumulators.items()}
    result = {
        "pictures": len(images),
        "classes": {name: x.compute_metrics() for name, x in accumulators.items()},
        "precision by recall": {name: curve.round(4).tolist() for name, curve in curves.items()},
        "costs": profile_model(model_path, model),
    }
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / "scores.json").write_text(json.dumps(result, indent=2), encoding="utf-8")
    plots.plot_precision_recall(curves, output_directory / "precision-recall.png")
    plots.plot_confusion_matrix(confusion_matrix, classes, output_directory / "confusion.png")
    plots.plot_confusion_matrix(
        false_positives, classes, output_directory / "misdetections.png", "false positive"
    )
    plots.plot_detections(examples, classes, output_directory / "detections.png")
    return result
