"""Factories for ONNX models with analytically known outputs, and for rasters to run them on."""

import json
import warnings

import numpy as np
import onnx
import rasterio
import shapely
from onnx import TensorProto, helper, numpy_helper

# The grey levels that the threshold model classifies.
CRACK_GREY, PAINT_GREY, LOSS_GREY = 10, 150, 250


def save_onnx_model(path, nodes, graph_input, graph_outputs, constants, metadata):
    """Save a single-input graph to `path`, and return `path`."""
    initializers = [
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    ]
    graph = helper.make_graph(nodes, "test", [graph_input], graph_outputs, initializers)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def create_threshold_model(
    path, tile_px=64, overlap_px=16, dilation_px=0, min_area_px=1, stride_px=1, **metadata
):
    """Save a model that scores dark pixels as crack and light pixels as falloff.

    Args:
        dilation_px: The radius of a max filter applied to the scores.
        stride_px: The model samples only the first pixel of each square of this size.
        **metadata: Additional or overriding keys of the model's metadata.
    """
    pooling = {"kernel_shape": [2 * dilation_px + 1] * 2, "pads": [dilation_px] * 4}
    nodes = [
        helper.make_node("Cast", ["rgb"], ["float"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["float"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node(
            "Conv", ["planes", "weight", "bias"], ["sampled"], strides=[stride_px] * 2
        ),
        helper.make_node("Resize", ["sampled", "", "scales"], ["linear"]),
        helper.make_node("Clip", ["linear", "min_score", "max_score"], ["clipped"]),
        helper.make_node("MaxPool", ["clipped"], ["dilated"], **pooling),
        helper.make_node("Cast", ["dilated"], ["scores"], to=TensorProto.UINT8),
    ]
    # The crack score is 270 - 3 x grey, so 240 at CRACK_GREY.
    # The falloff score is 3 x grey - 546, so 204 at LOSS_GREY.
    constants = {
        "weight": np.float32([[-1] * 3, [1] * 3]).reshape(2, 3, 1, 1),
        "bias": np.float32([270, -546]),
        "scales": np.float32([1, 1, stride_px, stride_px]),
        "min_score": np.float32(0),
        "max_score": np.float32(255),
    }
    properties = {
        "classes": ["crack", "falloff"],
        "tile_px": tile_px,
        "overlap_px": overlap_px,
        "threshold": 0.5,
        "confidence": 0.5,
        "min_area_px": min_area_px,
    } | metadata
    rgb = helper.make_tensor_value_info("rgb", TensorProto.UINT8, [1, tile_px, tile_px, 3])
    scores = helper.make_tensor_value_info("scores", TensorProto.UINT8, [1, 2, tile_px, tile_px])
    return save_onnx_model(path, nodes, rgb, [scores], constants, {"mural": json.dumps(properties)})


def create_wall_image():
    """Return a 300 x 200 px image with a 200 x 5 crack and a 60 x 40 loss with a 20 x 10 hole."""
    image = np.full((200, 300), PAINT_GREY, np.uint8)
    image[20:25, 50:250] = CRACK_GREY
    image[100:140, 30:90] = LOSS_GREY
    image[110:120, 50:70] = PAINT_GREY
    return image


def write_raster(path, pixels, colormap=None, mask=None, colorinterp=None, **profile):
    """Write (H, W) or (bands, H, W) pixels in the format given by the suffix of `path`."""
    bands = pixels[None] if pixels.ndim == 2 else pixels
    count, height, width = bands.shape
    profile |= {"count": count, "height": height, "width": width, "dtype": bands.dtype}
    path.parent.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings(action="ignore"), rasterio.open(path, "w", **profile) as dataset:
        if colorinterp:
            dataset.colorinterp = colorinterp
        dataset.write(bands)
        if colormap:
            dataset.write_colormap(1, colormap)
        if mask is not None:
            dataset.write_mask(mask)
    return path


def create_mm_box(left, top, right, bottom):
    """Return a pixel box in the catalog coordinates of a wall surveyed at 1 mm per pixel."""
    return shapely.box(left / 1000, -bottom / 1000, right / 1000, -top / 1000)
