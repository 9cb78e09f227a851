"""Creation of the demo: one catalog per site, with synthetic mosaics, findings and an overlay."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
from PIL import Image

from mural_core.base.progress import ProgressCallback
from mural_core.catalog.filters import DEFAULT_FILTER
from mural_core.catalog.survey_assignment import SurveyRequest
from mural_core.demo.synthetic_damage import add_synthetic_damage
from mural_core.demo.synthetic_mural import PALETTES, generate_mural
from mural_core.inference.model import DetectionModel
from mural_core.reports.exports.overlay import write_overlay
from mural_core.reports.report_data import read_report_data
from mural_core.workflows.survey.detection import run_detection

WALLS_BY_SITE = {"Yungang": ["north"], "Huayan": ["east"], "Mogao": ["north", "south"]}
PIXEL_SIZE = "1mm"

ProgressTracker = Callable[[str], AbstractContextManager[ProgressCallback | None]]
"""Given a mosaic's name, returns a context that yields the progress callback for that mosaic."""


def create_demo_catalogs(
    output_directory: Path, track_progress: ProgressTracker | None = None
) -> tuple[list[Path], list[Path]]:
    """Write the demo into `output_directory`, and return its catalogs and its overlays."""
    output_directory.mkdir(parents=True, exist_ok=True)
    model, rng = DetectionModel(), np.random.default_rng(1)
    catalogs, overlays = [], []
    for site, walls in WALLS_BY_SITE.items():
        catalog = output_directory / f"synthetic-{site.lower()}.gpkg"
        for wall in walls:
            mosaic_path = output_directory / f"{catalog.stem}-{wall}.jpg"
            rgb, _ = add_synthetic_damage(rng, generate_mural(rng, PALETTES[site]))
            Image.fromarray(rgb).save(mosaic_path, quality=92)
            request = SurveyRequest(site, wall=wall, pixel_size=PIXEL_SIZE)
            with track_progress(mosaic_path.name) if track_progress else nullcontext() as progress:
                run_detection(mosaic_path, catalog, request, model, progress=progress)
        catalogs.append(catalog)
        overlay_path = output_directory / f"{catalog.stem}-overlay.png"
        overlays += write_overlay(read_report_data(catalog, DEFAULT_FILTER), overlay_path)
    return catalogs, overlays
