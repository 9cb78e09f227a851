"""ONNX Runtime sessions, and the selection of a GPU whose outputs agree with the CPU's."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import cv2
import numpy as np
import onnxruntime
from onnxruntime import InferenceSession

from mural_core.base.thread_pool import count_workers

CPU_PROVIDER = "CPUExecutionProvider"
GPU_PROVIDERS = ("CUDAExecutionProvider", "DmlExecutionProvider", "CoreMLExecutionProvider")
DEVICE_VARIABLE = "MURAL_DEVICE"
# Per output channel, relative to its mean magnitude on the CPU. Rounding differs between devices
# but averages out, whereas a bias changes the measured area.
MAX_RELATIVE_ERROR, MAX_RELATIVE_BIAS = 0.1, 0.02

Inputs = dict[str, np.ndarray]
Outputs = list[np.ndarray]

# DirectML does not support concurrent calls, even to different sessions. Serializing the calls
# also bounds the GPU memory of the other providers.
_gpu_lock = threading.Lock()


def create_session(content: bytes, provider: str = CPU_PROVIDER) -> InferenceSession:
    """Load a serialized ONNX model, with one CPU thread per call."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    # A memory pattern would retain one allocation per input shape, and DirectML forbids it.
    options.enable_mem_pattern = False
    onnxruntime.disable_telemetry_events()
    # ONNX Runtime's own fallback prints to standard output, which carries the JSON events.
    return InferenceSession(content, options, [provider], enable_fallback=False)


def iter_gpu_sessions(content: bytes) -> Iterator[InferenceSession]:
    """Yield a session for each GPU provider that loads the model, unless `MURAL_DEVICE` is cpu."""
    if os.environ.get(DEVICE_VARIABLE, "").strip().casefold() == "cpu":
        return
    available = onnxruntime.get_available_providers()
    for provider in (name for name in GPU_PROVIDERS if name in available):
        try:
            with _gpu_lock:
                session = create_session(content, provider)
        except Exception:  # ONNX Runtime's exceptions have no narrower base class
            continue
        if provider in session.get_providers():  # it is omitted if its libraries are missing
            yield session


class SessionRunner:
    """Runs a model on a GPU that passes a test, or else on the CPU. It is thread-safe.

    The device is selected on first use.

    Args:
        cpu_session: The reference, and the fallback if the GPU fails later.
        gpu_sessions: The candidates, in order of preference.
        create_test_inputs: Called only if there is a candidate.
        min_speedup: How many times faster than one CPU thread a candidate must be. Defaults to the
            number of worker threads, since a provider may run most of a graph on one CPU core.
    """

    def __init__(
        self,
        cpu_session: InferenceSession,
        gpu_sessions: Iterable[InferenceSession],
        create_test_inputs: Callable[[], Inputs],
        min_speedup: float | None = None,
    ) -> None:
        self._cpu_session, self._candidates = cpu_session, iter(gpu_sessions)
        self._create_test_inputs = create_test_inputs
        self._min_speedup = count_workers() if min_speedup is None else min_speedup
        self._gpu_session: InferenceSession | None = None
        self._selection_lock = threading.Lock()

    @property
    def device(self) -> str:
        """`GPU` or `CPU`."""
        return "GPU" if self._select_gpu_session() else "CPU"

    def run(self, inputs: Inputs) -> Outputs:
        if gpu_session := self._select_gpu_session():
            try:
                with _gpu_lock:
                    return gpu_session.run(None, inputs)
            except Exception:  # for example, out of GPU memory; an invalid input fails again below
                self._gpu_session = None
        return self._cpu_session.run(None, inputs)

    def _select_gpu_session(self) -> InferenceSession | None:
        with self._selection_lock:
            if session := next(filter(self._passes_test, self._candidates), None):
                self._gpu_session, self._candidates = session, iter(())
            return self._gpu_session

    def _passes_test(self, gpu_session: InferenceSession) -> bool:
        inputs = self._create_test_inputs()
        expected, cpu_duration_s = _time_run(self._cpu_session, inputs)
        with suppress(Exception), _gpu_lock:
            gpu_session.run(None, inputs)  # the first call compiles kernels
            actual, gpu_duration_s = _time_run(gpu_session, inputs)
            is_faster = gpu_duration_s * self._min_speedup <= cpu_duration_s
            pairs = zip(expected, actual, strict=True)
            return is_faster and all(_is_within_tolerance(*pair) for pair in pairs)
        return False


def generate_test_image(height: int, width: int) -> np.ndarray:
    """Return (H, W, 3) uint8 RGB with patterns that a damage model scores as cracks and losses."""
    rng = np.random.default_rng(0)
    colours = rng.uniform(40, 170, (height // 128 + 2, width // 128 + 2, 3)).astype(np.float32)
    rgb = cv2.resize(colours, (width, height))
    noise = cv2.GaussianBlur(rng.standard_normal((height, width), np.float32), (0, 0), 2)
    noise += 8 * cv2.GaussianBlur(noise, (0, 0), 12)
    rgb[noise > 1.2 * noise.std()] = (235, 222, 200)
    for start in rng.uniform(0, (width, height), (height * width // 40_000 + 1, 2)):
        steps = rng.normal(rng.normal(0, 3, 2), 3, (50, 2))
        cv2.polylines(rgb, [(start + steps.cumsum(0)).astype(np.int32)], False, (25, 20, 15), 2)
    return (rgb + rng.normal(0, 4, (height, width, 1))).clip(0, 255).astype(np.uint8)


def _time_run(session: InferenceSession, inputs: Inputs) -> tuple[Outputs, float]:
    start_time = time.perf_counter()
    return session.run(None, inputs), time.perf_counter() - start_time


def _is_within_tolerance(expected: np.ndarray, actual: np.ndarray) -> bool:
    """Compare one output channel by channel, so that a common class cannot mask a rare one."""
    if expected.shape != actual.shape:
        return False
    resolution = 1 if expected.dtype == np.uint8 else 1 / 255
    expected, actual = (a.reshape(a.shape[1], -1).astype(np.float32) for a in (expected, actual))
    if len(expected) > expected.shape[1]:  # an end-to-end detector outputs one row per box
        expected, actual = expected.T, actual.T
    errors, magnitudes = actual - expected, np.maximum(np.abs(expected).mean(1), resolution)
    return bool(
        (np.abs(errors).mean(1) <= MAX_RELATIVE_ERROR * magnitudes).all()
        and (np.abs(errors.mean(1)) <= MAX_RELATIVE_BIAS * magnitudes).all()
    )
