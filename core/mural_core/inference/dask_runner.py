"""A `BlockRunner` on a Dask cluster. Workers return strips; only the client writes the catalog."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.inference.blocks import (
    BlockRunner,
    InferenceJob,
    Strip,
    TileBlock,
    process_block,
    run_blocks_locally,
)
from mural_core.inference.model import DetectionModel
from mural_core.raster.mosaic import open_mosaic

if TYPE_CHECKING:
    from distributed import Client

CONNECT_TIMEOUT_S = 20
# Each task repeats the row of tiles above it, so taller tasks have less overhead.
MIN_ROWS_PER_TASK, MAX_ROWS_PER_TASK = 2, 16


@contextmanager
def open_runner(scheduler: str | None) -> Iterator[BlockRunner]:
    """Yield a runner for the Dask scheduler at address `scheduler`, or the local one for None.

    Raises:
        MuralError: Dask is not installed, or the scheduler is unreachable or has no workers.
    """
    if not scheduler:
        yield run_blocks_locally
        return
    if not find_spec("distributed"):
        raise MuralError(
            "cluster_extra_missing",
            localize(
                "A cluster needs the 'cluster' extra. In the source directory, run: "
                'pip install ".[cluster]"'
            ),
        )
    from distributed import Client

    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MuralError(
            "scheduler_unreachable",
            localize(
                "There is no Dask scheduler at {address} ({cause}).",
                address=scheduler,
                cause=str(error),
            ),
        ) from error
    with client:
        try:
            client.wait_for_workers(1, CONNECT_TIMEOUT_S)
        except TimeoutError as error:
            raise MuralError(
                "scheduler_has_no_workers",
                localize(
                    "The scheduler at {address} has no workers. Start one.", address=scheduler
                ),
            ) from error
        yield partial(_run_blocks_on_cluster, client)


def _run_blocks_on_cluster(
    client: "Client", job: InferenceJob, blocks: list[TileBlock], on_tile: Callable[[], None]
) -> Iterator[Strip]:
    from distributed import KilledWorker, as_completed
    from distributed.client import FutureCancelledError

    max_pending_count = 2 * max(sum(client.nthreads().values()), 1)
    row_count = sum(len(block.tops) for block in blocks)
    rows_per_task = min(max(row_count // max_pending_count, MIN_ROWS_PER_TASK), MAX_ROWS_PER_TASK)
    # As a task, the model is sent once, and unlike scattered data it survives a worker's failure.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        model_future = client.submit(bytes, job.model.content, pure=False)
    submit_block = partial(
        client.submit,
        _process_block_on_worker,
        pure=False,
        mosaic_path=job.mosaic.path.resolve(),
        fingerprint=job.mosaic.compute_fingerprint(),
        downsample_factor=job.mosaic.downsample_factor,
        surround_runs=job.mosaic.surround.find_runs(),
        model_content=model_future,
        threshold=job.threshold,
        engine_version=version("mural-survey"),
    )
    task_blocks = (
        replace(block, tops=block.tops[start : start + rows_per_task])
        for block in blocks
        for start in range(0, len(block.tops), rows_per_task)
    )
    submissions = ((submit_block(block), block) for block in task_blocks)
    pending = dict(islice(submissions, max_pending_count))
    try:
        for future in (queue := as_completed(pending, loop=client.loop)):
            strips, block = future.result(), pending.pop(future)
            for next_future, next_block in islice(submissions, 1):
                pending[next_future] = next_block
                queue.add(next_future)
            for strip in strips:
                yield strip
                for _ in block.lefts:
                    on_tile()
    except (KilledWorker, FutureCancelledError) as error:
        raise MuralError(
            "cluster_failed",
            localize("The cluster failed ({cause}). Repeat the run to resume.", cause=str(error)),
        ) from error


@lru_cache(maxsize=1)
def _load_model(content: bytes) -> DetectionModel:
    """Load the model and select its device once per worker process, not once per task."""
    return DetectionModel(content=content)


def _process_block_on_worker(
    block: TileBlock,
    *,
    mosaic_path: Path,
    fingerprint: str,
    downsample_factor: float,
    surround_runs: np.ndarray,
    model_content: bytes,
    threshold: float,
    engine_version: str,
) -> list[Strip]:
    if version("mural-survey") != engine_version:
        raise MuralError(
            "worker_version_mismatch",
            localize(
                "A worker has Mural Survey {worker_version}. Install version {version} on it.",
                worker_version=version("mural-survey"),
                version=engine_version,
            ),
        )
    if not mosaic_path.is_file():
        raise MuralError(
            "worker_mosaic_not_found",
            localize("A worker cannot access {path}. Share it under that path.", path=mosaic_path),
        )
    with open_mosaic(mosaic_path) as mosaic:
        if mosaic.compute_fingerprint() != fingerprint:
            raise MuralError(
                "worker_mosaic_mismatch",
                localize(
                    "A worker has a different file at {path}. Share the same file.",
                    path=mosaic_path,
                ),
            )
        model = _load_model(model_content)
        mosaic.set_surround_runs(surround_runs)
        job = InferenceJob(mosaic.create_working_view(downsample_factor), model, threshold)
        return list(process_block(job, block, lambda: None))
