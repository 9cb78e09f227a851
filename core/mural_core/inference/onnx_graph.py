"""Editing of ONNX graphs, shared by model export and model adaptation."""

from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

CELL_PX = 4  # the stride of the logits tensor
MAX_QUANTIZED_WEIGHT = 64  # larger weights overflow the int8 products on a CPU without VNNI
SCORES_NAME, BOXES_NAME = "scores", "boxes"


def build_cell_kernel(channel_selection: np.ndarray) -> np.ndarray:
    """Return the 3 x 3 kernel that interpolates a value per cell to each pixel of the cell.

    `channel_selection` is (classes, input channels). The result is (classes x 16, channels, 3, 3).
    """
    offsets = (np.arange(CELL_PX) + 0.5) / CELL_PX - 0.5
    weights = np.maximum(1 - np.abs(offsets[:, None] - (-1, 0, 1)), 0)
    kernel = np.einsum("cd,yi,xj->cyxdij", channel_selection, weights, weights)
    return kernel.reshape(-1, *kernel.shape[3:])


def add_node(
    model: onnx.ModelProto, op_type: str, *inputs: str | np.ndarray | np.generic, **attributes: Any
) -> str:
    """Append a node and return its output name. Each input is a tensor name or a constant."""
    existing_names = {node.name for node in model.graph.node}
    candidates = (f"added_{number}" for number in count(len(model.graph.node)))
    name = next(candidate for candidate in candidates if candidate not in existing_names)
    input_names = []
    for index, value in enumerate(inputs):
        if isinstance(value, str):
            input_names.append(value)
        else:
            input_names.append(f"{name}_{index}")
            constant = numpy_helper.from_array(np.asarray(value), input_names[-1])
            model.graph.initializer.append(constant)
    model.graph.node.append(helper.make_node(op_type, input_names, [name], name, **attributes))
    return name


def quantize_weights(
    weights: np.ndarray, max_level: int = MAX_QUANTIZED_WEIGHT
) -> tuple[np.ndarray, np.ndarray]:
    """Quantize (N, K) weights symmetrically per row. Returns int8 values and (N, 1) scales."""
    scales = np.maximum(np.abs(weights).max(1, keepdims=True), 1e-6).astype(np.float32) / max_level
    return np.rint(weights / scales).astype(np.int8), scales


def add_score_output(model: onnx.ModelProto, logits_name: str, class_count: int) -> None:
    """Replace the graph outputs with `scores`, followed by `boxes` if that output exists.

    Args:
        model: Modified in place.
        logits_name: A (1, classes x 16, H / 4, W / 4) tensor: the logits of each 4 x 4 cell.
        class_count: The number of classes in the uint8 probabilities `scores`, (1, classes, H, W).
    """
    tensor = add_node(model, "Transpose", logits_name, perm=(0, 2, 3, 1))
    tensor = add_node(model, "Sigmoid", tensor)
    tensor = add_node(model, "QuantizeLinear", tensor, np.float32(1 / 255), np.uint8(0))
    # Equivalent to DepthToSpace, but copies cell rows instead of single bytes.
    for shape, axes in (((0, -1, CELL_PX), (0, 1, 3, 2, 4)), ((class_count, -1), (0, 2, 1, 3))):
        tensor = add_node(model, "Reshape", tensor, np.array((0, 0, *shape), np.int64))
        tensor = add_node(model, "Transpose", tensor, perm=axes)
    input_size = add_node(model, "Shape", model.graph.input[0].name, start=1, end=3)
    output_shape = add_node(model, "Concat", np.array([1, -1], np.int64), input_size, axis=0)
    add_node(model, "Reshape", tensor, output_shape)
    model.graph.node[-1].output[0] = SCORES_NAME
    box_outputs = [output for output in model.graph.output if output.name == BOXES_NAME]
    del model.graph.output[:]
    scores = helper.make_tensor_value_info(SCORES_NAME, TensorProto.UINT8, [None] * 4)
    model.graph.output.extend([scores, *box_outputs])


def remove_score_output(model: onnx.ModelProto, logits_name: str) -> None:
    """Undo `add_score_output`: remove what is needed only to compute `scores` from the logits."""
    graph = model.graph
    outputs = [output for output in graph.output if output.name != SCORES_NAME]
    required = _find_dependencies(graph, {logits_name, *(output.name for output in outputs)})
    obsolete = _find_dependencies(graph, {SCORES_NAME}) - required
    for index in reversed(range(len(graph.node))):
        if obsolete.issuperset(graph.node[index].output):
            del graph.node[index]
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name in obsolete:
            del graph.initializer[index]
    del graph.output[:]
    graph.output.extend(outputs)


def _find_dependencies(graph: onnx.GraphProto, tensor_names: set[str]) -> set[str]:
    """Return `tensor_names` and the names of all the tensors that they are computed from."""
    dependencies = set(tensor_names)
    for node in reversed(graph.node):  # ONNX nodes are sorted topologically
        if not dependencies.isdisjoint(node.output):
            dependencies.update(node.input)
    return dependencies
