"""Fine-tuning, evaluation and explanation of damage detectors, on a small generated data set."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

from mural_core.inference.model import DetectionModel
from mural_training.evaluation.gradcam import compute_gradcam
from mural_training.export.weights import load_detector, save_detector
from mural_training.pipelines import detection
from support.mural_data import read_image
from support.training import RELEASE_WEIGHTS_PATH, run_mural_train

RECIPE = """
seed = 1
classes = ["salt"]
data = { sets = ["."] }
model = { tile_px = 128 }
stages = [{ crop_px = 64, batch = 2, steps = 4, rate = [0.01, 0.01], shift_weight = 1 }]
"""


@pytest.fixture
def foundation_weights_path(foundation_network, tmp_path):
    save_detector(foundation_network, tmp_path / "foundation.pt")
    return tmp_path / "foundation.pt"


def fine_tune_weights(weights_path, recipe_text, data_root, output_directory):
    (output_directory / "salt.toml").write_text(recipe_text)
    options = "--data", data_root / "walls", "--out", output_directory, "--rename", "0=salt"
    run_mural_train("train", output_directory / "salt.toml", *options, "--start", weights_path)
    return DetectionModel(output_directory / "yolo-mural.onnx")


def test_bundled_weights_fine_tune_on_other_classes(mural_root, tmp_path, monkeypatch):
    monkeypatch.setattr(detection, "MAX_CALIBRATION_TILE_COUNT", 2)
    model = fine_tune_weights(RELEASE_WEIGHTS_PATH, RECIPE, mural_root, tmp_path)
    assert model.metadata.classes == ("salt",)
    assert model.predict_tile(np.zeros((128, 128, 3), np.uint8), 0.5).scores.shape == (1, 128, 128)
    assert model.metadata.properties["recipe"] == RECIPE


def test_fine_tuning_keeps_the_encoder(foundation_weights_path, mural_root, tmp_path):
    recipe_text = RECIPE.replace("tile_px = 128", "tile_px = 128, int8 = false")
    model = fine_tune_weights(foundation_weights_path, recipe_text, mural_root, tmp_path)
    assert "features_context" in model.metadata.properties["features"]
    assert model.predict_tile(np.zeros((128, 128, 3), np.uint8), 0.5).scores.shape == (1, 128, 128)


def test_evaluate_command_reports_on_the_held_out_images(mural_root, model_path, tmp_path):
    options = "--data", mural_root / "walls", "--rename", "0=crack", "--out", tmp_path
    run_mural_train("evaluate", model_path, *options)
    result = json.loads((tmp_path / "scores.json").read_text())
    metrics = result["classes"]["crack"]
    # The model detects the 3 central rows of the polygon's 18.
    assert (result["pictures"], metrics["mAP50"]) == (1, 0)
    assert (metrics["outline IoU"], metrics["area error"]) == pytest.approx((1 / 6, -5 / 6))
    assert metrics["centreline F1"] > 0.95
    assert {"confusion.png", "detections.png"} < {path.name for path in tmp_path.iterdir()}


def test_gradcam_is_higher_on_damage(mural_root):
    rgb, mask = read_image(mural_root / "murals/south.png"), read_image(mural_root / "falloff.png")
    heatmap = compute_gradcam(load_detector(RELEASE_WEIGHTS_PATH), rgb, use_box_head=False)[
        "falloff"
    ]
    assert heatmap[mask].mean() > 1.5 * heatmap[~mask].mean()


def test_gradcam_follows_the_context_if_only_it_affects_the_output(foundation_network, mural_root):
    torch.nn.init.zeros_(foundation_network.pixel_head.logits.weight)
    torch.nn.init.zeros_(foundation_network.pixel_head.logits.bias)
    rgb = read_image(mural_root / "murals/south.png")[:256, :256].copy()
    heatmap = compute_gradcam(foundation_network, rgb, use_box_head=False)["falloff"]
    logits = foundation_network.run_both_heads(torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255)[
        1
    ]
    assert np.corrcoef(heatmap.ravel(), logits[0, 1].detach().relu().ravel())[0, 1] > 0.95


def test_explain_command_writes_a_figure(foundation_weights_path, mural_root, tmp_path):
    options = "--out", tmp_path / "heatmaps.png", "--boxes"
    run_mural_train("explain", foundation_weights_path, mural_root / "intact.png", *options)
    assert Image.open(tmp_path / "heatmaps.png").width > 300
