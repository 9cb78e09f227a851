"""Extraction of a model's frozen features, and insertion of a linear correction into its graph."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.inference.metadata import METADATA_KEY
from mural_core.inference.model import DetectionModel
from mural_core.inference.onnx_graph import (
    CELL_PX,
    add_node,
    add_score_output,
    build_cell_kernel,
    quantize_weights,
    remove_score_output,
)
from mural_core.inference.sessions import create_session

MAX_LOGIT = 20
SHAPE_PROBE_PX = 128  # the input size that reveals the channel counts and strides
CHANNEL_MULTIPLE = 4  # int8 kernels take twice as long with fewer channels


@dataclass(frozen=True)
class LogitCorrection:
    """Adds `weights @ (features - mean) + biases` to the logits. `weights` is (classes, F)."""

    weights: np.ndarray
    mean: np.ndarray
    biases: np.ndarray


class ModelAdapter:
    """Wraps a model whose metadata names the tensors of its logits and features.

    Raises:
        MuralError: The metadata names no features.
    """

    def __init__(self, model: DetectionModel) -> None:
        properties = model.metadata.properties
        if "features" not in properties:
            raise MuralError(
                "model_not_adaptable",
                localize(
                    "{model} cannot be taught, because it exposes no features. Start from the "
                    "bundled model, or from an outline model exported by mural-train.",
                    model=model.name,
                ),
            )
        self.model = model
        self._logits_name: str = properties["logits"]
        self._feature_names: list[str] = properties["features"]
        proto = onnx.load_from_string(model.content)
        del proto.graph.output[:]
        for name in (self._logits_name, *self._feature_names):
            proto.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
        self._session = create_session(proto.SerializeToString())

    def extract_features(self, rgb: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return a tile's (classes, 4, 4, h, w) logits and (C, h, w) feature maps, finest first."""
        outputs = self._session.run(None, {"rgb": rgb[None]})
        logits, *feature_maps = (output[0] for output in outputs)
        return logits.reshape(-1, CELL_PX, CELL_PX, *logits.shape[1:]), feature_maps

    def build_corrected_model(
        self, correction: LogitCorrection, properties: dict[str, Any]
    ) -> bytes:
        """Return the serialized model with `correction` applied and `properties` in its metadata.

        `correction` may have more classes than the model. Their original logits count as zero.
        """
        proto, metadata = onnx.load_from_string(self.model.content), self.model.metadata
        remove_score_output(proto, self._logits_name)
        shape = (SHAPE_PROBE_PX,) * 2 if metadata.has_dynamic_input else metadata.tile_shape
        logits, feature_maps = self.extract_features(np.zeros((*shape, 3), np.uint8))
        class_count = len(correction.weights)
        padding = (0, -class_count % CHANNEL_MULTIPLE)
        weights = np.pad(correction.weights, (padding, (0, 0)))
        biases = np.pad(correction.biases, padding)
        weights_by_map = np.split(weights, np.cumsum([len(m) for m in feature_maps])[:-1], 1)
        # Use the quantized weights, whose rounding errors would otherwise bias every pixel alike.
        dequantized = np.hstack([np.multiply(*quantize_weights(w)) for w in weights_by_map])
        biases -= dequantized @ correction.mean

        # Each map is projected to one channel per class before it is upsampled to the finest.
        delta: Any = biases[None, :, None, None].astype(np.float32)
        levels = list(zip(self._feature_names, weights_by_map, feature_maps, strict=True))
        for name, map_weights, feature_map in reversed(levels):
            projected = _add_quantized_conv(proto, name, map_weights[..., None, None])
            upsampled = _add_resize(proto, projected, logits.shape[-1] / feature_map.shape[-1])
            delta = add_node(proto, "Add", upsampled, delta)

        base_logits = self._logits_name
        if new_channel_count := (class_count - len(logits)) * CELL_PX**2:
            pads = np.array([0] * 5 + [new_channel_count, 0, 0])
            base_logits = _add_quantization(proto, add_node(proto, "Pad", base_logits, pads))
        pixel_delta = _add_subpixel_upsampling(proto, delta, np.eye(class_count, len(weights)))
        logits_name = _add_quantization(proto, add_node(proto, "Add", base_logits, pixel_delta))
        add_score_output(proto, logits_name, class_count)
        merged_properties = metadata.properties | properties | {"logits": logits_name}
        helper.set_model_props(proto, {METADATA_KEY: json.dumps(merged_properties)})
        return proto.SerializeToString()


def _add_quantization(proto: onnx.ModelProto, logits_name: str) -> str:
    """Add a quantize-dequantize pair, which lets ONNX Runtime run adjacent nodes in 8 bits."""
    scale, zero_point = np.float32(MAX_LOGIT / 127), np.uint8(128)
    quantized = add_node(proto, "QuantizeLinear", logits_name, scale, zero_point)
    return add_node(proto, "DequantizeLinear", quantized, scale, zero_point)


def _add_quantized_conv(proto: onnx.ModelProto, input_name: str, kernel: np.ndarray) -> str:
    quantized, scales = quantize_weights(kernel.reshape(len(kernel), -1))
    inputs = quantized.reshape(kernel.shape), scales[:, 0], np.zeros(len(scales), np.int8)
    weights_name = add_node(proto, "DequantizeLinear", *inputs, axis=0)
    return _add_quantization(proto, add_node(proto, "Conv", input_name, weights_name))


def _add_subpixel_upsampling(
    proto: onnx.ModelProto, input_name: str, channel_selection: np.ndarray
) -> str:
    """Upsample bilinearly into the layout of the logits: one channel per pixel of a cell.

    `channel_selection` is the (output classes, input channels) matrix that drops padding channels.
    """
    padded = add_node(proto, "Pad", input_name, np.array([0, 0, 1, 1] * 2), mode="edge")
    kernel = build_cell_kernel(channel_selection)
    return _add_quantized_conv(proto, _add_quantization(proto, padded), kernel)


def _add_resize(proto: onnx.ModelProto, input_name: str, factor: float) -> str:
    if factor == 1:
        return input_name
    scales = np.array([1, 1, factor, factor], np.float32)
    return add_node(proto, "Resize", input_name, "", scales, mode="linear")
