"""The demo: synthetic caves that need no input data."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mural_core.api.arguments import AnyPath
from mural_core.api.reports import TableResult, calculate_area

if TYPE_CHECKING:
    from mural_core.demo.catalogs import ProgressTracker


@dataclass(frozen=True)
class DemoResult:
    """The files of the demo, and the damage area of its caves."""

    catalogs: list[Path]
    overlays: list[Path]
    quantities: TableResult


def create_demo(
    output_directory: AnyPath = "mural-demo",
    *,
    track_progress: ProgressTracker | None = None,
) -> DemoResult:
    """Generate three synthetic caves, detect their damage and draw an overlay of each.

    Args:
        output_directory: Created if it does not exist.
        track_progress: Given a mosaic's name, returns a context manager that yields the progress
            callback for that mosaic.
    """
    from mural_core.demo.catalogs import create_demo_catalogs

    catalogs, overlays = create_demo_catalogs(Path(output_directory), track_progress)
    return DemoResult(catalogs, overlays, calculate_area(*catalogs))
