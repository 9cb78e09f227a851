"""The bundled damage model, on images that it was not trained on."""

import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.features import rasterize
from rasterio.windows import Window

import mural_core
from mural_core.demo.synthetic_damage import add_synthetic_damage
from mural_core.demo.synthetic_mural import PALETTES, generate_mural
from mural_core.geometry.polygonization import polygonize_components
from mural_core.inference.model import DetectionModel
from support.assertions import raises_mural_error
from support.commands import SHARED_DATA_DIRECTORY, validate_geopackage
from support.factories import write_raster

requires_data = pytest.mark.skipif(
    not SHARED_DATA_DIRECTORY.exists(), reason="the real images are not available"
)
RASTER_PATHS = sorted(SHARED_DATA_DIRECTORY.glob("rasters/*/*.tif"))
ERROR_CODE_BY_RASTER = {
    "all-nodata.tif": "mosaic_empty",
    "inverted_lat.tif": "mosaic_empty",
    "cog_gcps_ovr.tif": "mosaic_empty",  # every valid pixel is black, as in the next
    "cog_world.tif": "mosaic_empty",
    "float_nan.tif": "mosaic_not_colour",
}


def generate_damaged_mural(seed, site):
    rng = np.random.default_rng(seed)
    return add_synthetic_damage(rng, generate_mural(rng, PALETTES[site]))


def detect_outlines_px(directory, image):
    """Run the model on an (H, W, bands) image, and return its findings with y = row."""
    path = write_raster(directory / "wall.tif", image.transpose(2, 0, 1))
    findings = mural_core.detect(path, directory / "cave.gpkg")
    return findings.set_geometry(findings.scale(1, -1, origin=(0, 0)))


def compute_largest_finding_iou(findings, expected):
    largest = findings.geometry.iloc[findings.area.argmax()]
    return (largest & expected).area / (largest | expected).area


def compute_reference_percent(path, findings):
    """Count damaged pixels and GDAL's valid pixels, for a survey at 1 mm per pixel."""
    with rasterio.open(path) as dataset:
        damaged_count = valid_count = 0
        for top in range(0, dataset.height, 1024):  # bounds the memory
            height = min(1024, dataset.height - top)
            window = Window(0, top, dataset.width, height)
            valid_mask = dataset.dataset_mask(window=window) > 0
            if path.name == "cog_gcps.tif":  # it has a black surround, and no nodata value
                valid_mask &= dataset.read(1, window=window) > 0
            transform = Affine.scale(0.001, -0.001) @ Affine.translation(0, top)
            damage_mask = rasterize(
                findings.geometry, valid_mask.shape, transform=transform, dtype="uint8"
            )
            damaged_count += np.count_nonzero(damage_mask)
            valid_count += np.count_nonzero(valid_mask)
    return 100 * damaged_count / valid_count


def test_synthetic_damage_is_outlined_within_the_valid_region(tmp_path, catalog):
    rgb, truth = generate_damaged_mural(7, "Yungang")
    valid_mask = np.tri(*rgb.shape[:2], 700, bool)
    rgba = np.dstack([rgb * valid_mask[..., None], valid_mask * 255]).astype(np.uint8)
    path = write_raster(tmp_path / "wall.png", rgba.transpose(2, 0, 1))
    findings = mural_core.detect(path, catalog)
    detected = rasterize(findings.scale(1, -1, origin=(0, 0)), valid_mask.shape) > 0
    expected = (truth["crack"] | truth["falloff"]) & valid_mask
    assert set(findings["class"]) == {"crack", "falloff"}
    assert (detected & expected).sum() / (detected | expected).sum() > 0.7
    assert not (detected & ~valid_mask).any()


def test_predicted_boxes_contain_their_outlines_after_rescaling(tmp_path, catalog):
    rgb, _ = generate_damaged_mural(7, "Yungang")
    mural_core.detect(
        write_raster(tmp_path / "wall.png", rgb.transpose(2, 0, 1)), catalog, model="fast"
    )
    outlines = mural_core.scale(catalog, pixel_size="1mm").set_index("uid").geometry
    boxes = mural_core.findings(catalog, layer="damage_boxes").set_index("uid").geometry
    assert boxes.covers(outlines, align=True).all()
    assert (boxes.area > outlines.envelope.area.reindex(boxes.index)).sum() >= 3


