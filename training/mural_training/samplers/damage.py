"""Training crops for a damage detector, from densely labelled data sets."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.random import Generator

from mural_core.raster.mosaic import FILL_VALUE
from mural_training import CRACK
from mural_training.datasets.labels import rasterize_shapes
from mural_training.datasets.loader import create_no_training_images_error, read_dataset
from mural_training.recipes.detection import DetectionRecipe, DetectionStage
from mural_training.samplers.box_targets import ClassBox, build_box_targets
from mural_training.samplers.data_loader import stack_images
from mural_training.transforms.augmentation import (
    UNLABELLED,
    DamageSample,
    apply_photometric_jitter,
    choose_item,
    sample_affine,
    sample_crop_affine,
    sample_log_uniform,
    sample_point,
    warp_image,
)
from mural_training.transforms.crack_extraction import read_crack_images

IMAGE_CACHE_SIZE = 64
NATIVE_SCALE_FRACTION = 0.4


def _warp_instances(
    instances: list[tuple[int, shapely.Geometry]], affine: np.ndarray, size_px: int
) -> list[tuple[int, shapely.Geometry]]:
    def transform_points(xy: np.ndarray) -> np.ndarray:
        return (xy - 0.5) @ affine[:, :2].T + affine[:, 2] + 0.5

    bounds = 0, 0, size_px, size_px
    return [
        (class_index, shapely.clip_by_rect(shapely.transform(shape, transform_points), *bounds))
        for class_index, shape in instances
    ]


class DamageSampler:
    """Samples labelled data sets and photographs of cracks."""

    def __init__(self, recipe: DetectionRecipe) -> None:
        sources, self._recipe = recipe.sources, recipe
        datasets = [read_dataset(x, recipe.classes, recipe.class_mapping) for x in sources.datasets]
        self._images = [(image, x.classes) for x in datasets for image in x.training]
        if datasets and not self._images:
            raise create_no_training_images_error()
        self._get_labelled_sample = lru_cache(IMAGE_CACHE_SIZE)(self._read_labelled_sample)
        self._cracks = read_crack_images(sources.cracks)

    @property
    def has_outlines(self) -> bool:
        """Whether any source has pixel-accurate labels, as opposed to boxes only."""
        labels = (label for image, _ in self._images for label in image.labels)
        return bool(self._cracks) or not all(x.is_box for x in labels)

    def _read_labelled_sample(self, index: int) -> DamageSample:
        image, annotated_classes = self._images[index]
        rgb, classes, channels = image.read_pixels(), self._recipe.classes, []
        for name in classes:
            channel = np.full(
                rgb.shape[:2], 0 if name in annotated_classes else UNLABELLED, np.uint8
            )
            labels = [label for label in image.labels if label.class_name == name]
            # A box does not say which of its pixels are damaged.
            boxes = [label.shape_px for label in labels if label.is_box]
            outlines = [label.shape_px for label in labels if not label.is_box]
            channel[rasterize_shapes([image.unknown_px, *boxes], rgb.shape)] = UNLABELLED
            channel[rasterize_shapes(outlines, rgb.shape)] = 255
            channels.append(channel)
        instances = [(classes.index(label.class_name), label.shape_px) for label in image.labels]
        return DamageSample(rgb, np.dstack(channels), instances)

    def _crop_labelled_image(self, rng: Generator, zoom: float, size_px: int) -> DamageSample:
        source = self._get_labelled_sample(int(rng.integers(len(self._images))))
        centre = sample_point(rng, source.rgb, size_px / zoom / 2.5)
        if source.instances and rng.random() < 0.3:
            _, shape = choose_item(rng, source.instances)
            centre = choose_item(rng, shapely.get_coordinates(shape))
        affine = sample_affine(rng, centre, zoom, size_px)
        return DamageSample(
            warp_image(source.rgb, affine, size_px, FILL_VALUE),
            np.dstack([warp_image(x, affine, size_px, 0) for x in cv2.split(source.target)]),
            _warp_instances(source.instances, affine, size_px),
        )

    def _crop_crack_image(self, rng: Generator, zoom: float, size_px: int) -> DamageSample:
        crack = choose_item(rng, self._cracks)
        affine = sample_crop_affine(rng, crack.rgb, 60, zoom**0.6, size_px)
        target = np.zeros((size_px, size_px, 2), np.uint8)
        target[..., CRACK] = warp_image(crack.target, affine, size_px, 0)
        instances = _warp_instances([(CRACK, x) for x in crack.polygons], affine, size_px)
        return DamageSample(warp_image(crack.rgb, affine, size_px, FILL_VALUE), target, instances)

    def sample_crop(self, rng: Generator, stage: DetectionStage) -> DamageSample:
        """Return one augmented crop from a random source."""
        crop_by_kind = {"sets": self._crop_labelled_image, "cracks": self._crop_crack_image}
        kinds, weights = zip(*self._recipe.source_weights.items(), strict=True)
        kind = kinds[rng.choice(len(kinds), p=np.divide(weights, sum(weights)))]
        # Resampling blurs an image, whereas inference runs on the original pixels.
        min_zoom, max_zoom = stage.zoom_range
        is_native_scale = min_zoom <= 1 <= max_zoom and rng.random() < NATIVE_SCALE_FRACTION
        zoom = 1 if is_native_scale else sample_log_uniform(rng, min_zoom, max_zoom)
        sample = crop_by_kind[kind](rng, zoom, stage.crop_px)
        padding_mask = cv2.inRange(sample.rgb, (FILL_VALUE,) * 3, (FILL_VALUE,) * 3)
        sample.rgb = apply_photometric_jitter(
            rng, sample.rgb, stage.colour_jitter, stage.hue_std_radians
        )
        padding_mask = cv2.morphologyEx(padding_mask, cv2.MORPH_OPEN, np.ones((3, 3)))
        sample.rgb[padding_mask > 0] = FILL_VALUE
        return sample

    def sample_batch(self, step: int, stage: DetectionStage) -> dict[str, Any]:
        """Return the batch of `step`, with its boxes in ultralytics' format."""
        rng = np.random.default_rng([self._recipe.seed, step])
        samples = [self.sample_crop(rng, stage) for _ in range(stage.batch_size)]
        return {
            "img": stack_images([sample.rgb for sample in samples]),
            "target": stack_images([sample.target for sample in samples]),
        } | build_box_targets([_list_instance_boxes(x) for x in samples], stage.crop_px)


def _list_instance_boxes(sample: DamageSample) -> list[ClassBox]:
    bounds = [(index, shape.bounds) for index, shape in sample.instances if shape.area > 4]
    return [(index, left, top, right, bottom) for index, (left, top, right, bottom) in bounds]
