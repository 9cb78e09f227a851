import numpy as np
import onnxruntime
import pytest
import shapely
import torch
from ultralytics import YOLO

from mural_core.demo.synthetic_damage import add_synthetic_damage
from mural_core.demo.synthetic_mural import PALETTES, generate_mural
from mural_core.inference.model import FAST_MODEL_PATH, MODELS_DIRECTORY, DetectionModel
from mural_core.inference.sessions import create_session
from mural_core.raster.mosaic import FILL_VALUE
from mural_training.evaluation.profiling import profile_model
from mural_training.export.detection import export_detector
from mural_training.export.weights import load_detector
from mural_training.networks.yolo_mural import DamageVariant, YoloMural
from mural_training.recipes.detection import ModelSettings
from support.factories import write_raster
from support.training import WEIGHTS_DIRECTORY, create_active_dkr_yolo


@pytest.fixture(scope="module")
def tiles():
    rng = np.random.default_rng(5)
    rgb, _ = add_synthetic_damage(rng, generate_mural(rng, PALETTES["Huayan"]))
    return [rgb[-640:, :640].copy(), rgb[:640, -640:].copy()]


@pytest.fixture(scope="module")
def small_tiles(tiles):
    return [tile[:160, :160].copy() for tile in tiles]


@pytest.fixture(scope="module")
def exported_dkr_yolo(tmp_path_factory):
    network, path = create_active_dkr_yolo(), tmp_path_factory.mktemp("dkr") / "paper.onnx"
    export_detector(network, path, ModelSettings(tile_px=128, outlines=False, int8=False), {})
    return network, path


def create_batch(*tiles):
    return torch.from_numpy(np.stack(tiles)).permute(0, 3, 1, 2) / 255


