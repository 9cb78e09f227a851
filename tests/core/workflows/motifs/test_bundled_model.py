import json

import numpy as np
import pytest

from mural_core.geometry.operations import compute_box_iou
from mural_core.inference.yolo_decoding import decode_boxes
from mural_core.workflows.motifs.detection import BUNDLED_MOTIF_MODEL, load_motif_model
from support.catalog_edits import execute_sql
from support.commands import REPOSITORY_ROOT, SHARED_DATA_DIRECTORY, run_mural

torch = pytest.importorskip("torch")
read_rgb = pytest.importorskip("mural_training.datasets.labels").read_rgb
load_detector = pytest.importorskip("mural_training.export.weights").load_detector

HELD_OUT_IMAGE = SHARED_DATA_DIRECTORY / "murals" / "dunhuang-web" / "002.jpg"
requires_shared_data = pytest.mark.skipif(
    not HELD_OUT_IMAGE.is_file(), reason="../shared/data is missing"
)


def test_model_is_small_enough_for_the_plugin():
    assert BUNDLED_MOTIF_MODEL.stat().st_size < 6e6


@requires_shared_data
def test_model_matches_the_committed_weights():
    model = load_motif_model(None)
    network = load_detector(REPOSITORY_ROOT / "training/weights/dkr-yolo.pt")
    network.select_classes(model.metadata.classes)
    tile = read_rgb(HELD_OUT_IMAGE)[60:444, 20:404].copy()
    with torch.no_grad():
        output = network.eval()(torch.from_numpy(tile).permute(2, 0, 1)[None] / 255)[0][0].numpy()
    expected, actual = decode_boxes(output, 3, 0, 0.45), model.predict_tile(tile, 0.25).boxes
    iou = compute_box_iou(expected[:, None, :4], actual[None, :, :4])
    is_same_class = expected[:, 5:] == actual[:, 5]
    assert len(expected) >= 2
    assert (iou * is_same_class).max(1).mean() > 0.8


@requires_shared_data
def test_command_continues_after_a_missing_image(catalog, tmp_path):
    result = run_mural("motifs", tmp_path / "missing.jpg", HELD_OUT_IMAGE, "--catalog", catalog)
    assert result.returncode == 1
    assert "missing.jpg" in result.stderr
    assert " face" in result.stdout


@requires_shared_data
def test_each_labelled_motif_of_a_held_out_image_is_detected_once(catalog):
    assert run_mural("motifs", HELD_OUT_IMAGE, "--catalog", catalog).returncode == 0
    entries = json.loads(
        (REPOSITORY_ROOT / "training/labels/motifs.json").read_text(encoding="utf-8")
    )
    (labels,) = (
        item for item in entries if SHARED_DATA_DIRECTORY / item["image"] == HELD_OUT_IMAGE
    )
    assert labels["held_out"]
    bounds_sql = "ST_MinX(geom), -ST_MaxY(geom), ST_MaxX(geom), -ST_MinY(geom)"
    for class_key in ("face", "halo"):
        rows = execute_sql(catalog, f"SELECT {bounds_sql} FROM motifs WHERE class = ?", class_key)
        boxes = np.array([list(row.values()) for row in rows])
        iou = compute_box_iou(np.array(labels["boxes"][class_key])[:, None], boxes[None])
        assert ((iou > 0.5).sum(1) == 1).all()
