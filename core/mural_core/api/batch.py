"""Running one job per mosaic, so that a failed job does not stop the others."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Generic, TypeVar

from mural_core.base.errors import MuralError, ReconstructionError, log_note
from mural_core.base.i18n import LocalizedText, localize
from mural_core.base.progress import ProgressCallback

logger = logging.getLogger(__name__)
ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class BatchJob(Generic[ResultT]):
    """The work on one mosaic.

    Attributes:
        label: The label of its progress bar.
        run: Does the work, given a progress callback.
        location: Where the input lists the mosaic, such as a row of a manifest.
    """

    label: str
    run: Callable[[ProgressCallback | None], ResultT]
    location: LocalizedText | str | None = None


@dataclass(frozen=True)
class BatchFailure:
    """A job that failed. `label` and `location` are those of the `BatchJob`."""

    label: str
    location: LocalizedText | str | None
    error: MuralError | OSError


@dataclass(frozen=True)
class BatchResult(Generic[ResultT]):
    results: list[ResultT]
    failures: list[BatchFailure]


class BatchObserver(Generic[ResultT]):
    """Receives the events of a batch as they occur. The default methods ignore them."""

    def track_progress(self, label: str) -> AbstractContextManager[ProgressCallback | None]:
        """Return a context that spans one job and yields that job's progress callback."""
        return nullcontext()

    def on_result(self, result: ResultT) -> None:
        pass

    def on_failure(self, failure: BatchFailure) -> None:
        pass


def run_batch(
    jobs: Sequence[BatchJob[ResultT]],
    observer: BatchObserver[ResultT] | None = None,
    *,
    skip_reconstructions: bool,
) -> BatchResult[ResultT]:
    """Run `jobs` in order, and collect their results and their input and I/O errors.

    Args:
        jobs: The work, one job per mosaic.
        observer: Receives progress, results and failures as they occur.
        skip_reconstructions: Log a note for a restored raster instead of recording a failure.
            A wildcard or a directory often includes restored rasters beside their originals.
    """
    observer = observer or BatchObserver()
    batch: BatchResult[ResultT] = BatchResult([], [])
    for job in jobs:
        try:
            with observer.track_progress(job.label) as progress:
                result = job.run(progress)
        except (MuralError, OSError) as error:
            if skip_reconstructions and isinstance(error, ReconstructionError):
                note = localize("Skipped: {reason}", reason=error.text)
                log_note(logger, "reconstruction_skipped", note)
            else:
                batch.failures.append(BatchFailure(job.label, job.location, error))
                observer.on_failure(batch.failures[-1])
        else:
            batch.results.append(result)
            observer.on_result(result)
    return batch


def check_single_wall(wall: str | None, image_count: int) -> None:
    """Raise `MuralError` if one wall name is given for several mosaics."""
    if wall and image_count > 1:
        raise MuralError(
            "wall_for_several_mosaics",
            localize(
                "Wall '{wall}' was given for {image_count} mosaics, but each mosaic is one wall.",
                wall=wall,
                image_count=image_count,
            ),
            option_hint=localize("Omit --wall, or pass one mosaic at a time."),
        )
