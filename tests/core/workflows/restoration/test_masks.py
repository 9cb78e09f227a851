"""Pixel labels from outlines and from mask files."""

from contextlib import closing

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.windows import Window

from mural_core.workflows.restoration.masks import (
    EXCLUDED,
    HOLE,
    INTACT,
    MaskHoleSource,
    OutlineHoleSource,
)
from support.factories import write_raster

UNWRITTEN = 9


def read_labels(holes, width, height):
    labels = np.full((height, width), UNWRITTEN, np.uint8)
    for window, values in holes.iter_labels(Window(0, 0, width, height)):
        labels[window.toslices()] = values
    return labels


@settings(max_examples=15)
@given(st.integers(990, 1030), st.integers(230, 262), st.integers(0, 9))
def test_dilation_is_exact_across_chunk_boundaries(tmp_path_factory, left, top, dilation_px):
    rows, columns = np.mgrid[:300, :1100]
    x_distance, y_distance = (
        np.maximum(np.abs(indices - start - 3) - 3, 0)
        for indices, start in ((columns, left), (rows, top))
    )
    expected = np.hypot(x_distance, y_distance) < dilation_px + 0.5
    outline_source = OutlineHoleSource(dilation_px)
    outline_source.add_outlines(np.array([shapely.box(left, top, left + 7, top + 7)]), HOLE)
    mask_path = tmp_path_factory.mktemp("dilation") / "mask.png"
    write_raster(mask_path, np.uint8(x_distance + y_distance == 0))
    for holes in (outline_source, MaskHoleSource(mask_path, (1100, 300), dilation_px)):
        assert (read_labels(holes, 1100, 300) == expected * HOLE).all()


@pytest.mark.parametrize(
    ("row", "column", "expected"),
    [
        pytest.param(25, 25, INTACT, id="interior ring"),
        pytest.param(15, 38, HOLE, id="hole overlapping excluded damage"),
        pytest.param(15, 42, EXCLUDED, id="excluded damage"),
        pytest.param(25, 50, HOLE, id="hairline between pixel centres"),
    ],
)
def test_outlines_determine_the_pixel_label(row, column, expected):
    ring = shapely.box(10, 10, 40, 40) - shapely.box(20, 20, 30, 30)
    hairline, excluded_damage = shapely.box(50.1, 5, 50.3, 45), shapely.box(35, 0, 45, 20)
    with closing(OutlineHoleSource(0)) as holes:
        holes.add_outlines(np.array([ring, hairline]), HOLE)
        holes.add_outlines(np.array([excluded_damage]), EXCLUDED)
        assert read_labels(holes, 60, 50)[row, column] == expected
