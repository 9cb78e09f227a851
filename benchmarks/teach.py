"""Adapt a model to half of each wall's point labels, and score it on the other half.

Usage: python benchmarks/teach.py LABELS.json [SPLIT_COUNT [MODEL]]

MODEL is an ONNX file, or fast. Images whose names differ only in their last number belong to
one wall. The adapted models are discarded.
"""

import json
import logging
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import shapely

from mural_core.catalog import connection
from mural_core.catalog.geopackage import encode_geometries
from mural_core.catalog.survey_assignment import SurveyRequest
from mural_core.geometry.stitching import Finding
from mural_core.inference.model import BUNDLED_MODEL_PATH, DetectionModel
from mural_core.inference.options import InferenceOptions
from mural_core.inference.pipeline import run_inference
from mural_core.raster.mosaic import open_mosaic
from mural_core.workflows.adaptation.pipeline import adapt_model
from mural_core.workflows.survey.catalog_setup import add_mosaic, create_empty_catalog

HIT_DISTANCE_PX = 3
DEFAULT_SPLIT_COUNT = 5
GEOMETRY_FACTORIES = {"falloff": shapely.Point, "crack": shapely.Point, "intact": shapely.box}


class PointLabel(NamedTuple):
    image_path: Path
    class_key: str
    geometry_px: shapely.Geometry


def read_labels_by_wall(labels_path: Path) -> list[list[PointLabel]]:
    labels_by_wall: dict[str, list[PointLabel]] = defaultdict(list)
    for entry in json.loads(labels_path.read_text(encoding="utf-8")):
        image_path = labels_path.parent / entry["image"]
        labels_by_wall[image_path.stem.rpartition("-")[0]] += [
            PointLabel(image_path, class_key, create_geometry(*coordinates))
            for class_key, create_geometry in GEOMETRY_FACTORIES.items()
            for coordinates in entry[class_key]
        ]
    return list(labels_by_wall.values())


def detect_findings(image_paths: list[Path], model_path: Path) -> dict[Path, list[Finding]]:
    model, findings = DetectionModel(model_path), {}
    options = InferenceOptions(model.metadata.confidence)
    for image_path in image_paths:
        with open_mosaic(image_path) as mosaic:
            findings[image_path] = run_inference(mosaic, model, options).findings
    return findings


def count_errors(labels: list[PointLabel], findings: dict[Path, list[Finding]]) -> Counter:
    detected_px = sum(
        finding.outline_px.area
        for image_findings in findings.values()
        for finding in image_findings
    )
    totals: Any = Counter(detected_px=detected_px)
    for image_path, class_key, geometry in labels:
        class_findings = [
            finding
            for finding in findings[image_path]
            if class_key in (finding.class_key, "intact")
        ]
        outlines = np.array([finding.outline_px for finding in class_findings], object)
        nearby = outlines[shapely.STRtree(outlines).query(geometry, "dwithin", HIT_DISTANCE_PX)]
        if class_key == "intact":
            flagged_px = shapely.union_all(nearby & geometry).area
            totals.update(intact_px=geometry.area, flagged_px=flagged_px)
        else:
            totals.update(point_count=1, missed_count=not len(nearby))
    return totals


def replace_marks(catalog: Path, labels: list[PointLabel]) -> None:
    geometries_px = np.array([label.geometry_px for label in labels])
    with connection.write_transaction(catalog) as db:
        blobs = encode_geometries(db, shapely.transform(geometries_px, lambda xy: xy * (1, -1)))
        db.execute("DELETE FROM marks")
        db.executemany(
            "INSERT INTO marks (geom, wall, class) VALUES (?, ?, ?)",
            [
                (blob, label.image_path.stem, label.class_key)
                for blob, label in zip(blobs, labels, strict=True)
            ],
        )


def main(labels_path: Path, split_count: int, base_model_path: Path) -> None:
    logging.disable(logging.WARNING)
    base_totals: Counter = Counter()
    adapted_totals: Counter = Counter()
    verdict_counts: Counter[str] = Counter()
    max_elapsed_s = 0.0
    for labels in read_labels_by_wall(labels_path):
        image_paths = sorted({label.image_path for label in labels})
        base_findings = detect_findings(image_paths, base_model_path)
        with TemporaryDirectory() as directory:
            catalog, model_path = Path(directory, "cave.gpkg"), Path(directory, "taught.onnx")
            create_empty_catalog(catalog, SurveyRequest())
            for image_path in image_paths:
                add_mosaic(image_path, catalog, SurveyRequest(wall=image_path.stem))
            for seed in range(split_count):
                order = np.random.default_rng(seed).permutation(len(labels))
                training, held_out = (
                    [labels[i] for i in half] for half in np.array_split(order, 2)
                )
                replace_marks(catalog, training)
                start_time = time.perf_counter()
                result = adapt_model([catalog], model_path, base_model_path)
                max_elapsed_s = max(max_elapsed_s, time.perf_counter() - start_time)
                verdict_counts.update(
                    f"{key} {item.verdict}" for key, item in result.classes.items()
                )
                base_totals.update(count_errors(held_out, base_findings))
                adapted_totals.update(
                    count_errors(held_out, detect_findings(image_paths, model_path))
                )
    for name, totals in (("before", base_totals), ("after", adapted_totals)):
        miss_rate = totals["missed_count"] / totals["point_count"]
        false_positive_rate = totals["flagged_px"] / totals["intact_px"]
        print(
            f"{name}: {miss_rate:.1%} missed + {false_positive_rate:.1%} flagged = "
            f"{miss_rate + false_positive_rate:.1%}"
        )
    area_change = adapted_totals["detected_px"] / base_totals["detected_px"] - 1
    print(f"change of the detected area: {area_change:+.0%}")
    print("verdicts:", dict(sorted(verdict_counts.items())))
    print(f"longest adaptation: {max_elapsed_s:.1f} s")


if __name__ == "__main__":
    main(
        Path(sys.argv[1]),
        int(sys.argv[2]) if len(sys.argv) > 2 else DEFAULT_SPLIT_COUNT,
        Path(sys.argv[3]) if len(sys.argv) > 3 else BUNDLED_MODEL_PATH,
    )
