import json

import numpy as np
import pytest

from mural_training.datasets.mural_labels import (
    NEGATIVE_CRACK,
    NEGATIVE_FALLOFF,
    POINT_WEIGHT,
    POSITIVE_CRACK,
    POSITIVE_FALLOFF,
    MuralLabels,
    rasterize_labels,
    read_mural_labels,
)

SHAPE = 80, 120
BOX = [20, 10, 60, 40]
RING = [[20, 10], [59, 10], [59, 39], [20, 39]]  # the pixels of BOX
HOLE = [[30, 20], [40, 20], [40, 30], [30, 30]]


def rasterize_entry(random=(), **picked):
    labels = MuralLabels()
    labels.picked.update(picked)
    labels.random.update(random)
    return rasterize_labels(labels, SHAPE).astype(int)


@pytest.mark.parametrize(
    ("key", "geometry", "channels", "window"),
    [
        ("crack", [50, 20], [POSITIVE_CRACK], np.s_[19:22, 49:52]),
        ("falloff", [0, 79], [POSITIVE_FALLOFF], np.s_[78:, :2]),
        ("paint", [49.8, 20.2], [NEGATIVE_CRACK, NEGATIVE_FALLOFF], np.s_[19:22, 49:52]),
        ("intact", BOX, [NEGATIVE_CRACK, NEGATIVE_FALLOFF], np.s_[10:40, 20:60]),
        ("no_crack_boxes", BOX, [NEGATIVE_CRACK], np.s_[10:40, 20:60]),
        ("complete_windows", BOX, [NEGATIVE_FALLOFF], np.s_[10:40, 20:60]),
        ("falloff_polygons", RING, [POSITIVE_FALLOFF], np.s_[10:40, 20:60]),
        ("paint_polygons", RING, [NEGATIVE_CRACK, NEGATIVE_FALLOFF], np.s_[10:40, 20:60]),
        ("paint_regions", [RING], [NEGATIVE_FALLOFF], np.s_[10:40, 20:60]),
    ],
)
def test_label_covers_its_pixels_in_its_channels(key, geometry, channels, window):
    expected = np.zeros((4, *SHAPE), bool)
    expected[channels, *window] = True
    assert np.array_equal(rasterize_entry(**{key: [geometry]}) > 0, expected)


def test_outline_has_paint_in_a_band_around_it_and_in_its_hole():
    weights = rasterize_entry(falloff_outlines=[[RING, HOLE]])[:, 25]
    assert np.flatnonzero(weights[POSITIVE_FALLOFF]).tolist() == [*range(20, 31), *range(40, 60)]
    expected_paint = [17, 18, 19, 31, 32, 33, 37, 38, 39, 60, 61, 62]
    assert np.flatnonzero(weights[NEGATIVE_FALLOFF]).tolist() == expected_paint


def test_complete_window_labels_each_pixel_once():
    weights = rasterize_entry(falloff_outlines=[[RING]], complete_windows=[[0, 0, 120, 80]])
    assert np.count_nonzero(weights[POSITIVE_FALLOFF]) == 40 * 30
    assert np.array_equal(weights[NEGATIVE_FALLOFF] > 0, weights[POSITIVE_FALLOFF] == 0)


def test_crack_line_has_an_unlabelled_gap_and_then_a_negative_band():
    weights = rasterize_entry(crack_lines=[[[10, 40], [100, 40]]])[..., 50]
    assert np.flatnonzero(weights[POSITIVE_CRACK]).tolist() == [40]
    assert np.flatnonzero(weights[NEGATIVE_CRACK]).tolist() == [*range(31, 37), *range(44, 50)]


def test_random_point_weighs_twice_as_much_as_a_picked_point():
    assert rasterize_entry({"falloff": [[9, 9]]}).sum() == POINT_WEIGHT
    assert rasterize_entry(falloff=[[9, 9]]).sum() == pytest.approx(POINT_WEIGHT / 2, rel=0.01)


def test_label_files_are_merged_by_image(tmp_path):
    (tmp_path / "walls").mkdir()
    (image_path := tmp_path / "walls/a.png").touch()
    entries = {
        "walls/sibling.json": {"image": "a.png", "wall": "north", "crack": [[1, 2]]},
        "walls/from-root.json": {"image": "walls/a.png", "crack": [[3, 4]]},
        "random.json": {"image": "walls/a.png", "paint": [[5.2, 6]], "unknown": [[7, 8]]},
    }
    for name, entry in entries.items():
        (tmp_path / name).write_text(json.dumps([entry]))
    paths = [tmp_path / name for name in entries]
    labels = read_mural_labels(paths[:2], paths[2:], tmp_path)
    assert list(labels) == [image_path]
    assert labels[image_path].picked == {"crack": [[1, 2], [3, 4]]}
    assert labels[image_path].list_random_points() == [(5, 6, False)]
