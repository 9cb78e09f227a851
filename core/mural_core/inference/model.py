"""Loading and running of ONNX detection models: native ones and ultralytics exports."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

from mural_core.base.constants import MODELS_DIRECTORY
from mural_core.base.errors import MuralError
from mural_core.base.i18n import LocalizedText, localize
from mural_core.inference.metadata import (
    METADATA_KEY,
    ModelFormatError,
    ModelMetadata,
    parse_native_metadata,
    parse_ultralytics_metadata,
)
from mural_core.inference.sessions import (
    Inputs,
    SessionRunner,
    create_session,
    generate_test_image,
    iter_gpu_sessions,
)
from mural_core.inference.yolo_decoding import (
    EMPTY_BOXES,
    Decoder,
    Prediction,
    decode_detect_outputs,
    decode_score_outputs,
    decode_segment_outputs,
)

BUNDLED_MODEL_PATH = MODELS_DIRECTORY / "yolo-mural.onnx"
FAST_MODEL_NAME, FAST_MODEL_PATH = "fast", MODELS_DIRECTORY / "yolo-mural-fast.onnx"
INPUT_DTYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(uint8)": np.uint8,
}
# The decoder for each supported combination of output ranks.
NATIVE_DECODERS: dict[tuple[int, ...], Decoder] = {
    (4,): decode_score_outputs,
    (4, 3): decode_score_outputs,
    (3,): decode_detect_outputs,
}
ULTRALYTICS_DECODERS: dict[tuple[int, ...], Decoder] = {
    (3,): decode_detect_outputs,
    (3, 4): decode_segment_outputs,
}


class DetectionModel:
    """A loaded detection model. `predict_tile` is thread-safe and uses one core per call.

    Args:
        path: The ONNX file, or `FAST_MODEL_NAME` for the small bundled model.
        content: The serialized model. If given, `path` is not read.

    Attributes:
        name: The file name.
        checksum: The SHA-256 of `content`.
        metadata: The classes, tiling and thresholds.

    Raises:
        MuralError: The file is missing, is not ONNX, or is in no supported format.
    """

    def __init__(self, path: Path = BUNDLED_MODEL_PATH, content: bytes | None = None) -> None:
        path = FAST_MODEL_PATH if path == Path(FAST_MODEL_NAME) else path
        if content is None and not path.is_file():
            raise MuralError(
                "model_not_found",
                localize("The model {path} does not exist. Check the path.", path=path),
            )
        self.content = path.read_bytes() if content is None else content
        self.name, self.checksum = path.name, hashlib.sha256(self.content).hexdigest()
        try:
            session = create_session(self.content)
        except Exception as error:  # ONNX Runtime's exceptions have no narrower base class
            raise MuralError(
                "model_unreadable",
                localize(
                    "{path} is not a readable ONNX model ({cause}). Export it again with "
                    "format=onnx.",
                    path=path,
                    cause=str(error).splitlines()[0],
                ),
            ) from error
        try:
            self._format = _detect_format(session)
        except (KeyError, ValueError, SyntaxError, TypeError, IndexError) as error:
            raise MuralError(
                "model_invalid",
                localize(
                    "{path} is not a damage model: {cause}. Use a model from mural-train, or an "
                    "ultralytics detect or segment export with batch=1.",
                    path=path,
                    cause=_describe_format_error(error),
                ),
            ) from error
        self.metadata = self._format.metadata
        self._input_name = session.get_inputs()[0].name
        self._runner = SessionRunner(
            session,
            iter_gpu_sessions(self.content),
            lambda: self._build_inputs(generate_test_image(*self.metadata.tile_shape)),
        )

    @property
    def device(self) -> str:
        """`GPU` or `CPU`."""
        return self._runner.device

    def predict_tile(self, rgb: np.ndarray, threshold: float) -> Prediction:
        """Run the network on an (H, W, 3) uint8 tile, dropping instances below `threshold`."""
        outputs = self._runner.run(self._build_inputs(rgb))
        return self._format.decode([output[0] for output in outputs], self.metadata, threshold)

    def create_empty_prediction(self) -> Prediction:
        """Return the prediction for the core of a tile that has no valid pixel."""
        if self.metadata.is_box_only:
            return Prediction(None, EMPTY_BOXES)
        shape = (len(self.metadata.classes), *self.metadata.core_shape)
        return Prediction(np.zeros(shape, np.uint8), EMPTY_BOXES)

    def _build_inputs(self, rgb: np.ndarray) -> Inputs:
        return {self._input_name: self._format.preprocess(rgb[None])}


@dataclass(frozen=True)
class _ModelFormat:
    """Everything that depends on the format. `preprocess` takes a (1, H, W, 3) uint8 batch."""

    metadata: ModelMetadata
    preprocess: Callable[[np.ndarray], np.ndarray]
    decode: Decoder


def _detect_format(session: onnxruntime.InferenceSession) -> _ModelFormat:
    onnx_metadata = session.get_modelmeta().custom_metadata_map
    (graph_input,) = session.get_inputs()
    if graph_input.type not in INPUT_DTYPES:
        raise ModelFormatError(localize("its input type is {type}", type=graph_input.type))
    output_ranks = tuple(len(output.shape) for output in session.get_outputs())
    load_format = _load_native_format if METADATA_KEY in onnx_metadata else _load_ultralytics_format
    return load_format(onnx_metadata, graph_input, output_ranks)


def _load_native_format(
    onnx_metadata: dict[str, str], graph_input: onnxruntime.NodeArg, output_ranks: tuple[int, ...]
) -> _ModelFormat:
    has_dynamic_input = isinstance(graph_input.shape[1], str)
    metadata = parse_native_metadata(onnx_metadata, has_dynamic_input, output_ranks == (3,))
    _check_input_shape(graph_input.shape, [1, *metadata.tile_shape, 3])
    return _ModelFormat(metadata, np.asarray, _select_decoder(NATIVE_DECODERS, output_ranks))


def _load_ultralytics_format(
    onnx_metadata: dict[str, str], graph_input: onnxruntime.NodeArg, output_ranks: tuple[int, ...]
) -> _ModelFormat:
    dtype = INPUT_DTYPES[graph_input.type]
    metadata = parse_ultralytics_metadata(onnx_metadata, output_ranks == (3,))
    _check_input_shape(graph_input.shape, [1, 3, *metadata.tile_shape])

    def normalize_batch(batch: np.ndarray) -> np.ndarray:
        return (batch.transpose(0, 3, 1, 2) / np.float32(255)).astype(dtype, "C")

    decoder = _select_decoder(ULTRALYTICS_DECODERS, output_ranks)
    return _ModelFormat(metadata, normalize_batch, decoder)


def _check_input_shape(shape: list[int | str], expected_shape: list[int]) -> None:
    for size, expected_size in zip(shape, expected_shape, strict=True):
        if isinstance(size, int) and size != expected_size:
            raise ModelFormatError(
                localize(
                    "its input shape is {shape}, not {expected_shape}",
                    shape=shape,
                    expected_shape=expected_shape,
                )
            )


def _select_decoder(
    decoders: dict[tuple[int, ...], Decoder], output_ranks: tuple[int, ...]
) -> Decoder:
    if output_ranks not in decoders:
        raise ModelFormatError(
            localize("its outputs have {ranks} dimensions", ranks=list(output_ranks))
        )
    return decoders[output_ranks]


def _describe_format_error(error: Exception) -> LocalizedText | str:
    if isinstance(error, ModelFormatError):
        return error.text
    if isinstance(error, KeyError):
        return localize("it lacks {key}", key=str(error))
    return str(error)
