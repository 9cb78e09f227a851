"""Training crops for the motif detector."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import shapely
import torch
from numpy.random import Generator

from mural_core.raster.mosaic import FILL_VALUE
from mural_training.datasets.labels import Label, LabelledImage
from mural_training.datasets.loader import create_no_training_images_error
from mural_training.datasets.motif_scenes import read_scenes
from mural_training.datasets.motif_sources import read_motif_dataset
from mural_training.losses.motifs import VALID_MASK_STRIDE
from mural_training.recipes.detection import DetectionRecipe, DetectionStage, MotifAugmentation
from mural_training.samplers.data_loader import stack_images
from mural_training.transforms.augmentation import sample_log_uniform, sample_point, warp_image
from mural_training.transforms.degradation import apply_degradation
from mural_training.transforms.image_filters import apply_hsv_jitter, apply_random_filters

MOTIF_SIZE_RANGE_PX = (18, 105)  # Multiscale inference brings every motif into this range.
MAX_ZOOM = 3.0
MIN_BOX_PX = 9
MIN_VISIBLE_FRACTION = 0.6  # A box that is less visible than this is treated as unlabelled.
MAX_COLLAGE_IMAGE_COUNT = 3
IMAGE_CACHE_SIZE = 2048


@dataclass(frozen=True)
class MotifSource:
    """Images, the classes that they annotate, and their total sampling weight."""

    images: list[LabelledImage]
    classes: frozenset[str]
    weight: float


@dataclass(frozen=True)
class MotifSample:
    """A crop. `boxes` is (N, 5): class, x0, y0, x1, y1. `MotifLoss` describes `valid_mask`."""

    rgb: np.ndarray
    boxes: np.ndarray
    valid_mask: np.ndarray


class MotifSampler:
    """Samples augmented crops of `sources`, with boxes indexed by `classes`."""

    def __init__(
        self,
        sources: Sequence[MotifSource],
        classes: tuple[str, ...],
        augmentation: MotifAugmentation,
        seed: int,
    ) -> None:
        self.classes, self._augmentation, self._seed = classes, augmentation, seed
        self._images = [(image, source.classes) for source in sources for image in source.images]
        self._boxes = [self._convert_labels(image.labels) for image, _ in self._images]
        image_weights = []
        for source in sources:
            label_counts = np.array([len(image.labels) for image in source.images])
            weights = (1 + label_counts * augmentation.centred_fraction) ** 0.7
            scene_sizes = Counter(image.source for image in source.images)
            weights /= [scene_sizes[image.source] ** 0.25 for image in source.images]
            image_weights += list(source.weight * weights / weights.sum())
        self._probabilities = np.divide(image_weights, sum(image_weights))
        self._get_pyramid_level = lru_cache(IMAGE_CACHE_SIZE)(self._read_pyramid_level)

    def _convert_labels(self, labels: list[Label]) -> np.ndarray:
        rows = [(self.classes.index(x.class_name), *x.shape_px.bounds) for x in labels]
        return np.array(rows).reshape(-1, 5)

    def _read_pyramid_level(self, index: int, level: int) -> np.ndarray:
        if not level:
            return self._images[index][0].read_pixels()
        finer = self._get_pyramid_level(index, level - 1)
        return cv2.resize(finer, None, None, 0.5, 0.5, cv2.INTER_AREA)

    def _sample_affine(self, rng: Generator, index: int, stage: DetectionStage) -> np.ndarray:
        """Return a 2 x 3 matrix from an image to a crop, with pixel corners at integers."""
        rgb, boxes, size_px = self._get_pyramid_level(index, 0), self._boxes[index], stage.crop_px
        if len(boxes) and rng.random() < self._augmentation.centred_fraction:
            class_indices = boxes[:, 0].astype(int)
            weights = np.bincount(class_indices)[class_indices] ** -0.5
            low, high = boxes[rng.choice(len(boxes), p=weights / weights.sum()), 1:].reshape(2, 2)
            motif_px = sample_log_uniform(rng, *MOTIF_SIZE_RANGE_PX)
            zoom = min(motif_px / np.prod(high - low) ** 0.5, MAX_ZOOM)
            centre, max_shift = (low + high) / 2, np.maximum(size_px - (high - low) * zoom, 0) / 2
        else:
            zoom = sample_log_uniform(rng, *stage.zoom_range) * size_px / max(rgb.shape)
            zoom = min(zoom, MAX_ZOOM)
            centre, max_shift = sample_point(rng, rgb, size_px / zoom / 2), np.full(2, size_px / 10)
        angle_degrees = rng.normal(0, self._augmentation.rotation_std_degrees)
        affine = cv2.getRotationMatrix2D((0, 0), angle_degrees, zoom)
        affine[0] *= rng.choice((-1, 1)) * np.exp(rng.normal(0, self._augmentation.log_aspect_std))
        affine[:, 2] = size_px / 2 + rng.uniform(-max_shift, max_shift) - affine[:, :2] @ centre
        return affine

    def _warp_pixels(
        self, index: int, affine: np.ndarray, size_px: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the crop, from a pyramid level that avoids aliasing, and its coverage mask."""
        level = max(int(-np.log2(np.hypot(*affine[1, :2])) + 0.3), 0)
        rgb, linear = self._get_pyramid_level(index, level), affine[:, :2] * 2**level
        centre_affine = np.c_[linear, affine[:, 2] + linear.sum(1) / 2 - 0.5]
        coverage = warp_image(np.ones(rgb.shape[:2], np.uint8), centre_affine, size_px, 0) > 0
        return warp_image(rgb, centre_affine, size_px), coverage

    def _rasterize_unlabelled(self, index: int, affine: np.ndarray, size_px: int) -> np.ndarray:
        image, annotated_classes = self._images[index]
        grid_size = size_px // VALID_MASK_STRIDE
        masks = np.zeros((len(self.classes), grid_size, grid_size), np.uint8)
        for name, mask in zip(self.classes, masks, strict=True):
            mask[:] = name not in annotated_classes
            uncertain = [x.shape_px for x in image.uncertain_labels if x.class_name == name]
            for polygon in shapely.get_parts([image.unknown_px, *uncertain]):
                rings = map(shapely.get_coordinates, shapely.get_rings(polygon))
                warped = [(xy @ affine[:, :2].T + affine[:, 2]) / VALID_MASK_STRIDE for xy in rings]
                cv2.fillPoly(mask, [xy.astype(np.int32) for xy in warped], 1)
        return masks > 0

    def sample_crop(self, rng: Generator, stage: DetectionStage) -> MotifSample:
        """Return one augmented crop, which may be a collage of several images."""
        size_px, augmentation = stage.crop_px, self._augmentation
        grid_slice = np.s_[..., ::VALID_MASK_STRIDE, ::VALID_MASK_STRIDE]
        rgb = np.full((size_px, size_px, 3), FILL_VALUE, np.uint8)
        is_empty = np.ones((size_px, size_px), bool)
        valid_mask, rows = np.ones((len(self.classes), *is_empty[grid_slice].shape), bool), []
        is_collage = rng.random() < augmentation.collage_fraction
        for _ in range(MAX_COLLAGE_IMAGE_COUNT if is_collage else 1):
            index = int(rng.choice(len(self._images), p=self._probabilities))
            affine = self._sample_affine(rng, index, stage)
            pixels, is_visible = self._warp_pixels(index, affine, size_px)
            is_visible &= is_empty
            cv2.copyTo(pixels, is_visible.view(np.uint8), rgb)
            is_unlabelled = self._rasterize_unlabelled(index, affine, size_px)
            rows += _warp_boxes(self._boxes[index], affine, is_visible, is_unlabelled)
            valid_mask &= ~(is_unlabelled & is_visible[grid_slice])
            is_empty &= ~is_visible
            if is_empty.mean() < 0.1:
                break
        boxes = np.array(rows).reshape(-1, 5)
        if rng.random() < augmentation.filter_fraction:
            rgb = apply_random_filters(rng, rgb)
        if augmentation.use_degradation:
            is_face = np.take(self.classes, boxes[:, 0].astype(int)) == "face"
            rgb = apply_degradation(rng, rgb, boxes[is_face, 1:], stage.colour_jitter)
        else:
            rgb = apply_hsv_jitter(rng, rgb)
        rgb[is_empty] = FILL_VALUE
        return MotifSample(rgb, boxes, valid_mask)

    def sample_batch(self, step: int, stage: DetectionStage) -> dict[str, Any]:
        """Return the batch of `step`, with its boxes in ultralytics' format."""
        rng = np.random.default_rng([self._seed, step])
        samples = [self.sample_crop(rng, stage) for _ in range(stage.batch_size)]
        rows = np.concatenate([np.c_[[i] * len(x.boxes), x.boxes] for i, x in enumerate(samples)])
        box_table = torch.from_numpy(rows).float()
        low, high = box_table[:, 2:4], box_table[:, 4:]
        return {
            "img": stack_images([sample.rgb for sample in samples]) / 255,
            "valid_mask": torch.from_numpy(np.stack([sample.valid_mask for sample in samples])),
            "batch_idx": box_table[:, 0],
            "cls": box_table[:, 1],
            "bboxes": torch.cat([(low + high) / 2, high - low], 1) / stage.crop_px,
        }


