"""Time `mural restore` on walls with 5% damage, scattered so that every tile has some.

Usage: python benchmarks/restore.py MURAL_DIRECTORY [MEGAPIXELS...]

The damage is flakes, cracks and, in one square in eight, a loss that needs coarse-to-fine filling.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely
from detect import MURAL_EXECUTABLE, PATCH_PX, measure_command, write_patch_mosaic
from tabulate import tabulate

from mural_core.catalog.connection import write_transaction
from mural_core.catalog.geopackage import encode_geometries
from mural_core.catalog.surveys import select_single_survey
from mural_core.geometry.polygonization import polygonize_components
from mural_training.transforms.augmentation import generate_noise

DAMAGE_FRACTION = 0.05


def generate_damage_mask(rng: np.random.Generator) -> np.ndarray:
    field = generate_noise(rng, PATCH_PX, 200 if rng.random() < 1 / 8 else 30)
    field += 0.2 * generate_noise(rng, PATCH_PX, 8)
    field[np.abs(generate_noise(rng, PATCH_PX, 500)) < 0.01] = np.inf
    return field > np.quantile(field[::4, ::4], 1 - DAMAGE_FRACTION)


def add_findings(catalog: Path) -> int:
    """Add synthetic findings to the catalog's only survey, and return their number."""
    rng, finding_count = np.random.default_rng(0), 0
    with write_transaction(catalog) as db:
        survey = select_single_survey(db, None, None)
        for row, column in np.ndindex(*(length_px // PATCH_PX for length_px in survey.size_px)):
            offset_px = np.array([column, row]) * PATCH_PX
            outlines_px = polygonize_components(generate_damage_mask(rng))
            outlines_px = shapely.transform(outlines_px, partial(np.add, offset_px))
            blobs = encode_geometries(db, survey.georeference.transform_to_catalog(outlines_px))
            db.executemany(
                "INSERT INTO damage (geom, wall, survey, class) VALUES (?, ?, ?, 'falloff')",
                [(blob, survey.wall, survey.survey) for blob in blobs],
            )
            finding_count += len(outlines_px)
    return finding_count


def main(mural_directory: Path, sizes_megapixels: list[float]) -> None:
    rows, mural = [], MURAL_EXECUTABLE
    image_paths = sorted(mural_directory.glob("*.jpg"))
    for size in sizes_megapixels:
        # Inputs are built in another process, since a child inherits this one's peak memory.
        with TemporaryDirectory() as name, ProcessPoolExecutor(1) as executor:
            directory = Path(name)
            mosaic_path = directory / "wall.tif"
            megapixels = executor.submit(
                write_patch_mosaic, image_paths, size, mosaic_path
            ).result()
            measure_command([mural, "new", "cave.gpkg"], directory)
            measure_command(
                [mural, "add", "wall.tif", "--catalog", "cave.gpkg", "--units", "m"], directory
            )
            finding_count = executor.submit(add_findings, directory / "cave.gpkg").result()
            duration_s, peak_mb = measure_command([mural, "restore", "cave.gpkg"], directory)
            rows.append((megapixels, finding_count, duration_s, peak_mb))
    print(tabulate(rows, ["megapixels", "findings", "seconds", "peak MB"], "github", ".0f"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [float(size) for size in sys.argv[2:]] or [100, 1000])
