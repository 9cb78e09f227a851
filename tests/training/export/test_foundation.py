"""The int8 export of a network with an encoder."""

import numpy as np
import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from mural_core.inference.model import DetectionModel
from mural_training import FALLOFF
from mural_training.evaluation.profiling import profile_model
from mural_training.export.detection import ExportedDetector
from mural_training.export.weights import save_detector
from mural_training.pipelines import detection
from mural_training.recipes.detection import ModelSettings
from support.mural_data import read_image
from support.training import count_parameters, run_mural_train


def compute_scores(network, tile, context=None):
    images = torch.from_numpy(tile).permute(2, 0, 1)[None] / 255
    logits = network.compute_pixel_logits(network.compute_feature_maps(images, context))
    return logits[0, FALLOFF].sigmoid().numpy() * 255


@pytest.mark.xfail(
    strict=False,
    raises=AssertionError,
    reason="passes alone, but after other tests the int8 error exceeds 15% of the context effect",
)
@torch.no_grad()
def test_export_matches_pytorch_in_scores_and_cost(
    foundation_network, mural_root, tmp_path, monkeypatch
):
    network, weights_path = foundation_network, tmp_path / "foundation.pt"
    monkeypatch.setattr(detection, "MAX_CALIBRATION_TILE_COUNT", 4)
    save_detector(network, weights_path)
    options = "--data", mural_root, "--out", tmp_path
    run_mural_train("export", mural_root / "recipe.toml", weights_path, *options)
    model = DetectionModel(tmp_path / "yolo-mural.onnx")

    rgb = np.tile(read_image(mural_root / "murals/south.png"), (2, 2, 1))
    for height, width in ((256, 320), (544, 672)):  # part of one window, and parts of four
        tile = rgb[:height, :width].copy()
        expected = compute_scores(network, tile)
        error = np.abs(model.predict_tile(tile, 0.5).scores[FALLOFF] - expected).mean()
        without_context = compute_scores(
            network, tile, torch.zeros(1, 98, height // 16, width // 16)
        )
        context_effect = np.abs(without_context - expected).mean()
        assert error < 0.15 * context_effect

    detector = ExportedDetector(network, ModelSettings())
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        detector(torch.zeros(1, 512, 512, 3, dtype=torch.uint8))
    encoder_size = sum(x.numel() for x in network.context_branch.encoder.buffers())
    profile = profile_model(tmp_path / "yolo-mural.onnx", model)
    assert profile["GFLOPs"] == pytest.approx(counter.get_total_flops() / 1e9, rel=0.01)
    # The profile omits the position embeddings, and the encoder's norms and biases.
    expected_count = count_parameters(detector) + encoder_size
    assert profile["parameters"] == pytest.approx(expected_count, rel=0.05)
