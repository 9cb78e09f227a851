"""`mural-train restoration`, end to end on three synthetic images."""

import json

import pytest
import torch

from mural_training.export.weights import load_generator
from mural_training.samplers.inpainting import InpaintingSampler
from mural_training.trainers import checkpoints
from support.training import SMALL_INPAINTING_RECIPE, create_noise_image, run_mural_train


@pytest.fixture(scope="module")
def data_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("inpainting") / "壁画"
    (root / "cave 1").mkdir(parents=True)
    for seed, name in enumerate(("a.JPG", "b.png", "c.tif", "c.restored.tif")):
        create_noise_image(seed).save(root / "cave 1" / name)
    (root / "cave 1/notes.txt").write_text("not an image")
    root.with_name("recipe.toml").write_text(SMALL_INPAINTING_RECIPE)
    return root


def run_training(data_root, output_directory):
    options = "--data", data_root, "--out", output_directory
    run_mural_train("restoration", "train", data_root.with_name("recipe.toml"), *options)
    return output_directory


@pytest.fixture(scope="module")
def run_directory(data_root):
    return run_training(data_root, data_root.with_name("run"))


def test_resumed_run_gives_the_same_weights(data_root, run_directory, tmp_path, monkeypatch):
    sample_batch = InpaintingSampler.sample_batch

    def fail_at_step_five(sampler, step, stage):
        if step == 5:
            raise RuntimeError("interrupted")
        return sample_batch(sampler, step, stage)

    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="interrupted"):
        patch.setattr(checkpoints, "SAVE_INTERVAL_S", 0)
        patch.setattr(InpaintingSampler, "sample_batch", fail_at_step_five)
        run_training(data_root, tmp_path)
    assert len(torch.load(tmp_path / "checkpoint.pt")["losses"]) == 5
    _, actual = load_generator(run_training(data_root, tmp_path) / "aot-gan.pt")
    _, expected = load_generator(run_directory / "aot-gan.pt")
    assert expected.correction.weight.abs().max() > 0
    torch.testing.assert_close(actual.state_dict(), expected.state_dict())


def test_split_contains_only_source_images(run_directory):
    split = json.loads((run_directory / "split.json").read_text())
    assert (len(split["murals"]), len(split["scored_murals"])) == (2, 1)


def test_evaluate_command_compares_three_methods(data_root, run_directory, tmp_path):
    options = "--data", data_root, "--out", tmp_path
    result = run_mural_train("restoration", "evaluate", run_directory / "aot-gan.onnx", *options)
    assert "biharmonic" in result.stdout
    rows = json.loads((tmp_path / "scores.json").read_text())
    assert {row["method"] for row in rows} == {"AOT-GAN", "biharmonic", "Telea"}
    assert (tmp_path / "methods.png").exists() and (tmp_path / "restorations.png").exists()


def test_evaluate_command_rejects_another_directory(data_root, run_directory, tmp_path):
    arguments = run_directory / "aot-gan.onnx", "--data", data_root / "cave 1", "--out", tmp_path
    result = run_mural_train("restoration", "evaluate", *arguments, expected_exit_code=1)
    assert "--every-picture" in result.stderr
