from pathlib import Path

import numpy as np
import shapely

from mural_training.datasets.labels import Label, LabelledImage
from mural_training.evaluation.augmentation_gallery import generate_augmentation_examples
from mural_training.transforms.crack_extraction import extract_crack
from mural_training.transforms.image_filters import FILTERS

NOISE = np.random.default_rng(0).integers(60, 140, (50, 70, 3), np.uint8)


def test_filters_preserve_the_array_format():
    results = [apply_filter(NOISE) for apply_filter in FILTERS.values()]
    assert {(result.shape, result.dtype) for result in results} == {(NOISE.shape, NOISE.dtype)}


def test_seventeen_filters_give_distinct_results():
    results = [apply_filter(NOISE) for apply_filter in FILTERS.values()]
    assert len(FILTERS) == 17
    assert len({image.tobytes() for image in (NOISE, *results)}) == 18


def test_gallery_shows_every_filter():
    assert set(FILTERS) < set(generate_augmentation_examples(NOISE))


def test_coarse_polygon_is_refined_to_its_crack():
    rgb = np.full((200, 200, 3), 180, np.uint8)
    rgb[99:102] = 40
    labels = [Label("crack", shapely.box(0, 92, 200, 110))]
    mask = extract_crack(LabelledImage(Path("wall.png"), "wall", lambda: rgb, labels)).layers[
        ..., 1
    ]
    assert np.flatnonzero(mask[:, 100]).tolist() == [99, 100, 101]
