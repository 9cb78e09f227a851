"""Batch iteration, with prefetching in worker processes while a GPU trains."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from mural_training.mixed_precision import select_device


def stack_images(images: list[np.ndarray]) -> torch.Tensor:
    """Stack (H, W, C) arrays into a (B, C, H, W) tensor of the same dtype."""
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class _BatchDataset(Dataset):
    sample_batch: Callable[[int, Any], Any]
    stage_by_step: Sequence[Any]

    def __getitem__(self, step: int) -> Any:
        return self.sample_batch(step, self.stage_by_step[step])


def _initialize_worker(_worker_id: int) -> None:
    cv2.setNumThreads(0)
    os.nice(10)


def create_data_loader(
    sample_batch: Callable[[int, Any], Any],
    stage_by_step: Sequence[Any],
    first_step: int,
    *,
    on_device: bool = False,
) -> Iterable[Any]:
    """Return an iterable of `sample_batch(step, stage)` for each step from `first_step` on.

    `on_device` says that `sample_batch` itself runs on the training device, and needs no workers.
    """
    # Workers share the images through fork(), which is safe only on Linux.
    use_workers = select_device().type == "cuda" and sys.platform == "linux" and not on_device
    return DataLoader(
        _BatchDataset(sample_batch, stage_by_step),
        batch_size=None,
        sampler=range(first_step, len(stage_by_step)),
        num_workers=len(os.sched_getaffinity(0)) - 1 if use_workers else 0,
        pin_memory=use_workers,
        worker_init_fn=_initialize_worker,
        generator=torch.Generator(),  # Otherwise the loader advances the global random state.
    )
