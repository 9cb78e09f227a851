"""The progress callback type shared by all long-running operations."""

from collections.abc import Callable

ProgressCallback = Callable[[int, int], None]
"""Called with `(completed_count, total_count)`. An exception raised by it cancels the operation."""
