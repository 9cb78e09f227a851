"""Tiled inference gives the same result as inference in one tile."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.features import rasterize
from scipy import ndimage

from mural_core.inference import blocks, pipeline
from mural_core.inference.model import DetectionModel
from mural_core.inference.options import InferenceOptions
from mural_core.raster.mosaic import open_mosaic
from support.factories import (
    CRACK_GREY,
    LOSS_GREY,
    PAINT_GREY,
    create_threshold_model,
    write_raster,
)


@pytest.fixture(scope="module")
def run_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inference")

    def run_threshold_model(image, nodata=None, confidence=0.5, factor=1, **settings):
        model = DetectionModel(create_threshold_model(directory / "model.onnx", **settings))
        # With a stored mask, clipped noise at the edge of a tiny image is never a surround.
        mask = np.ones(image.shape[-2:], bool)
        path = write_raster(directory / "wall.tif", image, nodata=nodata, mask=mask)
        with open_mosaic(path) as mosaic:
            return pipeline.run_inference(mosaic, model, InferenceOptions(confidence, factor))

    return run_threshold_model


@st.composite
def generate_images(draw):
    """Smoothed or raw noise, of random size and at a random offset."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(1, 130)), draw(st.integers(1, 130))
    noise = ndimage.gaussian_filter(rng.normal(size=shape), draw(st.sampled_from([0, 1, 4])))
    image = np.clip(140 + 70 * noise / (np.abs(noise).mean() + 1e-9) * 0.8, 1, 255).astype(np.uint8)
    padding = (draw(st.integers(0, 40)), 0), (draw(st.integers(0, 40)), 0)
    return np.pad(image, padding, constant_values=PAINT_GREY)


def serialize_findings(result):
    return [(item.class_key, item.confidence, item.outline_px.wkt) for item in result.findings]


@given(
    generate_images(),
    st.sampled_from([(32, 8), (32, 16), (45, 9)]),
    st.integers(0, 2),
    st.integers(1, 9),
)
def test_tiled_findings_equal_untiled_findings(run_model, image, tiling, dilation_px, min_area_px):
    settings = {"dilation_px": dilation_px, "min_area_px": min_area_px}
    tiled = run_model(image, tile_px=tiling[0], overlap_px=tiling[1], **settings)
    untiled = run_model(image, tile_px=192, **settings)
    assert serialize_findings(tiled) == serialize_findings(untiled)


@given(generate_images(), st.integers(8, 12), st.integers(20, 200))
def test_margins_and_block_widths_do_not_affect_the_findings(
    run_model, image, margin_px, block_width_px
):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "MAX_STRIPED_BLOCK_WIDTH_PX", block_width_px)
        tiled = run_model(image, tile_px=64, margin_px=margin_px, overlap_px=8)
    untiled = run_model(image, tile_px=192)
    assert serialize_findings(tiled) == serialize_findings(untiled)
    assert tiled.footprint_px == untiled.footprint_px


@given(generate_images())
def test_margin_prevents_seams_when_the_receptive_field_exceeds_the_overlap(run_model, image):
    tiled = run_model(image, tile_px=48, margin_px=6, overlap_px=2, dilation_px=6)
    untiled = run_model(image, tile_px=192, dilation_px=6)
    assert serialize_findings(tiled) == serialize_findings(untiled)


@given(generate_images())
def test_each_connected_component_is_one_valid_finding(run_model, image):
    result = run_model(image, tile_px=32, overlap_px=8)
    losses = [finding for finding in result.findings if finding.class_key == "falloff"]
    scores = np.clip(3 * image.astype(int) - 546, 0, 255)
    labels, component_count = ndimage.label(scores >= 128, np.ones((3, 3)))
    assert len(losses) == component_count
    for finding in losses:
        mask = rasterize([finding.outline_px], image.shape) > 0
        assert finding.outline_px.is_valid
        assert np.array_equal(mask, labels == labels[mask][0])
        assert finding.outline_px.area == mask.sum()
        assert finding.confidence == pytest.approx(scores[mask].mean() / 255)


