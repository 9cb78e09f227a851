"""A mural recipe, end to end on generated images."""

import json

import numpy as np
import pytest
import torch

from mural_training import FALLOFF
from mural_training.datasets.mural_labels import read_mural_labels
from mural_training.evaluation.point_metrics import predict_point_logits, score_points
from mural_training.export.weights import load_detector
from mural_training.pipelines import murals
from mural_training.recipes.detection import load_detection_recipe
from mural_training.samplers import patches
from mural_training.trainers import checkpoints
from mural_training.trainers.detection import train_detector
from support.mural_data import MURAL_RECIPE, RANDOM_POINT_COUNT, read_image, truncate_encoder
from support.training import RELEASE_WEIGHTS_PATH, run_mural_train


@pytest.fixture(scope="module")
def run_directory(mural_root, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    options = "--data", mural_root, "--out", directory, "--hold-out", "north"
    options += "--start", RELEASE_WEIGHTS_PATH, "--teacher", RELEASE_WEIGHTS_PATH
    with truncate_encoder(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(patches, "INITIAL_GROUP_COUNT", 2)
        result = run_mural_train("train", mural_root / "recipe.toml", *options)
    assert result.stdout.splitlines()[-1] == str(directory / "validation.json")
    return directory


def test_hold_out_scores_the_fold_and_exports_nothing(run_directory):
    scores = json.loads((run_directory / "validation.json").read_text())
    assert scores["point_count"] == RANDOM_POINT_COUNT
    assert scores["iou"] > 0.5
    assert not list(run_directory.glob("*.onnx"))


def test_teacher_labels_only_the_training_images(run_directory):
    names = sorted(path.stem for path in run_directory.glob("teacher-labels/*"))
    assert names == ["intact.png", "murals-east.png", "murals-south.png"]


def test_teacher_labels_match_the_true_mask(mural_root, run_directory):
    actual = np.load(run_directory / "teacher-labels/murals-south.png.npy")[FALLOFF] > 127
    expected = read_image(mural_root / "falloff.png")
    assert (actual & expected).sum() / (actual | expected).sum() > 0.7


def test_context_branch_is_trained(run_directory, shallow_encoder):
    network = load_detector(run_directory / "yolo-mural.pt")
    assert network.context_branch.output.weight.any()


def test_saved_weights_are_calibrated_on_the_training_points(
    mural_root, run_directory, shallow_encoder
):
    labels = read_mural_labels([], [mural_root / "random.json"], mural_root)
    del labels[mural_root / "murals/north.png"]
    points = predict_point_logits(load_detector(run_directory / "yolo-mural.pt").eval(), labels)
    scores = score_points(points)
    # Rounding the weights to float16 can move the point nearest to the threshold.
    assert scores["area_ratio"] == pytest.approx(1, abs=1.01 / scores["loss_point_count"])


def test_held_out_mural_is_not_read_for_training(mural_root, tmp_path, monkeypatch):
    paths = []
    monkeypatch.setattr(murals, "read_rgb", lambda path: paths.append(path) or read_image(path))
    recipe = load_detection_recipe(mural_root / "recipe.toml", mural_root, "north")
    murals.MuralTraining(recipe, tmp_path).load_sampler()
    assert {path.stem for path in paths} == {"south", "intact"}


def test_resumed_run_gives_identical_weights(mural_root, tmp_path, monkeypatch):
    (tmp_path / "recipe.toml").write_text(MURAL_RECIPE.replace("foundation", "laptop"))
    recipe = load_detection_recipe(tmp_path / "recipe.toml", mural_root)
    crop_sampler = murals.MuralTraining(recipe, tmp_path).load_sampler()
    monkeypatch.setattr(checkpoints, "SAVE_INTERVAL_S", 0)
    monkeypatch.setattr(patches, "INITIAL_GROUP_COUNT", 2)

    def run_training(checkpoint_name, interrupted_step=None):
        sampler = patches.PatchSampler(crop_sampler, None)

        def sample_batch(step, stage):
            if step == interrupted_step:
                raise KeyboardInterrupt
            return sampler.sample_batch(step, stage)

        network = load_detector(RELEASE_WEIGHTS_PATH)
        train_detector(recipe, sample_batch, tmp_path / checkpoint_name, network)
        return network.state_dict()

    with pytest.raises(KeyboardInterrupt):
        run_training("resumed.pt", interrupted_step=3)
    assert len(torch.load(tmp_path / "resumed.pt")["losses"]) == 3
    torch.testing.assert_close(run_training("resumed.pt"), run_training("whole.pt"), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--hold-out", "other"], "No label file names a training mural"),
        (["--hold-out", "north"], "have no random points"),
    ],
)
def test_missing_labels_are_reported_before_training(
    mural_root, tmp_path, shallow_encoder, options, expected_message
):
    path = tmp_path / "recipe.toml"
    path.write_text(MURAL_RECIPE.replace('["random.json"]', "[]"))
    arguments = path, "--data", mural_root, "--out", tmp_path, *options
    assert expected_message in run_mural_train("train", *arguments, expected_exit_code=1).stderr
