import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from mural_core.workflows.restoration.model import METADATA_KEY, InpaintingModel


@pytest.fixture(scope="session")
def averaging_model_path(tmp_path_factory):
    """A model that fills with the mean of the intact pixels within 12 px, and grey beyond."""
    horizontal, vertical = (
        {"kernel_shape": shape, "pads": [size // 2 for size in shape] * 2}
        for shape in ([1, 25], [25, 1])
    )
    nodes = [
        helper.make_node("Sub", ["one", "holes"], ["intact"]),
        helper.make_node("Mul", ["picture", "intact"], ["masked"]),
        helper.make_node("AveragePool", ["masked"], ["masked_row_mean"], **horizontal),
        helper.make_node("AveragePool", ["masked_row_mean"], ["masked_mean"], **vertical),
        helper.make_node("AveragePool", ["intact"], ["intact_row_mean"], **horizontal),
        helper.make_node("AveragePool", ["intact_row_mean"], ["intact_fraction"], **vertical),
        helper.make_node("Max", ["intact_fraction", "epsilon"], ["denominator"]),
        helper.make_node("Div", ["masked_mean", "denominator"], ["fill"]),
    ]
    *inputs, output = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, band_count, "height", "width"])
        for name, band_count in (("picture", 3), ("holes", 1), ("fill", 3))
    )
    constants = [
        numpy_helper.from_array(np.float32(value), name)
        for name, value in (("one", 1), ("epsilon", 1e-6))
    ]
    graph = helper.make_graph(nodes, "averaging", inputs, [output], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    metadata = {"name": "Averaging", "tile_px": 320, "overlap_px": 64, "reach_px": 8}
    helper.set_model_props(model, {METADATA_KEY: json.dumps(metadata)})
    onnx.save(model, path := tmp_path_factory.mktemp("inpainting_model") / "averaging.onnx")
    return path


@pytest.fixture(scope="session")
def averaging_model(averaging_model_path):
    return InpaintingModel(averaging_model_path)
