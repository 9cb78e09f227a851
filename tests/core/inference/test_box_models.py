"""Box-only models. The training tests run real ultralytics exports."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import mural_core
from mural_core.inference.yolo_decoding import decode_boxes
from support.assertions import raises_mural_error
from support.commands import run_mural
from support.factories import LOSS_GREY, PAINT_GREY, save_onnx_model, write_raster


def create_box_model(path, is_end_to_end=True, **metadata):
    """Save a model in ultralytics format that outputs the bounding box of the light pixels."""
    nodes = [
        helper.make_node("Greater", ["images", "threshold"], ["is_light"]),
        helper.make_node("Cast", ["is_light"], ["mask"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["mask", "coordinates"], ["masked"]),
        helper.make_node("ReduceMax", ["masked"], ["maxima"], axes=[1, 2, 3], keepdims=0),
        helper.make_node("MatMul", ["maxima", "weights"], ["product"]),
        helper.make_node("Add", ["product", "bias"], ["row"]),
        helper.make_node("Reshape", ["row", "shape"], ["output0"]),
    ]
    y, x = np.mgrid[:64, :64]
    # The maxima are 64 - x0, 64 - y0, x1, y1 and whether any pixel is light.
    coordinates = np.float32([64 - x, 64 - y, x + 1, y + 1, np.ones_like(x)])[:, None]
    affine = np.float32(np.r_[np.diag([-1, -1, 1, 1, 0.75, 0])[:5], [[64, 64, 0, 0, 0, 1]]])
    if not is_end_to_end:
        x0, y0, x1, y1, score, _ = affine.T
        affine = np.c_[(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, 0 * score, score]
    shape = [1, 1, 6] if is_end_to_end else [1, 6, 1]
    constants = {
        "threshold": np.float32(0.9),
        "coordinates": coordinates,
        "weights": affine[:5],
        "bias": affine[5],
        "shape": shape,
    }
    images = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 64, 64])
    output = helper.make_tensor_value_info("output0", TensorProto.FLOAT, shape)
    defaults = {"names": "{0: 'Crack', 1: 'Falloff'}", "imgsz": "[64, 64]", "task": "detect"}
    return save_onnx_model(path, nodes, images, [output], constants, defaults | metadata)


@pytest.mark.parametrize("is_end_to_end", [True, False])
@pytest.mark.parametrize("offset", [0, 13, 47, 55])
def test_boxes_are_merged_across_tiles(tmp_path, run_detect, is_end_to_end, offset):
    image = np.full((330, 400), PAINT_GREY, np.uint8)
    np.fill_diagonal(image[offset : offset + 200, 5:], LOSS_GREY)
    image[offset : offset + 6, 320:326] = LOSS_GREY
    model_path = create_box_model(tmp_path / "model.onnx", is_end_to_end)
    findings = run_detect(write_raster(tmp_path / "wall.png", image), model=model_path)
    assert [geometry.bounds for geometry in findings.geometry] == [
        (5, -offset - 200, 205, -offset),
        (320, -offset - 6, 326, -offset),
    ]
    assert list(findings.area_px) == [40_000, 36]
    attributes = zip(findings["class"], findings.confidence, findings["shape"], strict=True)
    assert set(attributes) == {("falloff", 0.75, "box")}


def test_area_report_flags_box_findings(tmp_path, run_detect, catalog):
    model_path = create_box_model(tmp_path / "model.onnx", names="{0: 'x', 1: 'Crack'}")
    run_detect(model=model_path, pixel_size="1mm")
    rows = mural_core.area(catalog)
    assert list(rows.boxes) == [1, 1]
    assert rows.length_m.isna().all()
    assert "Areas are of boxes" in run_mural("area", catalog).stdout


def test_non_maximum_suppression_is_per_class():
    anchors = np.float32(
        [[20, 20, 10, 10, 0.9, 0], [21, 20, 10, 10, 0.8, 0], [20, 20, 10, 10, 0, 0.7]]
    )
    expected = np.array([[15, 15, 25, 25, 0.9, 0], [15, 15, 25, 25, 0.7, 1]])
    assert decode_boxes(anchors.T, 2, 0, 0.25) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metadata", "expected_cause"),
    [({"task": "pose"}, "pose"), ({"imgsz": "[32, 32]"}, "[1, 3, 32, 32]"), ({"names": "{"}, "{")],
)
def test_unsupported_model_is_rejected(tmp_path, run_detect, metadata, expected_cause):
    with raises_mural_error("model_invalid") as caught:
        run_detect(model=create_box_model(tmp_path / "model.onnx", **metadata))
    assert expected_cause in str(caught.value.parameters["cause"])
