import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

from mural_core.workflows.restoration.model import InpaintingModel
from mural_training.datasets.inpainting_murals import read_mural
from mural_training.evaluation import inpainting
from mural_training.evaluation.image_metrics import (
    compute_region_masks,
    compute_region_metrics,
    summarize_metrics,
)
from mural_training.transforms.random_masks import read_mask_library
from support.commands import SHARED_DATA_DIRECTORY
from support.training import requires_shared_data


def measure_two_holes(first_damaged_row=100):
    """Score errors of 2 in a 4 x 100 px hole, and of 10 in a 40 x 40 px hole at row 40."""
    expected = np.full((100, 100, 3), 100, np.uint8)
    actual, (hole_mask, damage_mask) = expected.copy(), np.zeros((2, 100, 100), bool)
    for window, error in ((np.s_[10:14], 2), (np.s_[40:80, 30:70], 10)):
        hole_mask[window] = True
        actual[window] += error
    damage_mask[first_damaged_row:] = True
    metrics = compute_region_metrics(expected, actual, compute_region_masks(hole_mask, damage_mask))
    return metrics, peak_signal_noise_ratio(expected, actual)


def test_metrics_are_grouped_by_hole_width():
    metrics, _ = measure_two_holes()
    assert {name: values.mse for name, values in metrics.items()} == pytest.approx(
        {"whole picture": 16.16, "holes": 80.8, "holes to 8 px": 4, "wider holes": 100}
    )


def test_summary_matches_reference_values():
    metrics, expected_psnr = measure_two_holes()
    summary = summarize_metrics([metrics["whole picture"]])
    assert summary["PSNR"] == pytest.approx(expected_psnr)
    assert summary["MAE"] == pytest.approx((400 * 2 + 1600 * 10) / 1e4 / 255)


def test_metrics_exclude_real_damage():
    metrics, _ = measure_two_holes(first_damaged_row=30)
    assert metrics["holes"].mse == 4


@pytest.mark.parametrize("slope", [0, 0.4, -0.8])
def test_bundled_model_continues_a_line_across_a_crack(slope):
    rows, columns = np.mgrid[:96, :96]
    ink = np.clip(2.5 - np.abs(rows - 48 - slope * (columns - 48)) / np.hypot(1, slope), 0, 1)
    rgb = np.uint8((200, 170, 130) - ink[..., None] * (150, 135, 100))
    hole_mask = np.abs(columns - 48) < 7
    result = inpainting.inpaint_with_engine(
        InpaintingModel(), rgb * ~hole_mask[..., None], hole_mask
    )
    green = result[:, 48, 1]
    assert green[48] < 80 and green[:38].min() > 155 and green[58:].min() > 155


@requires_shared_data
def test_bundled_model_exceeds_biharmonic_by_one_decibel(monkeypatch):
    monkeypatch.setattr(inpainting, "CROP_PX", 256)
    model, gains_db = InpaintingModel(), []
    murals = [read_mural(path) for path in sorted(SHARED_DATA_DIRECTORY.glob("probes/dev/*.jpg"))]
    library = read_mask_library(sorted(SHARED_DATA_DIRECTORY.glob("holes/[0-9]*.png")), [])
    for kind, crop, hole_mask in inpainting.generate_test_cases(murals, library, 2):
        if kind == "damage":
            results = (
                inpainting.inpaint_with_engine(model, crop.rgb, hole_mask),
                inpainting.inpaint_with_biharmonic(crop.rgb, hole_mask),
            )
            model_psnr, baseline_psnr = (
                peak_signal_noise_ratio(crop.rgb[hole_mask], result[hole_mask])
                for result in results
            )
            gains_db.append(model_psnr - baseline_psnr)
    assert len(gains_db) > 15 and np.mean(gains_db) > 1
