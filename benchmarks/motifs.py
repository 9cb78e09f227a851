"""The ablation of DKR-YOLO on the icon dataset: train each recipe, and print one table.

    python benchmarks/motifs.py ../shared/data/icons OUTPUT_DIRECTORY [RECIPE_NAME...]

Finished runs in OUTPUT_DIRECTORY are reused. P, R and F1 are means over the classes, each at its
best F1. GFLOPs and latency are those of a 640 px tile in fp32.
"""

import sys
from pathlib import Path

import numpy as np
from tabulate import tabulate

from mural_core.inference.model import DetectionModel
from mural_training.evaluation.detection import evaluate_detector
from mural_training.evaluation.detection_metrics import RECALL_LEVELS
from mural_training.evaluation.profiling import profile_model
from mural_training.export.detection import export_detector
from mural_training.export.weights import load_detector
from mural_training.pipelines.detection import train_and_export
from mural_training.recipes.detection import load_detection_recipe

RECIPE_DIRECTORY = Path(__file__).parents[1] / "training" / "recipes" / "motifs" / "icons"
DEFAULT_RECIPE_NAMES = ("yolov8n", "snake", "warehouse", "re-fpn", "dkr-yolo", "laptop")
ICON_SIZE_PX = 640


def measure_recipe(name: str, data_root: Path, output_directory: Path) -> dict[str, object]:
    """Train and evaluate one recipe, and return its row of the table."""
    recipe = load_detection_recipe(RECIPE_DIRECTORY / f"{name}.toml", data_root)
    model_path = train_and_export(recipe, output_directory)
    metrics = evaluate_detector(
        model_path,
        data_root,
        output_directory,
        class_mapping=recipe.class_mapping,
        confidence=0.001,
        reduction=ICON_SIZE_PX // recipe.settings.tile_px,
    )
    precision = np.array(list(metrics["precision by recall"].values()))
    f1 = 2 * precision * RECALL_LEVELS / (precision + RECALL_LEVELS + 1e-9)
    class_indices, best_levels = np.arange(len(f1)), f1.argmax(1)

    settings = recipe.settings.model_copy(update={"tile_px": ICON_SIZE_PX, "outlines": False})
    profiled_path = output_directory / "640.onnx"
    export_detector(load_detector(model_path.with_suffix(".pt")), profiled_path, settings, {})
    profile = profile_model(profiled_path, DetectionModel(profiled_path))
    return {
        "network": name,
        "P": (precision * (f1 > 0))[class_indices, best_levels].mean(),
        "R": RECALL_LEVELS[best_levels].mean(),
        "F1": f1[class_indices, best_levels].mean(),
        "mAP50": precision.mean(),
        "halo AP50": metrics["classes"]["halo"]["mAP50"],
        "GFLOPs": profile["GFLOPs"],
        "latency_ms": profile["latency_ms"],
    }


def main() -> None:
    data_root, output_root, *names = sys.argv[1:]
    rows = [
        measure_recipe(name, Path(data_root), Path(output_root) / name)
        for name in names or DEFAULT_RECIPE_NAMES
    ]
    print(tabulate(rows, "keys", "github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
