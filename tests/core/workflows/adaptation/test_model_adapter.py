import cv2
import numpy as np
import pytest

from mural_core.inference.model import BUNDLED_MODEL_PATH, FAST_MODEL_PATH, DetectionModel
from mural_core.inference.sessions import generate_test_image
from mural_core.workflows.adaptation.model_adapter import MAX_LOGIT, LogitCorrection, ModelAdapter

TILE_SHAPE = (256, 256)


def convert_cells_to_pixels(cell_logits):
    return cell_logits.transpose(0, 3, 1, 4, 2).reshape(-1, *TILE_SHAPE)


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(BUNDLED_MODEL_PATH, id="default"),
        pytest.param(
            FAST_MODEL_PATH,
            id="fast",
            marks=pytest.mark.xfail(
                strict=True,
                raises=AssertionError,
                reason="the int8 logits of a new class are up to 0.55 from the exact correction",
            ),
        ),
    ],
)
def test_corrected_graph_adds_exactly_the_correction(path):
    adapter, tile = ModelAdapter(DetectionModel(path)), generate_test_image(*TILE_SHAPE)
    base_logits, feature_maps = adapter.extract_features(tile)
    weights = np.zeros((4, sum(map(len, feature_maps))), np.float32)
    weights[2, 5] = weights[3, -1] = 0.5  # a channel of the finest map, and one of the coarsest
    correction = LogitCorrection(weights, np.zeros(weights.shape[1]), np.float32([0, 2, -1, -1]))
    content = adapter.build_corrected_model(
        correction, {"classes": ["crack", "falloff", "soot", "salt"]}
    )
    corrected = DetectionModel(content=content)
    logits = convert_cells_to_pixels(ModelAdapter(corrected).extract_features(tile)[0])
    expected = convert_cells_to_pixels(base_logits) + np.reshape([0, 2], (2, 1, 1))
    assert np.abs(logits[:2] - expected.clip(-MAX_LOGIT, MAX_LOGIT)).max() < 0.3
    channels = feature_maps[0][5], feature_maps[-1][-1]
    expected_new = [cv2.resize(0.5 * channel - 1, TILE_SHAPE) for channel in channels]
    assert np.abs(logits[2:] - expected_new).max() < 0.4
    scores = corrected.predict_tile(tile, 0.5).scores
    assert np.abs(scores - 255 / (1 + np.exp(-logits))).max() <= 1
