"""The files that a restoration writes, and those that it must not replace."""

import base64
import json
import signal
import subprocess
import time

import numpy as np
import pytest
import rasterio
from affine import Affine
from PIL import Image, ImageCms
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp

from mural_core import MuralError
from mural_core.raster.mosaic import open_mosaic
from mural_core.workflows.restoration.output_paths import RestorationPaths, lock_work_directory
from mural_core.workflows.restoration.pipeline import restore_image
from support.assertions import raises_mural_error
from support.commands import IS_WINDOWS, MURAL_EXECUTABLE, SHARED_DATA_DIRECTORY, run_mural
from support.factories import write_raster

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
HOLES = np.zeros((280, 340), bool)
HOLES[100:130, 240:280] = HOLES[:3, :50] = True
PAINT = (
    np.random.default_rng(0).integers(-3, 4, HOLES.shape) + np.array([180, 90, 40])[:, None, None]
)
RGB = np.where(HOLES, 250, PAINT).astype(np.uint8)
ALPHA = np.where(np.arange(340) < 270, 200, 0).astype(np.uint8)[None].repeat(280, 0)
RGBA = (ColorInterp.red, ColorInterp.green, ColorInterp.blue, ColorInterp.alpha)
UTM = {"crs": "EPSG:32646", "transform": Affine(0.001, 0.0002, 5e5, 0.0001, -0.001, 44e5)}
GCPS = [GroundControlPoint(r, c, c / 9, -r / 9) for r, c in ((0, 0), (0, 99), (99, 0))]
# File name: (pixels, creation options)
RASTER_FORMATS = {
    "plain.png": (RGB, {}),
    "photo.jpg": (RGB, {"quality": 95}),
    "tiled.tif": (RGB, UTM | {"tiled": True}),
    "jpeg inside.tif": (RGB, UTM | {"tiled": True, "compress": "jpeg", "photometric": "ycbcr"}),
    "莫高窟 220.v2.tif": (RGB, UTM),
    "points.tif": (RGB, {"gcps": GCPS, "crs": "EPSG:32646"}),
    "grey.tif": (RGB[:1], UTM),
    "grey alpha.png": (np.stack([RGB[0], ALPHA]), {}),
    "alpha.tif": (np.vstack([RGB, ALPHA[None]]), UTM | {"colorinterp": RGBA}),
    "infrared.tif": (np.vstack([RGB, RGB[:1]]), {"photometric": "rgb"}),
    "bgr.tif": (RGB[::-1], {"colorinterp": RGBA[2::-1], "photometric": "minisblack"}),
    "masked.tif": (RGB, UTM | {"mask": ALPHA > 0}),
    "nodata.tif": (RGB * (ALPHA > 0), UTM | {"nodata": 0}),
    "16.tif": (RGB * np.uint16(257) + 3, UTM),
    "12 in 16.tif": (RGB * np.uint16(16), {}),
    "12.tif": (RGB * np.uint16(16), {"nbits": 12}),
    "float.tif": (RGB / np.float32(255), UTM),
}


@pytest.fixture
def mask_path(tmp_path):
    return write_raster(tmp_path / "mask.png", HOLES * np.uint8(255))


@pytest.fixture
def image_path(tmp_path):
    return write_raster(tmp_path / "wall.png", RGB)


@pytest.fixture
def run_restore(mask_path, averaging_model):
    """`restore_image` with `mask_path` and `averaging_model`."""
    return lambda source, **options: restore_image(source, mask_path, averaging_model, **options)