@given(generate_images(), st.integers(1, 20))
def test_crack_segments_within_the_gap_are_one_finding(run_model, image, gap_px):
    is_crack = image < 8
    sparse_image = np.where(is_crack, CRACK_GREY, PAINT_GREY).astype(np.uint8)
    result = run_model(sparse_image, tile_px=32, overlap_px=16, gaps_px={"crack": gap_px})
    dilated = ndimage.maximum_filter(np.pad(is_crack, 20), gap_px + 1)
    labels = ndimage.label(dilated, np.ones((3, 3)))[0][20:-20, 20:-20][is_crack]
    areas_px = [finding.outline_px.area for finding in result.findings]
    assert sorted(areas_px) == sorted(np.unique_counts(labels).counts)


@given(generate_images(), st.integers(20, 90), st.integers(1, 400))
def test_result_is_independent_of_work_partitioning(run_model, image, block_width_px, batch_size):
    # The receptive field exceeds the overlap, so each tile's scores depend on its position.
    settings = {"tile_px": 32, "overlap_px": 8, "dilation_px": 6, "nodata": 1}
    image = np.pad(image, (1, 0), constant_values=PAINT_GREY)
    expected = run_model(image, **settings)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "MAX_STRIPED_BLOCK_WIDTH_PX", block_width_px)
        patch.setattr(pipeline, "RUNS_PER_BATCH", batch_size)
        partitioned = run_model(image, **settings)
    assert serialize_findings(partitioned) == serialize_findings(expected)
    assert partitioned.footprint_px == expected.footprint_px


@given(generate_images(), st.integers(2, 4))
def test_downsampled_run_returns_findings_in_mosaic_pixels(run_model, image, factor):
    result = run_model(np.kron(image, np.ones((factor, factor), np.uint8)), factor=factor)
    expected = [
        shapely.transform(finding.outline_px, lambda xy: xy * factor)
        for finding in run_model(image).findings
    ]
    assert [finding.outline_px for finding in result.findings] == expected


@given(generate_images())
def test_footprint_is_exactly_the_valid_pixels(run_model, image):
    image = np.pad(np.where(image < 90, 0, image), (1, 0), constant_values=PAINT_GREY)
    result = run_model(image, nodata=0, tile_px=32, overlap_px=8, dilation_px=1)
    assert result.footprint_px.is_valid
    assert np.array_equal(rasterize([result.footprint_px], image.shape) > 0, image > 0)
    assert all(result.footprint_px.covers(finding.outline_px) for finding in result.findings)


@pytest.mark.parametrize("size_px", [100, 1100])
@pytest.mark.parametrize("metadata", [{}, {"most_views": 16, "spreading": ["falloff"]}])
def test_findings_depend_on_neither_file_size_nor_obsolete_metadata(run_model, size_px, metadata):
    """The model samples even rows and columns, so any shift of its input changes the outline."""
    image = np.full((size_px, size_px), PAINT_GREY, np.uint8)
    image[11:30, 21:51] = LOSS_GREY
    (loss,) = run_model(image, tile_px=256, margin_px=8, stride_px=2, **metadata).findings
    assert loss.outline_px.equals(shapely.box(22, 12, 52, 30))


def test_one_pixel_diagonal_across_fifty_tiles_is_one_finding(run_model):
    image = np.full((1250, 1250), PAINT_GREY, np.uint8)
    np.fill_diagonal(image, CRACK_GREY)  # connects the tiles only at their corners
    (crack,) = run_model(image, tile_px=32, overlap_px=8).findings
    assert (crack.class_key, crack.outline_px.area) == ("crack", 1250)


def test_ring_larger_than_a_tile_has_no_seam_vertices(run_model):
    image = np.full((200, 200), PAINT_GREY, np.uint8)
    image[10:190, 10:190] = LOSS_GREY
    image[30:170, 30:170] = PAINT_GREY
    (ring,) = run_model(image, tile_px=32, overlap_px=8).findings
    assert ring.outline_px.equals(shapely.box(10, 10, 190, 190) - shapely.box(30, 30, 170, 170))
    assert shapely.get_num_coordinates(ring.outline_px) == 10


@pytest.mark.parametrize(("confidence", "expected_count"), [(0.7, 1), (0.5, 2), (0.3, 3)])
def test_minimum_confidence_selects_findings(run_model, confidence, expected_count):
    image = np.full((40, 40), PAINT_GREY, np.uint8)
    image[2:8, 2:8], image[12:18, 2:8], image[22:28, 2:8] = 250, 233, 216  # scores 0.8, 0.6, 0.4
    assert len(run_model(image, confidence=confidence).findings) == expected_count
