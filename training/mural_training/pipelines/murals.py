"""Training of a damage detector on real murals: labelling, training, calibration and validation."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.paths import write_atomically
from mural_core.base.thread_pool import map_parallel
from mural_training import FALLOFF
from mural_training.datasets.labels import read_rgb
from mural_training.datasets.mural_images import TrainingImage, build_training_image
from mural_training.datasets.mural_labels import rasterize_labels, read_mural_labels
from mural_training.evaluation.point_metrics import (
    fit_logit_offset,
    predict_point_logits,
    predict_probabilities,
    score_points,
)
from mural_training.mixed_precision import select_device
from mural_training.networks.yolo_mural import YoloMural
from mural_training.recipes.detection import DetectionRecipe, SourceKind
from mural_training.samplers.murals import MuralSampler
from mural_training.samplers.patches import PatchSampler
from mural_training.trainers.detection import train_detector
from mural_training.transforms.augmentation import choose_item, sample_crop_affine, warp_image
from mural_training.transforms.crack_extraction import read_crack_images
from mural_training.transforms.paste_assets import collect_paste_assets

# Without a teacher, the dense target is "no damage". These are its weights for (crack, falloff).
# They are small for murals, whose unlabelled pixels include real damage.
MURAL_PRIOR_WEIGHTS, UNLABELLED_PRIOR_WEIGHTS = (0.05, 0.05), (0.3, 0.2)
FULL_WEIGHTS, CRACK_ONLY_WEIGHTS = (1.0, 1.0), (1.0, 0.0)
VALIDATION_NAME = "validation.json"


def sample_calibration_tiles(
    rng: np.random.Generator, murals: list[Path], tile_px: int, count: int
) -> Iterator[np.ndarray]:
    """Yield tiles for quantization. Each joins four random murals, to cover more of them."""

    def cut_quarter() -> np.ndarray:
        rgb, size_px = read_rgb(choose_item(rng, murals)), tile_px // 2
        return warp_image(rgb, sample_crop_affine(rng, rgb, size_px / 2, 1, size_px), size_px)

    for _ in range(count):
        yield np.vstack([np.hstack([cut_quarter(), cut_quarter()]) for _ in range(2)])


class MuralTraining:
    """The data of a mural recipe, and the steps that use it.

    Args:
        recipe: A recipe with `murals`. Its held-out murals are only scored.
        output_directory: Receives the teacher's labels and the validation scores.
        teacher: A trained network that labels every pixel of `murals` and `unlabelled`.

    Raises:
        MuralError: No mural has labels and there is no teacher, or no held-out mural can be scored.
    """

    def __init__(
        self, recipe: DetectionRecipe, output_directory: Path, teacher: YoloMural | None = None
    ) -> None:
        self._recipe, self._output_directory, self._device = (
            recipe,
            output_directory,
            select_device(),
        )
        self._teacher = teacher.to(self._device).eval() if teacher else None
        sources = recipe.sources
        labels = read_mural_labels(sources.picked_labels, sources.random_labels, sources.root)
        self._labels = {path: labels[path] for path in sources.murals if path in labels}
        self._held_out = {path: labels[path] for path in sources.held_out if path in labels}
        if not (self._labels or teacher):
            raise MuralError(
                "murals_unlabelled",
                localize("No label file names a training mural. Add labels, or set --teacher."),
            )
        if sources.held_out and not any(x.list_random_points() for x in self._held_out.values()):
            raise MuralError(
                "fold_without_points",
                localize("The murals of --hold-out have no random points to score."),
            )

    def _load_targets(self, teacher: YoloMural, path: Path, rgb: np.ndarray) -> np.ndarray:
        name = "-".join(path.relative_to(self._recipe.sources.root).parts)
        cache_path = self._output_directory / "teacher-labels" / f"{name}.npy"
        if not cache_path.exists():
            probabilities = predict_probabilities(teacher, rgb, self._recipe.teacher_zooms)
            cache_path.parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(cache_path) as temporary_path, temporary_path.open("wb") as file:
                np.save(file, (probabilities * 255).round().byte().cpu().numpy())
        return np.load(cache_path)

    def _read_image(self, path: Path) -> tuple[np.ndarray, np.ndarray | None]:
        rgb, labels = read_rgb(path), self._labels.get(path)
        return rgb, rasterize_labels(labels, rgb.shape[:2]) if labels else None

    def _load_images(
        self, paths: list[Path], prior_weights: tuple[float, float]
    ) -> Iterator[TrainingImage]:
        teacher = None if prior_weights == FULL_WEIGHTS else self._teacher
        for path, (rgb, labels) in zip(paths, map_parallel(self._read_image, paths), strict=True):
            targets = self._load_targets(teacher, path, rgb) if teacher else ()
            yield build_training_image(
                rgb, FULL_WEIGHTS if teacher else prior_weights, self._device, targets, labels
            )

    def load_sampler(self) -> MuralSampler:
        """Read all training images onto the device, and return their sampler."""
        recipe, sources = self._recipe, self._recipe.sources
        cracks = read_crack_images(sources.cracks)
        murals = sources.murals if self._teacher else list(self._labels)
        images: dict[SourceKind, list[TrainingImage]] = {
            "murals": list(self._load_images(murals, MURAL_PRIOR_WEIGHTS)),
            "unlabelled": list(self._load_images(sources.unlabelled, UNLABELLED_PRIOR_WEIGHTS)),
            "sound": list(self._load_images(sources.intact, FULL_WEIGHTS)),
            "cracks": [
                build_training_image(x.rgb, CRACK_ONLY_WEIGHTS, self._device, [x.target])
                for x in cracks
            ],
        }
        assets = collect_paste_assets(images["murals"], cracks, sources.holes, sources.textures)
        return MuralSampler(images, recipe.source_weights, assets, recipe.seed)

    def train_network(self, network: YoloMural) -> tuple[YoloMural, list[list[float]]]:
        """Train and calibrate `network`. Return the result, and the losses of each step."""
        branch = network.context_branch
        sampler = PatchSampler(self.load_sampler(), branch.encoder if branch else None)
        checkpoint_path = self._output_directory / "checkpoint.pt"
        trained, history = train_detector(
            self._recipe, sampler.sample_batch, checkpoint_path, network
        )
        assert isinstance(trained, YoloMural)
        self._calibrate_area(trained.to(self._device))
        if self._held_out:
            points = predict_point_logits(trained, self._held_out)
            np.savetxt(self._output_directory / "validation-points.csv", points, "%.3f", ",")
            (self._output_directory / VALIDATION_NAME).write_text(json.dumps(score_points(points)))
        return trained.cpu(), history

    @torch.no_grad()
    def _calibrate_area(self, network: YoloMural) -> None:
        """Shift the falloff logits so that the area at probability 0.5 is unbiased.

        Picked labels and synthetic damage contain more loss than a wall does, and thresholding
        drops faint losses. Only random points measure the net effect.
        """
        points = predict_point_logits(network, self._labels)
        if points[:, 1].any():
            biases = network.pixel_head.logits.bias
            assert biases is not None
            biases.view(len(network.classes), -1)[FALLOFF] += fit_logit_offset(points)
