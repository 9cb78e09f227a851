import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.features import rasterize
from shapely import affinity

from mural_core.geometry import centrelines
from mural_core.geometry.operations import convert_to_multipolygons
from mural_core.geometry.polygonization import polygonize_union
from mural_core.geometry.run_length import encode_runs


def extract_centreline(outline):
    return centrelines.extract_centrelines(convert_to_multipolygons(np.array([outline])))[0]


def polygonize_mask(mask):
    return polygonize_union(encode_runs(mask, 0, 0))


def snap_to_pixels(outline):
    return polygonize_mask(rasterize([outline], (700, 700)) > 0)


@given(st.integers(1, 12), st.integers(40, 400), st.booleans())
def test_axis_aligned_crack_has_its_exact_length(width, length, is_vertical):
    dx, dy = (width, length) if is_vertical else (length, width)
    assert extract_centreline(shapely.box(7, 3, 7 + dx, 3 + dy)).length == pytest.approx(length)


@given(st.floats(0, 180), st.floats(1.5, 40))
def test_pixel_grid_does_not_inflate_the_length_of_a_diagonal_crack(angle, width):
    outline = snap_to_pixels(affinity.rotate(shapely.box(50, 350, 650, 350 + width), angle))
    assert extract_centreline(outline).length == pytest.approx(600, rel=0.015)


@given(st.floats(0, 180), st.floats(0.2, 60))
def test_manual_crack_of_any_width_has_its_length(angle, width):
    outline = affinity.rotate(shapely.box(0.3, 0.3, 500.3, 0.3 + width), angle)
    assert extract_centreline(outline).length == pytest.approx(500, rel=0.015)


@given(st.integers(0, 2**32))
def test_random_mask_has_a_valid_centreline_within_its_hull(seed):
    outline = polygonize_mask(np.random.default_rng(seed).random((25, 25)) < 0.5)
    line = extract_centreline(outline)
    assert line.is_valid
    assert 0 < line.length < outline.length
    assert outline.convex_hull.buffer(1.5).covers(line)


def test_ring_length_is_its_circumference():
    ring = snap_to_pixels(shapely.Point(350, 350).buffer(300, 64).exterior.buffer(2.5))
    assert extract_centreline(ring).length == pytest.approx(2 * np.pi * 300, rel=0.01)


def test_length_includes_branches_but_not_spurs():
    spurs = [shapely.box(x, 98, x + 2, 100) for x in range(20, 380, 20)]
    branches = [shapely.box(0, 100, 400, 105), shapely.box(207, 105, 212, 300)]
    line = extract_centreline(shapely.union_all(branches + spurs))
    assert len(line.geoms) == 3
    assert line.length == pytest.approx(400 + 197.5, rel=0.005)


@pytest.mark.parametrize(("width", "length"), [(4, 7), (1, 1)])
def test_compact_outline_is_measured_along_its_major_axis(width, length):
    assert extract_centreline(shapely.box(0, 0, width, length)).length == pytest.approx(length)


def test_windowed_extraction_matches_extraction_in_one_piece(monkeypatch):
    y, x = np.mgrid[:1500, :1500]
    waves = ((a + np.rint(20 * np.sin(b / 40))) % 300 < 4 for a, b in ((x + 99, y), (y + 99, x)))
    network = polygonize_mask(np.logical_or(*waves))
    expected = extract_centreline(network)
    monkeypatch.setattr(centrelines, "BATCH_AREA_PX", 5000)
    windowed = extract_centreline(network)
    assert len(windowed.geoms) > len(expected.geoms)
    assert windowed.length == pytest.approx(expected.length, rel=0.003)
    assert expected.buffer(2.1).covers(windowed)
