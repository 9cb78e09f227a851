"""Printing the progress, results and failures of a batch as they occur."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from mural_core.api.batch import BatchFailure, BatchObserver, BatchResult, ResultT
from mural_core.base.progress import ProgressCallback
from mural_core.cli.output import print_error, show_progress


class BatchPrinter(BatchObserver[ResultT]):
    """Shows a progress bar per job, and prints each result with `print_job_result`."""

    def __init__(self, print_job_result: Callable[[ResultT], None]) -> None:
        self._print_job_result = print_job_result

    def track_progress(self, label: str) -> AbstractContextManager[ProgressCallback]:
        return show_progress(label)

    def on_result(self, result: ResultT) -> None:
        self._print_job_result(result)

    def on_failure(self, failure: BatchFailure) -> None:
        print_error(failure.error, failure.location)


def exit_on_failure(batch: BatchResult) -> None:
    """Exit with status 1 if a job failed. `BatchPrinter` has already printed its error."""
    if batch.failures:
        raise SystemExit(1)
