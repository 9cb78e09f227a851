"""Training batches for mural recipes, with optional reuse of the frozen encoder's tokens."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mural_training import CRACK, FALLOFF
from mural_training.datasets.mural_labels import NEGATIVE_FALLOFF, POSITIVE_FALLOFF
from mural_training.networks.context_branch import CONTEXT_STRIDE_PX
from mural_training.networks.token_encoder import TokenEncoder
from mural_training.recipes.detection import DetectionStage
from mural_training.samplers.murals import MuralSampler
from mural_training.transforms.copy_paste import CropBatch

POOL_GROUP_SIZE = 4  # crops that are generated together
POOL_GROUP_COUNT, INITIAL_GROUP_COUNT = 200, 20
POSITION_STEP_PX = 32
PATCH_KEYS = ("img", "target", "target_weights", "label_weights")


def convert_crops(crops: CropBatch) -> dict[str, Tensor]:
    """Return `PATCH_KEYS`, and the falloff supervision at the context's stride.

    `coarse_weights` has the positive and negative weights of the labels, then of the targets.
    """
    positive = crops.target_weights[:, FALLOFF] * crops.targets[:, FALLOFF]
    planes = [crops.label_weights[:, index] for index in (POSITIVE_FALLOFF, NEGATIVE_FALLOFF)]
    planes += [positive, crops.target_weights[:, FALLOFF] - positive]
    tensors = crops.rgb, crops.targets, crops.target_weights, crops.label_weights
    coarse_weights = functional.avg_pool2d(torch.stack(planes, 1), CONTEXT_STRIDE_PX)
    return dict(zip(PATCH_KEYS, tensors, strict=True)) | {"coarse_weights": coarse_weights}


@dataclass(frozen=True)
class _PooledCrop:
    planes: dict[str, Tensor]
    whole_crop: dict[str, Tensor]
    position_weights: np.ndarray


class PatchSampler:
    """Returns whole crops or, for a stage with `patch_px`, small patches of recent crops.

    The encoder needs a large crop, and the convolutional network learns faster from many small
    ones. So each crop is encoded once, stays in a pool, and supplies `crop_reuse` patches on
    average. The pool is a function of the step, so a resumed run sees the same batches.

    Args:
        sampler: The source of crops.
        encoder: The network's encoder, or None if it has none.
    """

    def __init__(self, sampler: MuralSampler, encoder: TokenEncoder | None) -> None:
        self._sampler, self._encoder = sampler, encoder
        self._get_group = lru_cache(POOL_GROUP_COUNT + INITIAL_GROUP_COUNT)(self._generate_group)

    @torch.no_grad()
    def _generate_group(self, index: int, stage: DetectionStage) -> list[_PooledCrop]:
        crops = self._sampler.sample_crops(index, POOL_GROUP_SIZE, stage)
        batch = convert_crops(crops)
        planes = {key: (batch.pop(key) * 255).round().byte() for key in PATCH_KEYS}
        if self._encoder:
            batch["tokens"] = self._encoder(crops.rgb).half()
        # Importance sampling: sparse labels weigh most, then cracks, then other dense targets.
        importance = 30 * crops.label_weights.sum(1) + 3 * crops.targets[:, CRACK] + 0.01
        importance += 0.3 * (crops.targets * crops.target_weights).sum(1)
        cells = functional.avg_pool2d(importance, POSITION_STEP_PX)
        weights = functional.avg_pool2d(cells, stage.patch_px // POSITION_STEP_PX, 1)
        return [
            _PooledCrop(
                {key: tensor[i] for key, tensor in planes.items()},
                {key: tensor[i] for key, tensor in batch.items()},
                weights[i].double().cpu().numpy(),
            )
            for i in range(POOL_GROUP_SIZE)
        ]

    def sample_batch(self, step: int, stage: DetectionStage) -> dict[str, Tensor]:
        """Return the batch of `step`. With patches, `origins` has their (y, x) in their crops."""
        if not stage.patch_px:
            return convert_crops(self._sampler.sample_crops(step, stage.batch_size, stage))
        rng = np.random.default_rng([self._sampler.seed, step, 1])
        end = INITIAL_GROUP_COUNT + step * stage.batch_size // (stage.crop_reuse * POOL_GROUP_SIZE)
        rows = []
        for index in rng.integers(max(end - POOL_GROUP_COUNT, 0), end, stage.batch_size).tolist():
            crop = self._get_group(index, stage)[rng.integers(POOL_GROUP_SIZE)]
            weights = crop.position_weights
            position = rng.choice(weights.size, p=weights.ravel() / weights.sum())
            y, x = (int(i) * POSITION_STEP_PX for i in np.unravel_index(position, weights.shape))
            window = np.s_[:, y : y + stage.patch_px, x : x + stage.patch_px]
            patch = {key: tensor[window] for key, tensor in crop.planes.items()}
            rows.append(patch | crop.whole_crop | {"origins": torch.tensor([y, x])})
        return {key: torch.stack([row[key] for row in rows]) for key in rows[0]}
