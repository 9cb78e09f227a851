"""The motifs extension, in a real QGIS."""

import json
from pathlib import Path

import numpy as np
import pypdfium2
import pytest
from onnx import TensorProto, helper

from support.factories import (
    create_threshold_model,
    create_wall_image,
    save_onnx_model,
    write_raster,
)
from support.plugin.qgis_harness import (
    check_scenario,
    create_profile,
    list_scenarios,
    run_scenarios,
)

SCENARIO_SCRIPT = Path(__file__).with_name("scenarios.py")


def create_constant_motif_model(path):
    """A model that outputs two faces and a halo on the test wall, which it gets at 2x scale."""
    boxes = [(40, 90, 80, 130, 0.9, 0), (100, 10, 180, 30, 0.8, 0), (200, 100, 260, 160, 0.7, 1)]
    metadata = {"classes": ["face", "halo"], "tile_px": 1280, "overlap_px": 64}
    metadata |= {"threshold": 0.5, "confidence": 0.3, "min_area_px": 1}
    return save_onnx_model(
        path,
        [helper.make_node("Identity", ["rows"], ["boxes"])],
        helper.make_tensor_value_info("rgb", TensorProto.UINT8, [1, 1280, 1280, 3]),
        [helper.make_tensor_value_info("boxes", TensorProto.FLOAT, [1, 3, 6])],
        {"rows": np.float32([boxes]) * np.float32([2, 2, 2, 2, 1, 1])},
        {"mural": json.dumps(metadata)},
    )


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory = create_profile(tmp_path_factory.mktemp("motifs"))
    write_raster(directory / "north.png", create_wall_image())
    create_threshold_model(directory / "threshold.onnx")
    create_constant_motif_model(directory / "constant.onnx")
    return directory


@pytest.fixture(scope="module")
def failures(data_directory):
    return run_scenarios(data_directory, SCENARIO_SCRIPT)


@pytest.mark.parametrize("name", list_scenarios(SCENARIO_SCRIPT))
def test_scenario(failures, name):
    check_scenario(failures, name)


def test_priority_sheet_uses_the_changed_weight(data_directory, failures):
    pages = pypdfium2.PdfDocument(data_directory / "priorities.pdf")
    text = " ".join(word for page in pages for word in page.get_textpage().get_text_range().split())
    assert "Motif priorities" in text and "156.2" in text and "Face 2.5." in text
