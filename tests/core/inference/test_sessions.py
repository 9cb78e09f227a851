"""Device selection. CPU sessions of equal or differing models take the role of a GPU's."""

import math

import numpy as np
import pytest
from onnx import TensorProto, helper

from mural_core.inference import sessions
from mural_core.inference.model import FAST_MODEL_PATH, DetectionModel
from mural_core.inference.sessions import SessionRunner, create_session, generate_test_image
from support.factories import save_onnx_model

TEST_INPUTS = {"x": np.random.default_rng(0).uniform(0, 1, (1, 2, 8, 8)).astype(np.float32)}
CHANNEL_SCALES = np.float32([0.05, 100]).reshape(2, 1, 1)  # a rare class and a common one
CHECKERBOARD = np.indices((8, 8)).sum(0) % 2 * 2 - 1


@pytest.fixture
def create_scaling_session(tmp_path):
    def create(gain=1.0, width="width"):
        """Return a session that multiplies its input by `gain` and `CHANNEL_SCALES`."""
        path = save_onnx_model(
            tmp_path / "model.onnx",
            [helper.make_node("Mul", ["x", "gain"], ["y"])],
            helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 2, 8, width]),
            [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
            {"gain": np.float32(CHANNEL_SCALES * gain)},
            {},
        )
        return create_session(path.read_bytes())

    return create


@pytest.fixture
def create_runner(create_scaling_session):
    def create(*candidates, min_speedup=0):
        return SessionRunner(create_scaling_session(), candidates, lambda: TEST_INPUTS, min_speedup)

    return create


@pytest.mark.parametrize(
    ("gain", "expected_device"),
    [
        pytest.param(1 + 0.03 * CHECKERBOARD, "GPU", id="rounding errors"),
        pytest.param(1 + 0.15 * CHECKERBOARD, "CPU", id="large errors"),
        pytest.param(1.05, "CPU", id="bias"),
        pytest.param(np.reshape([0, 1], (2, 1, 1)), "CPU", id="rare class missing"),
        pytest.param(np.nan, "CPU", id="nan"),
    ],
)
def test_gpu_is_used_only_if_it_agrees_with_the_cpu(
    create_runner, create_scaling_session, gain, expected_device
):
    runner = create_runner(create_scaling_session(gain))
    expected = TEST_INPUTS["x"] * CHANNEL_SCALES * (gain if expected_device == "GPU" else 1)
    assert runner.run(TEST_INPUTS)[0] == pytest.approx(expected)
    assert runner.device == expected_device


def test_gpu_that_fails_its_test_is_skipped_for_the_next(create_runner, create_scaling_session):
    runner = create_runner(create_scaling_session(width=9), create_scaling_session(1.01))
    assert runner.run(TEST_INPUTS)[0] == pytest.approx(TEST_INPUTS["x"] * CHANNEL_SCALES * 1.01)


def test_slow_gpu_is_not_used(create_runner, create_scaling_session):
    assert create_runner(create_scaling_session(), min_speedup=math.inf).device == "CPU"


def test_cpu_takes_over_when_the_gpu_fails_during_a_run(create_runner, create_scaling_session):
    runner = create_runner(create_scaling_session(width=8))
    assert runner.device == "GPU"
    narrow_input = TEST_INPUTS["x"][..., :4]
    assert runner.run({"x": narrow_input})[0] == pytest.approx(narrow_input * CHANNEL_SCALES)
    assert runner.device == "CPU"


@pytest.mark.parametrize(
    ("is_valid_model", "device", "expected_count"),
    [(True, "", 1), (True, "CPU", 0), (False, "", 0)],
)
def test_provider_is_skipped_if_it_is_disabled_or_cannot_load_the_model(
    monkeypatch, capsys, model_path, is_valid_model, device, expected_count
):
    monkeypatch.setattr(sessions, "GPU_PROVIDERS", ("MissingProvider", sessions.CPU_PROVIDER))
    monkeypatch.setenv("MURAL_DEVICE", device)
    content = model_path.read_bytes() if is_valid_model else b"invalid"
    assert len(list(sessions.iter_gpu_sessions(content))) == expected_count
    assert not capsys.readouterr().out


def test_generated_image_activates_every_class():
    scores = DetectionModel(FAST_MODEL_PATH).predict_tile(generate_test_image(512, 512), 0.5).scores
    assert (scores > 127).mean((1, 2)).min() > 0.001