def test_uniform_loss_wider_than_a_tile_is_one_complete_finding(tmp_path):
    rng = np.random.default_rng(3)
    rgb = generate_mural(rng, PALETTES["Mogao"])
    rgb = np.pad(rgb, ((0, 2400), (0, 2400), (0, 0)), "symmetric")[:2400, :2400]
    angles = np.linspace(0, 2 * np.pi, 150, endpoint=False)
    radii_px = 650 + 70 * np.sin(5 * angles) + rng.normal(0, 14, len(angles))
    loss = shapely.Polygon(np.c_[np.cos(angles), np.sin(angles)] * radii_px[:, None] + 1200)
    loss_mask = rasterize([loss], rgb.shape[:2]) > 0
    plaster = np.array([196, 172, 136]) + rng.normal(0, 5, (*loss_mask.shape, 1))
    rgb[loss_mask] = plaster[loss_mask]
    findings = detect_outlines_px(tmp_path, rgb.clip(0, 255).astype(np.uint8))
    assert compute_largest_finding_iou(findings, loss) > 0.9


@pytest.mark.xfail(
    strict=True,
    raises=AssertionError,
    reason="the default model finds only part of a loss that is magnified nine times (IoU 0.41)",
)
def test_magnified_loss_wider_than_a_tile_is_mostly_one_finding(tmp_path):
    rgb, truth = generate_damaged_mural(3, "Mogao")
    loss = max(polygonize_components(truth["falloff"]), key=lambda polygon: polygon.area)
    left, top = (max(int(bound) - 40, 0) for bound in loss.bounds[:2])
    magnified = cv2.resize(rgb[top : top + 260, left : left + 260], None, fx=9, fy=9)
    loss = shapely.transform(loss, lambda xy: (xy - (left, top)) * 9)
    assert loss.bounds[3] - loss.bounds[1] > DetectionModel().metadata.core_shape[0]
    assert compute_largest_finding_iou(detect_outlines_px(tmp_path, magnified), loss) > 0.6


@pytest.mark.xfail(
    strict=True,
    raises=AssertionError,
    reason="the default model flags parts of a flat, pale background, depending on its token grid",
)
def test_total_area_is_independent_of_the_tile_grid_offset(tmp_path):
    rgb, _ = generate_damaged_mural(7, "Mogao")
    bands = np.dstack([rgb[:600, :700], np.full((600, 700), 255, np.uint8)]).transpose(2, 0, 1)
    areas_px = []
    for top, left in ((0, 0), (1001, 903)):
        path = write_raster(tmp_path / f"{top}.tif", np.pad(bands, ((0, 0), (top, 0), (left, 0))))
        areas_px.append(mural_core.detect(path, tmp_path / f"{top}.gpkg").area.sum())
    assert areas_px[0] > 5000
    assert areas_px[1] == pytest.approx(areas_px[0], rel=0.02)


@requires_data
def test_outlines_match_the_labels_of_a_real_mural(catalog):
    entries = json.loads((SHARED_DATA_DIRECTORY / "probes/dev.json").read_text(encoding="utf-8"))
    (labels,) = (entry for entry in entries if "220-a-1" in entry["image"])
    findings = mural_core.detect(SHARED_DATA_DIRECTORY / "probes" / labels["image"], catalog)
    losses = findings[findings["class"] == "falloff"].union_all()
    intact = shapely.union_all(
        [shapely.box(x0, -y1, x1, -y0) for x0, y0, x1, y1 in labels["intact"]]
    )
    assert sum(losses.dwithin(shapely.Point(x, -y), 3) for x, y in labels["falloff"]) >= 7
    assert (intact & findings.union_all()).area < 0.04 * intact.area


@requires_data
@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    "path",
    [path for path in RASTER_PATHS if path.name not in ERROR_CODE_BY_RASTER],
    ids=lambda path: path.name,
)
def test_damage_percent_of_an_unusual_raster_matches_a_pixel_count(catalog, path):
    # These are satellite images, whose own scale is rejected as implausible for a wall.
    findings = mural_core.detect(path, catalog, model="fast", pixel_size="1mm")
    assert findings.is_valid.all()
    validate_geopackage(catalog)
    expected_percent = pytest.approx(compute_reference_percent(path, findings), rel=0.005)
    assert mural_core.area(catalog).iloc[-1].percent == expected_percent


@requires_data
@pytest.mark.parametrize(("name", "code"), ERROR_CODE_BY_RASTER.items())
def test_unusable_raster_is_rejected(catalog, name, code):
    (path,) = (path for path in RASTER_PATHS if path.name == name)
    with raises_mural_error(code):
        mural_core.detect(path, catalog, model="fast", pixel_size="1mm")


def test_telemetry_is_disabled_before_onnx_runtime_is_imported():
    script = (
        "import os, sys, mural_core\n"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output == "1 False\n"
