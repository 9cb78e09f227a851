import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from mural_core.geometry.stitching import Finding
from mural_core.raster.mosaic import open_mosaic
from mural_core.workflows.motifs.box_merging import merge_candidates
from mural_core.workflows.motifs.context_rescoring import rescore_faces
from mural_core.workflows.motifs.multiscale import detect_multiscale
from support.images.oriented_images import write_oriented_image
from support.motif_catalogs import FACE_GREY, HALO_GREY, StubMotifModel, write_motif_image


def detect_in_file(path, **options):
    with open_mosaic(path) as mosaic:
        return detect_multiscale(mosaic, StubMotifModel(), 0.3, **options)


@settings(max_examples=15)
@given(st.integers(20, 420), st.floats(0, 1), st.floats(0, 1))
def test_motif_of_any_size_at_any_position_gets_one_box(tmp_path_factory, size_px, x, y):
    left, top = round(x * (501 - size_px)), round(y * (433 - size_px))
    box = left, top, left + size_px, top + size_px
    path = tmp_path_factory.mktemp("wall") / "wall.tif"
    (motif,) = detect_in_file(write_motif_image(path, (FACE_GREY, *box), shape=(433, 501)))
    assert motif.outline_px.bounds == pytest.approx(box, abs=max(size_px / 16, 2))


def test_adjacent_motifs_across_tile_boundaries_stay_separate(tmp_path):
    expected_lefts = list(range(4, 250, 38))
    patches = [(FACE_GREY, left, 50, left + 30, 80) for left in expected_lefts]
    motifs = detect_in_file(write_motif_image(tmp_path / "row.tif", *patches))
    lefts = sorted(motif.outline_px.bounds[0] for motif in motifs)
    assert lefts == pytest.approx(expected_lefts, abs=1)


@pytest.fixture
def halo_image(tmp_path):
    return write_motif_image(tmp_path / "a.tif", (HALO_GREY, 300, 150, 480, 330), shape=(600, 900))


def test_downsampled_mosaic_gives_boxes_in_full_resolution_pixels(halo_image):
    (motif,) = detect_in_file(halo_image, downsample_factor=3)
    assert (motif.class_key, motif.outline_px.bounds) == ("halo", (300, 150, 480, 330))


def test_box_found_in_the_upright_image_is_in_stored_pixels(tmp_path, halo_image):
    with open_mosaic(halo_image) as mosaic:
        path = write_oriented_image(tmp_path / "b.png", mosaic.read_full_extent().rgb, 6)
    (motif,) = detect_in_file(path, downsample_factor=3)
    assert motif.outline_px.bounds == (150, 420, 330, 600)


def test_progress_counts_the_tiles_of_all_levels(halo_image):
    calls = []
    detect_in_file(halo_image, downsample_factor=3, progress=lambda *counts: calls.append(counts))
    assert len(calls) > 1
    assert calls == [(index + 1, len(calls)) for index in range(len(calls))]


def test_only_duplicates_or_parts_of_one_motif_are_merged():
    candidates = np.array(
        [
            [0, 0, 100, 200, 0.8, 0, 1],
            [0, 0, 100, 220, 0.4, 0, 2],  # the same figure at another level
            [0, 0, 100, 70, 0.5, 0, 0],  # its upper part
            [30, 100, 60, 150, 0.8, 0, 0],  # a child on its lap
            [0, 0, 100, 200, 0.4, 1, 1],  # another class
        ]
    )
    motifs = merge_candidates(candidates, ("figure", "halo"), (500, 500))
    assert [(motif.class_key, motif.confidence, motif.outline_px.bounds) for motif in motifs] == [
        ("figure", 0.6, (0, 0, 100, 204)),
        ("figure", 0.4, (30, 100, 60, 150)),
        ("halo", 0.2, (0, 0, 100, 200)),
    ]


@pytest.mark.parametrize(
    ("class_key", "confidence", "bounds", "expected_face_confidence"),
    [
        ("halo", 0.5, (0, 0, 40, 35), 0.8),
        ("figure", 0.15, (0, 5, 50, 150), 0.6),
        ("figure", 0.5, (0, -120, 50, 40), 0.4),  # the face is at the figure's feet
        ("halo", 0.5, (-100, -100, 100, 100), 0.4),  # the face is too small for the halo
        ("horse", 0.5, (0, 0, 40, 35), 0.4),
    ],
)
def test_face_confidence_depends_on_its_container(
    class_key, confidence, bounds, expected_face_confidence
):
    face = Finding("face", 0.8, shapely.box(10, 10, 30, 30))
    motifs = rescore_faces([face, Finding(class_key, confidence, shapely.box(*bounds))])
    assert [motif.confidence for motif in motifs] == [expected_face_confidence, confidence]
