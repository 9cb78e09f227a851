"""Run-based union areas, compared with shapely's polygon union."""

import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import CRS

from mural_core.catalog.derived.union_area import UnionArea
from mural_core.geometry.operations import convert_to_multipolygons
from mural_core.geometry.polygonization import polygonize_components
from mural_core.raster.georeferencing import WALL_FRAME, Georeference

UTM_WKT = CRS(32646).to_wkt()
GEOREFERENCES = [
    Georeference(Affine.scale(0.002, -0.002), WALL_FRAME, WALL_FRAME, "pixel_size"),
    Georeference(Affine(0.01, 0, 640_000, 0, -0.01, 4_430_000), UTM_WKT, UTM_WKT, "crs"),
]


@pytest.mark.parametrize("georeference", GEOREFERENCES, ids=["wall", "UTM"])
@settings(max_examples=60, deadline=None)
@given(seed=st.integers(0, 2**32), mask_count=st.integers(0, 3), drawn_count=st.integers(0, 3))
def test_area_of_any_subset_equals_that_of_its_polygon_union(
    georeference, seed, mask_count, drawn_count
):
    rng = np.random.default_rng(seed)
    aligned = [polygonize_components(rng.random((20, 30)) < 0.4) for _ in range(mask_count)]
    vertices = rng.uniform(-5, 30, (drawn_count, 3, 2))
    drawn = [
        shapely.polygons(vertices),
        shapely.polygons(vertices[::-1].round() + 2),
        shapely.envelope(shapely.polygons(vertices / 2)),
    ]
    outlines = convert_to_multipolygons(np.concatenate(aligned + drawn))
    selected = rng.random(len(outlines)) < 0.8
    union = np.array([shapely.union_all(outlines[selected])])
    area_px, area_m2 = UnionArea(outlines, georeference).measure_union(selected)
    assert area_px == pytest.approx(union[0].area, rel=1e-12)
    assert area_m2 == pytest.approx(georeference.compute_area_m2(union)[0], rel=1e-6)
