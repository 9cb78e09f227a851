"""The parameter count, FLOPs and latency of an exported detector."""

import math
import time
from pathlib import Path

import numpy as np
import onnx
import onnxslim
from onnxruntime.tools.onnx_model_utils import make_input_shape_fixed

from mural_core.inference.model import DetectionModel
from mural_training.export.detection import ENCODER_SCOPE

TIMING_RUN_COUNT = 7


def profile_model(path: Path, model: DetectionModel) -> dict[str, float]:
    """Return the cost of one tile for `model`, loaded from `path`. Latency is CPU time."""
    proto, tile_shape = onnx.load(path), model.metadata.tile_shape
    if model.metadata.has_dynamic_input:
        make_input_shape_fixed(proto.graph, "rgb", [1, *tile_shape, 3])
        proto = onnxslim.slim(proto)
    graph = onnx.shape_inference.infer_shapes(proto, data_prop=True).graph
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer} | {
        value.name: [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]
        for value in (*graph.value_info, *graph.output)
    }
    constant_names = {tensor.name for tensor in graph.initializer}
    parameter_count = multiply_count = 0
    for node in graph.node:
        if node.op_type == "Conv":
            parameter_count += sum(math.prod(shapes[name]) for name in node.input[1:])
            multiply_count += math.prod(shapes[node.output[0]] + shapes[node.input[1]][1:])
        elif node.op_type in ("MatMul", "MatMulInteger", "Gemm"):
            multiply_count += math.prod(shapes[node.output[0]]) * shapes[node.input[0]][-1]
            # Outside the encoder, a constant matrix assembles kernels, which their Conv counts.
            if node.name.startswith(ENCODER_SCOPE) and node.input[1] in constant_names:
                parameter_count += math.prod(shapes[node.input[1]])
    tile = np.random.default_rng(0).integers(0, 256, (*tile_shape, 3), np.uint8)
    durations_s = []
    for _ in range(TIMING_RUN_COUNT):
        start_time = time.process_time()
        model.predict_tile(tile, model.metadata.confidence)
        durations_s.append(time.process_time() - start_time)
    return {
        "tile_px": tile_shape[0],
        "parameters": parameter_count,
        "GFLOPs": 2 * multiply_count / 1e9,
        "latency_ms": float(np.median(durations_s)) * 1000,
    }
