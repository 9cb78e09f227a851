"""Measure the plugin's latency, in a real QGIS, on a wall with 100,000 findings.

    python benchmarks/plugin_latency.py DIRECTORY [FINDING_COUNT]

The wall is generated in DIRECTORY and reused by later runs. MURAL_QGIS selects the QGIS. CPU time
is the GUI thread's for responses and stalls, and otherwise all of QGIS's. It excludes the engine.
"""

import json
import math
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import rasterio

import mural_core

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.factories import (
    CRACK_GREY,
    LOSS_GREY,
    PAINT_GREY,
    create_threshold_model,
    write_raster,
)
from support.plugin.qgis_harness import create_profile, run_scenarios

CELL_SIZE_PX, CRACK_FRACTION = 28, 0.3
DEFAULT_FINDING_COUNT = 100_000


def generate_wall(finding_count: int) -> np.ndarray:
    """Return a grey image with one irregular loss or crack in each of `finding_count` cells."""
    rng, column_count = np.random.default_rng(0), math.ceil(math.sqrt(1.5 * finding_count))
    row_count = math.ceil(finding_count / column_count)
    image = np.full((row_count * CELL_SIZE_PX, column_count * CELL_SIZE_PX), PAINT_GREY, np.uint8)
    angles = np.linspace(0, 2 * np.pi, 9)[:-1]
    directions = np.c_[np.cos(angles), np.sin(angles)]
    for cell_index in range(finding_count):
        centre = (np.array(divmod(cell_index, column_count))[::-1] + 0.5) * CELL_SIZE_PX
        offsets = directions * rng.uniform(0.6, 1, (8, 1)) * rng.uniform(5, 12)
        vertices = (centre + offsets).astype(np.int32)
        if rng.random() < CRACK_FRACTION:
            cv2.polylines(image, [vertices[:4]], False, CRACK_GREY, 2)
        else:
            cv2.fillPoly(image, [vertices], LOSS_GREY - int(rng.integers(20)))
    return image


def create_cave(directory: Path, finding_count: int) -> None:
    rgb = np.stack([generate_wall(finding_count)] * 3)
    large_mosaic = write_raster(directory / "wall.tif", rgb, tiled=True)
    with rasterio.open(large_mosaic, "r+") as dataset:
        dataset.build_overviews([4, 16])
    small_mosaic = write_raster(directory / "small.tif", generate_wall(10))
    model = create_threshold_model(directory / "threshold.onnx", tile_px=1024)
    for mosaic in (small_mosaic, large_mosaic):
        mural_core.detect(mosaic, directory / "cave.gpkg", pixel_size="1mm", model=model)


def main(directory: Path, finding_count: int) -> None:
    cache_directory, run_directory = directory / f"cave-{finding_count}", directory / "run"
    if not cache_directory.exists():
        create_cave(staging_directory := directory / "staging", finding_count)
        staging_directory.rename(cache_directory)
    shutil.rmtree(run_directory, ignore_errors=True)
    shutil.copytree(cache_directory, run_directory)
    script = Path(__file__).with_name("plugin_latency_steps.py")
    failures = run_scenarios(create_profile(run_directory), script)
    timings = json.loads((run_directory / "timings.json").read_text())
    print(f"{'':<50}{'clock ms':>10}{'CPU ms':>10}")
    for name, (clock_s, cpu_s) in timings.items():
        print(f"{name:<50}{1000 * clock_s:>10.0f}{1000 * cpu_s:>10.0f}")
    sys.exit("".join(failures.values()) or None)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else DEFAULT_FINDING_COUNT)
