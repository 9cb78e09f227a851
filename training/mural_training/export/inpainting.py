"""Export of an inpainting generator as an ONNX file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxslim
import torch
from onnx import helper, numpy_helper
from torch import Tensor

from mural_core.workflows.restoration.model import METADATA_KEY
from mural_training.export.onnx_file import trace_to_onnx, write_onnx
from mural_training.export.quantization import InputFeed, quantize_graph, round_weights
from mural_training.export.weights import load_generator

IMAGE_INPUT, MASK_INPUT, OUTPUT = "picture", "holes", "fill"
# `reach_px` is the largest hole depth that the generator fills reliably.
METADATA_BY_GENERATOR: dict[str, dict[str, Any]] = {
    "paper": {"name": "AOT-GAN", "tile_px": 640, "overlap_px": 128, "reach_px": 32},
    "laptop": {"name": "AOT-GAN for laptops", "tile_px": 864, "overlap_px": 96, "reach_px": 16},
}
QUANTIZED_OP_TYPES = ("Conv", "Add", "Mul", "Concat", "Relu", "Resize", "Sigmoid", "DepthToSpace")


def _store_weights_as_float16(graph: onnx.GraphProto) -> None:
    """Halve the file size. The runtime folds the Cast nodes when it loads the model."""
    for tensor in graph.initializer:
        name, values = tensor.name, numpy_helper.to_array(tensor)
        tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
        graph.node.insert(
            0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
        )


def _quantize_generator(model: onnx.ModelProto, feeds: list[InputFeed]) -> onnx.ModelProto:
    """Quantize the residual branch only. In int8, the smooth interpolation would show banding."""
    model = onnxslim.slim(model)
    names = [node.name for node in model.graph.node]
    residual_names = names[names.index("/stem/Conv") : names.index("/correction/Conv") + 1]
    return quantize_graph(model, feeds, QUANTIZED_OP_TYPES, residual_names)


def export_generator(
    weights_path: Path,
    path: Path,
    provenance: dict[str, Any],
    calibration_samples: Iterable[tuple[Tensor, Tensor]] = (),
) -> None:
    """Write the generator in `weights_path` as an ONNX file that the engine can run.

    Args:
        weights_path: A file from `save_generator`.
        path: The output file.
        provenance: Further metadata entries, such as the recipe text.
        calibration_samples: Representative images and hole masks. If there are any, a laptop
            generator is quantized to int8.
    """
    config, generator = load_generator(weights_path)
    metadata = METADATA_BY_GENERATOR[config.name]
    # The paper's gate is standardized over the window, so its window size must be constant.
    has_fixed_size = config.name == "paper"
    feeds = [
        {IMAGE_INPUT: image.numpy(), MASK_INPUT: hole_mask.numpy()}
        for image, hole_mask in (() if has_fixed_size else calibration_samples)
    ]
    round_weights(generator, feeds)
    size_px = metadata["tile_px"] if has_fixed_size else 64
    inputs = {
        IMAGE_INPUT: torch.zeros(1, 3, size_px, size_px),
        MASK_INPUT: torch.zeros(1, 1, size_px, size_px),
    }
    dynamic_axes = {name: {2: "height", 3: "width"} for name in (*inputs, OUTPUT)}
    with torch.no_grad():
        model = trace_to_onnx(generator, inputs, [OUTPUT], None if has_fixed_size else dynamic_axes)
    if feeds:
        model = _quantize_generator(model, feeds)
    else:
        _store_weights_as_float16(model.graph)
    write_onnx(model, path, METADATA_KEY, metadata | provenance)