def _warp_boxes(
    boxes: np.ndarray, affine: np.ndarray, is_visible: np.ndarray, is_unlabelled: np.ndarray
) -> list[tuple[float, ...]]:
    """Return the warped boxes that are large and visible enough. Mark the rest as unlabelled."""
    centres = (boxes[:, 1:3] + boxes[:, 3:]) / 2 @ affine[:, :2].T + affine[:, 2]
    # Bound the inscribed ellipse, because the rotated corners would overstate a motif's size.
    half_sizes = np.sqrt(((boxes[:, 3:] - boxes[:, 1:3]) / 2) ** 2 @ (affine[:, :2] ** 2).T)
    bounds = np.c_[centres - half_sizes, centres + half_sizes].clip(0, len(is_visible))
    rows = []
    for class_index, half_size, box in zip(
        boxes[:, 0].astype(int), half_sizes, bounds, strict=True
    ):
        x0, y0, x1, y1 = np.rint(box).astype(int)
        visible_fraction = np.count_nonzero(is_visible[y0:y1, x0:x1]) / (4 * half_size.prod())
        if visible_fraction >= MIN_VISIBLE_FRACTION and 2 * half_size.prod() ** 0.5 >= MIN_BOX_PX:
            rows.append((class_index, *box))
        elif visible_fraction > 0.15:
            x0, y0, x1, y1 = (box // VALID_MASK_STRIDE).astype(int)
            is_unlabelled[class_index, y0 : y1 + 1, x0 : x1 + 1] = True
    return rows


def create_motif_sampler(recipe: DetectionRecipe) -> MotifSampler:
    """Return the sampler of `recipe`. If it lists no classes, those of its data sets are used."""
    paths, weights = recipe.sources, recipe.source_weights
    datasets = [read_motif_dataset(x, recipe.classes, recipe.class_mapping) for x in paths.datasets]
    classes = recipe.classes or tuple(sorted({name for x in datasets for name in x.classes}))
    project_images = [
        image
        for path in paths.project_boxes
        for image in read_scenes(path, paths.root, classes).training
    ]
    sources = [
        MotifSource(project_images, frozenset(classes), weights.get("own_boxes", 0)),
        *(
            MotifSource(dataset.training, dataset.classes, weights.get("sets", 0) / len(datasets))
            for dataset in datasets
        ),
    ]
    if not (sources := [source for source in sources if source.images and source.weight]):
        raise create_no_training_images_error()
    return MotifSampler(sources, classes, recipe.motif_augmentation, recipe.seed)