def snapshot_directory(directory):
    return {path.name: path.is_file() and path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("name", RASTER_FORMATS)
def test_output_equals_the_original_outside_the_holes(tmp_path, run_restore, name):
    pixels, profile = RASTER_FORMATS[name]
    source = write_raster(tmp_path / name, pixels, **profile)
    before = snapshot_directory(tmp_path)
    paths = run_restore(source).paths
    after = snapshot_directory(tmp_path)
    expected_names = {f"{source.stem}.restored.tif", f"{source.stem}.restored.mask.tif"}
    assert set(after) - set(before) == expected_names
    assert before.items() <= after.items()
    with open_mosaic(source) as original, open_mosaic(paths.restored) as restored:
        expected, actual = original.dataset, restored.dataset
        for attribute in ("shape", "dtypes", "crs", "transform", "nodata", "colorinterp"):
            assert getattr(actual, attribute) == getattr(expected, attribute), attribute
        assert [(p.row, p.x) for p in actual.gcps[0]] == [(p.row, p.x) for p in expected.gcps[0]]
        assert (actual.dataset_mask() == expected.dataset_mask()).all()
        assert (actual.compression.name, actual.block_shapes[0]) == ("deflate", (256, 256))
        assert actual.overviews(1) and restored.is_reconstruction
        encoding = original.reader.encoding
        assert restored.reader.encoding.white_level == encoding.white_level
        filled = HOLES & original.read_full_extent().valid_mask
        assert (actual.read()[:, ~filled] == expected.read()[:, ~filled]).all()
        extra_bands = [band - 1 for band in expected.indexes if band not in encoding.band_indices]
        assert (actual.read()[extra_bands] == expected.read()[extra_bands]).all()
        paint_colour = original.read_full_extent().rgb[200:, :200].mean((0, 1))
        assert restored.read_full_extent().rgb[filled].mean(0) == pytest.approx(paint_colour, abs=4)
        with open_mosaic(paths.mask) as mask:
            assert (mask.dataset.read(1) == filled * 255).all()
            assert mask.is_reconstruction and mask.dataset.transform == expected.transform


@pytest.mark.skipif(not SHARED_DATA_DIRECTORY.exists(), reason="../shared/data is missing")
def test_third_party_rasters_are_restored_or_rejected_as_input(tmp_path, averaging_model):
    restored_count = 0
    for source in sorted((SHARED_DATA_DIRECTORY / "rasters").rglob("*.tif")):
        with rasterio.open(source) as original:
            if original.width * original.height > 1.1e6:
                continue
            holes = np.zeros(original.shape, bool)
            holes[original.height // 2, ::2] = True
            mask_path = write_raster(tmp_path / "mask.tif", holes.astype(np.uint8))
            try:
                paths = restore_image(source, mask_path, averaging_model, tmp_path).paths
            except MuralError as error:
                assert error.code != "restoration_write_failed"
                continue
            restored_count += 1
            with rasterio.open(paths.restored) as restored:
                assert restored.crs == original.crs, source
                assert restored.transform == original.transform, source
                if original.colorinterp[0] != ColorInterp.palette:
                    expected = original.read()[:, ~holes]
                    np.testing.assert_array_equal(restored.read()[:, ~holes], expected)
    assert restored_count >= 10


@pytest.mark.parametrize("transparent_index", [None, 2])
def test_palette_is_expanded_to_rgb(tmp_path, run_restore, transparent_index):
    indices = np.uint8(HOLES)
    indices[-9:] = 2
    image = Image.fromarray(indices)
    image.putpalette([180, 90, 40, 255, 255, 255, 1, 2, 3])
    options = {"transparency": transparent_index} if transparent_index else {}
    image.save(source := tmp_path / "wall.png", **options)
    with rasterio.open(run_restore(source).paths.restored) as restored:
        assert restored.colorinterp == (RGBA if transparent_index else RGBA[:3])
        assert (restored.read()[:3, :-9].T == (180, 90, 40)).all()
        expected = (1, 2, 3, 0) if transparent_index else (1, 2, 3)
        assert (expected == restored.read()[:, -9:].T).all()


@pytest.mark.parametrize("name", ["wall.jpg", "wall.png", "wall.tif"])
def test_icc_profile_is_preserved(tmp_path, run_restore, name):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(RGB.transpose(1, 2, 0)).save(tmp_path / name, icc_profile=profile)
    restored_path = run_restore(tmp_path / name).paths.restored
    assert Image.open(restored_path).info["icc_profile"] == profile
    with rasterio.open(restored_path) as restored:
        assert base64.b64decode(restored.tags(ns="COLOR_PROFILE")["SOURCE_ICC_PROFILE"]) == profile


def test_inpainted_value_never_equals_nodata(tmp_path, run_restore):
    checkerboard = np.where(np.indices(HOLES.shape).sum(0) % 2, 99, 101).astype(np.uint8)
    source = write_raster(tmp_path / "wall.tif", checkerboard, nodata=100)
    with rasterio.open(run_restore(source).paths.restored) as restored:
        assert restored.read_masks(1).all()


def test_tags_record_the_provenance(image_path, run_restore):
    with rasterio.open(run_restore(image_path).paths.restored) as restored:
        tags = restored.tags()
    assert tags["MURAL_SURVEY_CONTENT"] == "virtual reconstruction"
    assert tags["MURAL_SURVEY_SOURCE"] == "wall.png"
    assert tags["MURAL_SURVEY_MODEL"] == "Averaging (averaging.onnx)"
    assert tags["MURAL_SURVEY_HOLES"] == "the mask mask.png, grown by 0 px"


def create_alpha_mask():
    rgba = np.dstack([np.full((*HOLES.shape, 3), 255), HOLES * 255])
    return Image.fromarray(rgba.astype(np.uint8))


def create_inverted_palette_mask():
    image = Image.fromarray(np.uint8(~HOLES))
    image.putpalette([255, 255, 255, 0, 0, 0])
    return image


MASK_FACTORIES = {
    "ones.png": lambda: Image.fromarray(np.uint8(HOLES)),
    "ones in 16 bits.png": lambda: Image.fromarray(np.uint16(HOLES)),
    "bits.tif": lambda: Image.fromarray(HOLES),
    "bits.png": lambda: Image.fromarray(HOLES),
    "floats.tif": lambda: Image.fromarray(HOLES * np.float32(0.001)),
    "blue.bmp": lambda: Image.fromarray(np.uint8(HOLES[..., None] * (0, 0, 255))),
    "lossy.jpg": lambda: Image.fromarray(HOLES * np.uint8(255)),
    "layer.png": create_alpha_mask,
    "palette.png": create_inverted_palette_mask,
}


@pytest.mark.parametrize("name", MASK_FACTORIES)
def test_every_mask_encoding_gives_the_same_holes(image_path, averaging_model, name):
    MASK_FACTORIES[name]().save(mask_path := image_path.with_name(name))
    with rasterio.open(restore_image(image_path, mask_path, averaging_model).paths.mask) as mask:
        assert (mask.read(1) == HOLES * 255).all()


@pytest.mark.parametrize(
    "name", ["wall.restored.tif", "wall.restored.mask.tif", "wall.restored.vrt"]
)
@pytest.mark.parametrize("file_type", ["text", "image", "symlink"])
def test_unrelated_file_is_never_replaced(image_path, run_restore, name, file_type):
    unrelated_path = image_path.with_name(name)
    if file_type == "symlink":
        if IS_WINDOWS:
            pytest.skip("creating a symbolic link needs a privilege")
        unrelated_path.symlink_to(image_path)
    else:
        unrelated_path.write_bytes(image_path.read_bytes() if file_type == "image" else b"notes")
    before = snapshot_directory(image_path.parent)
    with raises_mural_error("output_not_a_restoration"):
        run_restore(image_path)
    assert snapshot_directory(image_path.parent) == before


def test_earlier_restoration_of_the_same_image_is_replaced(image_path, run_restore):
    run_restore(image_path)
    assert run_restore(image_path, dilation_px=2).filled_px > HOLES.sum()


def test_restoration_of_another_image_is_not_replaced(image_path, run_restore):
    run_restore(image_path)
    same_stem_path = write_raster(image_path.with_suffix(".tif"), RGB)
    with raises_mural_error("output_restores_other_source") as caught:
        run_restore(same_stem_path)
    assert caught.value.parameters["source"] == "wall.png"


def test_interrupted_run_keeps_the_earlier_result(image_path, run_restore):
    def raise_interrupt(completed_count, total_count):
        raise KeyboardInterrupt

    run_restore(image_path)
    before = snapshot_directory(image_path.parent)
    with pytest.raises(KeyboardInterrupt):
        run_restore(image_path, dilation_px=5, progress=raise_interrupt)
    assert snapshot_directory(image_path.parent) == before


def test_next_run_removes_the_work_directory_of_a_killed_run(
    tmp_path, averaging_model_path, run_restore
):
    vrt_text = '<VRTDataset rasterXSize="9000" rasterYSize="90000"><VRTRasterBand/></VRTDataset>'
    (large_image := tmp_path / "wall.vrt").write_text(vrt_text)
    options = ["--mask", large_image, "--model", averaging_model_path]
    with subprocess.Popen([MURAL_EXECUTABLE, "restore", large_image, *options]) as process:
        while not list(tmp_path.glob(".*/work/*")) and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert set(snapshot_directory(tmp_path)) == {"mask.png", "wall.vrt", ".wall.restored.tif.part"}
    run_restore(write_raster(tmp_path / "wall.png", RGB))
    assert not list(tmp_path.glob(".*"))


def test_concurrent_run_on_the_same_output_is_rejected(image_path, run_restore):
    with lock_work_directory(RestorationPaths.from_source(image_path)) as work_directory:
        with raises_mural_error("restoration_in_progress"):
            run_restore(image_path)
        assert work_directory.is_dir()


@pytest.mark.parametrize("size_fraction", [0.3, 0.95])
def test_full_disk_fails_without_changing_any_file(
    tmp_path, averaging_model_path, mask_path, run_restore, size_fraction
):
    resource = pytest.importorskip("resource")
    source = write_raster(tmp_path / "wall.tif", RGB, tiled=True)
    max_size = int(size_fraction * run_restore(source).paths.restored.stat().st_size)
    before = snapshot_directory(tmp_path)

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_size, max_size))

    options = ["--mask", mask_path, "--model", averaging_model_path]
    process = run_mural("--json-lines", "restore", source, *options, preexec_fn=limit_file_size)
    assert process.returncode == 1
    assert json.loads(process.stdout.splitlines()[-1])["code"] == "restoration_write_failed"
    assert snapshot_directory(tmp_path) == before