def fit_batch_norm(network, tiles):
    """Set the batch statistics of an untrained network, so that its output depends on its input."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    with torch.no_grad():
        getattr(network.train(), "run_both_heads", network)(create_batch(*tiles))
    return network.eval()


@torch.no_grad()
def compute_scores(network, tile):
    return network.eval().run_both_heads(create_batch(tile))[1][0].sigmoid().numpy() * 255


def test_fused_yolo_mural_export_matches_pytorch(tmp_path, small_tiles):
    torch.manual_seed(0)
    network = fit_batch_norm(YoloMural(DamageVariant()), small_tiles)
    network.pixel_head.logits.bias.data.zero_()
    export_detector(network, tmp_path / "model.onnx", ModelSettings(tile_px=160, int8=False), {})
    session = create_session((tmp_path / "model.onnx").read_bytes())
    network.end2end = False
    for tile in small_tiles:
        expected_scores = compute_scores(network, tile)
        scores, boxes = session.run(None, {"rgb": tile[None]})
        assert expected_scores.std() > 5
        assert np.abs(scores[0] - expected_scores).max() < 1
        assert boxes == pytest.approx(network(create_batch(tile))[0].detach().numpy(), abs=0.05)


def test_dkr_yolo_export_matches_pytorch(exported_dkr_yolo):
    network, path = exported_dkr_yolo
    session, outputs = onnxruntime.InferenceSession(path), []
    for seed, max_level in ((1, 256), (2, 120)):
        rgb = np.random.default_rng(seed).integers(0, max_level, (1, 128, 128, 3), np.uint8)
        expected = network(create_batch(*rgb))[0].detach().numpy()
        outputs += session.run(None, {"rgb": rgb})
        np.testing.assert_allclose(outputs[-1], expected, rtol=2e-3, atol=2e-3)
    assert np.abs(outputs[0] - outputs[1]).max() > 0.2


def test_flop_count_includes_kernel_assembly(exported_dkr_yolo):
    _, path = exported_dkr_yolo
    # The convolutions take 13.5 GFLOPs at 640 px. Kernel assembly takes 0.056 at any size.
    gflops = profile_model(path, DetectionModel(path))["GFLOPs"]
    assert gflops == pytest.approx(13.5 / 25 + 0.056, rel=0.05)


def test_dynamic_input_model_is_profiled_at_its_tile_size():
    profile = profile_model(FAST_MODEL_PATH, DetectionModel(FAST_MODEL_PATH))
    assert profile["GFLOPs"] / profile["tile_px"] ** 2 * 1e6 == pytest.approx(11, abs=1)


@pytest.mark.parametrize(
    "path", sorted(WEIGHTS_DIRECTORY.glob("yolo-mural*.pt")), ids=lambda x: x.name
)
def test_bundled_model_matches_the_committed_weights(tiles, path):
    network, model = load_detector(path), DetectionModel(MODELS_DIRECTORY / f"{path.stem}.onnx")
    bias = np.array([model.metadata.properties["lean"].get(key, 0) for key in network.classes])
    for rgb in tiles:
        tile = np.full((1024, 1024, 3), FILL_VALUE, np.uint8)
        tile[:640, :640] = rgb
        expected = compute_scores(network, tile) > 255 / (1 + np.exp(bias[:, None, None]))
        actual = model.predict_tile(tile, 0.5).scores > 127
        assert (expected & actual).sum() / (expected | actual).sum() > 0.9


def test_cropped_tile_gives_the_same_prediction(tiles):
    model = DetectionModel(FAST_MODEL_PATH)
    tile = np.full((*model.metadata.tile_shape, 3), FILL_VALUE, np.uint8)
    tile[:400, :600] = tiles[0][-400:, :600]
    full, cropped = model.predict_tile(tile, 0.5), model.predict_tile(tile[:640, :832].copy(), 0.5)
    assert full.scores.max() > 200 and len(full.boxes)
    assert np.abs(full.scores[:, :400, :600].astype(int) - cropped.scores[:, :400, :600]).max() < 8
    assert cropped.boxes[0] == pytest.approx(full.boxes[0], abs=0.1)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    ("name", "options"),
    [("yolov8n", {}), ("yolov10n", {"nms": False}), ("yolo11n", {}), ("yolo11n-seg", {})],
)
def test_stock_export_matches_ultralytics(tmp_path, small_tiles, run_detect, name, options):
    torch.manual_seed(0)
    stock = YOLO(f"{name}.yaml")
    head = fit_batch_norm(stock.model, small_tiles).model[-1]
    # These biases make some anchors of one class fire, with small boxes and non-empty masks.
    for branch in [*head.cv3, *(getattr(head, "one2one_cv3", None) or [])]:
        branch[-1].bias.data[0] = -1.2
    for branch in [*head.cv2, *(getattr(head, "one2one_cv2", None) or [])]:
        branch[-1].bias.data = -torch.arange(16.0).repeat(4)
    for branch in head.cv4 if name.endswith("seg") else ():
        branch[-1].bias.data.fill_(1)
    stock.model.pt_path = str(tmp_path / "stock.pt")
    path = stock.export(format="onnx", imgsz=160, simplify=False, verbose=False, **options)
    rgb = small_tiles[0]
    predict = YOLO(path, task=stock.task)
    (reference,) = predict(rgb[..., ::-1].copy(), conf=0.3, iou=0.45, retina_masks=True)
    image_path = write_raster(tmp_path / "a.png", rgb.transpose(2, 0, 1))
    findings = run_detect(image_path, model=path, confidence=0.3)
    assert len(reference.boxes) > 2
    if name.endswith("seg"):
        expected_area_px = reference.masks.data.any(0).sum().item()
        assert set(findings["shape"]) == {"outline"}
        assert findings.area_px.sum() == pytest.approx(expected_area_px, rel=0.1)
    else:
        boxes = shapely.bounds(findings.geometry.values)[:, [0, 3, 2, 1]] * [1, -1, 1, -1]
        assert sorted(boxes.tolist()) == sorted(np.rint(reference.boxes.xyxy.numpy()).tolist())
        assert set(findings["shape"]) == {"box"}
