import numpy as np
import pytest
import torch

from mural_training.evaluation.point_metrics import (
    fit_logit_offset,
    predict_probabilities,
    score_points,
)


class RedChannelNetwork(torch.nn.Linear):
    """Outputs each pixel's red level as its probability."""

    def run_both_heads(self, images):
        return None, images[:, :1].logit(1e-4)


@pytest.mark.parametrize("logit_bias", [-4, 0, 3])
@pytest.mark.parametrize("loss_count", [1, 37, 250])
def test_calibration_equalizes_detected_and_true_counts(logit_bias, loss_count):
    is_loss = np.arange(500) < loss_count
    logits = np.random.default_rng(0).normal(logit_bias + 2.0 * is_loss)
    points = np.column_stack([logits, is_loss])
    assert (logits + fit_logit_offset(points) > 0).sum() == loss_count


def test_scores_match_reference_values():
    points = np.array([[2, 1], [1, 0], [3, 0], [-1, 1], [-2, 0]])
    expected = {"iou": 1 / 4, "area_ratio": 3 / 2, "loss_point_count": 2, "point_count": 5}
    assert score_points(points) == expected


def test_every_view_is_mapped_back_to_the_image():
    rgb = np.zeros((60, 100, 3), np.uint8)
    rgb[10:30, 60:90] = 255
    probabilities = predict_probabilities(RedChannelNetwork(1, 1), rgb, (1,) * 8)
    np.testing.assert_allclose(probabilities[0], rgb[..., 0] / 255, atol=0.01)
