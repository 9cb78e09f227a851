from itertools import count, repeat

import pytest
import torch
from torch import nn

from mural_training.trainers import checkpoints
from mural_training.trainers.loop import StepSettings, run_training_loop
from support.assertions import raises_mural_error


def train_linear_model(iterate_batches, input_count=1, **options):
    """Run SGD on losses whose gradients are the batch value and 100. Return weight and history."""
    module = nn.Linear(input_count, 1, bias=False)
    nn.init.zeros_(module.weight)
    history = run_training_loop(
        module,
        lambda batch, step: {
            "main": module.weight.sum() * batch,
            "extra": module.weight.sum() * 100,
        },
        iterate_batches,
        optimizers={"sgd": torch.optim.SGD(module.parameters(), lr=1)},
        **{"step_count": 4, "loss_names": ["main"]} | options,
    )
    return module.weight.item(), history


def test_step_settings_scale_the_update():
    weight, history = train_linear_model(
        lambda first_step: repeat(1.0),
        get_step_settings=lambda step: StepSettings({"sgd": [step + 1]}, {"main": 0.5}),
    )
    assert (weight, history) == (-5, [[0], [-0.5], [-1.5], [-3]])


def test_gradient_norm_is_clipped():
    weight, _ = train_linear_model(count, max_gradient_norm=2)
    assert weight == pytest.approx(-8)


def test_interrupted_run_resumes_at_the_next_batch(tmp_path, monkeypatch):
    def interrupt_at_step_two(first_step):
        yield from range(first_step, 2)
        raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SAVE_INTERVAL_S", 0)
    with pytest.raises(KeyboardInterrupt):
        train_linear_model(interrupt_at_step_two, checkpoint_path=tmp_path / "run.pt")
    assert train_linear_model(count, checkpoint_path=tmp_path / "run.pt") == train_linear_model(
        count
    )


def test_checkpoint_of_another_network_is_rejected(tmp_path):
    train_linear_model(count, checkpoint_path=tmp_path / "run.pt")
    with raises_mural_error("checkpoint_mismatch"):
        train_linear_model(count, input_count=2, checkpoint_path=tmp_path / "run.pt")
