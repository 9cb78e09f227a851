"""Murals for inpainting, each with a mask of its existing damage."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from tqdm import tqdm

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.paths import write_atomically
from mural_core.inference.model import DetectionModel
from mural_core.inference.options import InferenceOptions
from mural_core.inference.pipeline import run_inference
from mural_core.raster.mosaic import Mosaic, open_mosaic
from mural_core.workflows.restoration.masks import DEFAULT_DILATION_PX, dilate_mask
from mural_training.datasets.labels import rasterize_shapes

MAX_PIXEL_COUNT = 200_000_000
MATCHING_SIZE_PX = 640
MIN_MATCH_COUNT = 12
SIFT_DESCRIPTOR_NORM = 512


@dataclass(frozen=True)
class Mural:
    """(H, W, 3) uint8 RGB, and an (H, W) uint8 mask that is 255 at damaged or invalid pixels."""

    name: str
    rgb: np.ndarray
    damage_mask: np.ndarray


class _Keypoints(NamedTuple):
    positions: np.ndarray
    descriptors: np.ndarray


def read_mural(
    path: Path, model: DetectionModel | None = None, cache_directory: Path | None = None
) -> Mural:
    """Read an image. With `model` and `cache_directory`, its mask includes the detected damage.

    Raises:
        MuralError: The image has more than `MAX_PIXEL_COUNT` pixels.
    """
    with open_mosaic(path) as mosaic:
        if mosaic.width * mosaic.height > MAX_PIXEL_COUNT:
            raise MuralError(
                "training_image_too_large",
                localize(
                    "{path} exceeds {limit} megapixels, and training keeps its images in memory. "
                    "Crop it into smaller images.",
                    path=path,
                    limit=MAX_PIXEL_COUNT // 10**6,
                ),
            )
        image = mosaic.read_full_extent()
        is_damaged = ~image.valid_mask
        if model and cache_directory:
            detected = _detect_damage(mosaic, model, cache_directory)
            is_damaged |= dilate_mask(detected, DEFAULT_DILATION_PX)
    return Mural(path.name, image.rgb, is_damaged * np.uint8(255))


def _detect_damage(mosaic: Mosaic, model: DetectionModel, cache_directory: Path) -> np.ndarray:
    cache_path = cache_directory / f"{mosaic.compute_fingerprint()[:24]}.png"
    if not cache_path.exists():
        result = run_inference(mosaic, model, InferenceOptions(model.metadata.confidence))
        outlines = [finding.outline_px for finding in result.findings]
        mask = rasterize_shapes(outlines, (mosaic.height, mosaic.width))
        cache_directory.mkdir(parents=True, exist_ok=True)
        with write_atomically(cache_path) as temporary_path:
            Image.fromarray(mask).save(temporary_path, "PNG")
    return cv2.imdecode(np.fromfile(cache_path, np.uint8), cv2.IMREAD_GRAYSCALE) > 0


def read_murals(paths: list[Path], run_directory: Path) -> list[Mural]:
    """Read images with the damage that the bundled model detects, cached in `run_directory`."""
    model, cache_directory = DetectionModel(), run_directory / "damage"
    return [read_mural(path, model, cache_directory) for path in tqdm(paths, "Detecting damage")]


def select_held_out(paths: list[Path], root: Path, fraction: float) -> list[Path]:
    """Return `fraction` of `paths`. The choice depends only on their paths relative to `root`."""

    def hash_path(path: Path) -> bytes:
        return hashlib.sha256(path.relative_to(root).as_posix().encode()).digest()

    return sorted(sorted(paths, key=hash_path)[: round(fraction * len(paths))])


def _detect_keypoints(rgb: np.ndarray) -> _Keypoints:
    scale = min(MATCHING_SIZE_PX / np.sqrt(rgb.size / 3), 1)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    grey = cv2.equalizeHist(cv2.resize(grey, None, None, scale, scale, cv2.INTER_AREA))
    points, descriptors = cv2.SIFT_create(600).detectAndCompute(grey, None)
    positions = np.array([point.pt for point in points], np.float32)
    return _Keypoints(positions, descriptors / SIFT_DESCRIPTOR_NORM if points else descriptors)


def _has_overlap(first: _Keypoints, second: _Keypoints) -> bool:
    """Return whether enough keypoints pass Lowe's ratio test and fit one affine transform."""
    if min(len(first.positions), len(second.positions)) < MIN_MATCH_COUNT:
        return False
    squared_distances = 2 - 2 * first.descriptors @ second.descriptors.T
    nearest, second_nearest = np.partition(squared_distances, 1)[:, :2].T
    distinctive = np.flatnonzero(nearest < 0.75**2 * second_nearest)
    matches = dict(zip(squared_distances[distinctive].argmin(1), distinctive, strict=True))
    if len(matches) < MIN_MATCH_COUNT:
        return False
    _, inliers = cv2.estimateAffine2D(
        first.positions[list(matches.values())], second.positions[list(matches)]
    )
    return inliers is not None and inliers.sum() >= MIN_MATCH_COUNT


def remove_duplicates(paths: list[Path], held_out_paths: list[Path]) -> list[Path]:
    """Return the `paths` that overlap no held-out image, at any scale and mirrored or not."""
    held_out_images = (read_mural(path).rgb for path in held_out_paths)
    references = [_detect_keypoints(x) for rgb in held_out_images for x in (rgb, cv2.flip(rgb, 1))]

    def is_duplicate(path: Path) -> bool:
        keypoints = _detect_keypoints(read_mural(path).rgb)
        return any(_has_overlap(keypoints, reference) for reference in references)

    return [path for path in tqdm(paths, "Checking for duplicates") if not is_duplicate(path)]
