"""Periodic checkpoints, from which an interrupted run resumes."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.paths import write_atomically

SAVE_INTERVAL_S = 60


class Checkpoint:
    """Saves the state of `components` to `path`, and restores it if `path` exists.

    Args:
        path: The checkpoint file. With None, only the loss history is kept, in memory.
        components: Modules and optimizers by name.
        step_count: The length of the run. The last step is always saved.

    Attributes:
        loss_history: The losses of each completed step.

    Raises:
        MuralError: The existing file does not match `components`.
    """

    def __init__(self, path: Path | None, components: Mapping[str, Any], step_count: int) -> None:
        self._path, self._components, self._step_count = path, components, step_count
        self.loss_history: list[list[float]] = (
            self._restore_state(path) if path and path.exists() else []
        )
        self._last_save_time = time.monotonic()

    def _restore_state(self, path: Path) -> list[list[float]]:
        state = torch.load(path, "cpu", weights_only=True)
        try:
            for name, component in self._components.items():
                component.load_state_dict(state[name])
        except (RuntimeError, KeyError, ValueError) as error:
            raise MuralError(
                "checkpoint_mismatch",
                localize(
                    "Checkpoint {path} does not match the recipe. Set --out to a new directory.",
                    path=path,
                ),
            ) from error
        return state["losses"].tolist()

    def record_step(self, losses: list[float]) -> None:
        """Append the `losses` of a completed step, and save if the interval has elapsed."""
        self.loss_history.append(losses)
        is_due = time.monotonic() - self._last_save_time >= SAVE_INTERVAL_S
        if self._path and (is_due or len(self.loss_history) == self._step_count):
            state = {name: component.state_dict() for name, component in self._components.items()}
            with write_atomically(self._path) as temporary_path:
                torch.save(state | {"losses": torch.tensor(self.loss_history)}, temporary_path)
            self._last_save_time = time.monotonic()
