"""Time `mural teach` on mosaics with marks throughout, and detection with the adapted model.

Usage: python benchmarks/teach_speed.py MURAL_DIRECTORY [MEGAPIXELS...]

The annotations are 200 points, half inside findings and half random, and 400 accepted findings.
Those findings come from the fast model, to shorten the set-up.
Detection time also depends on the number of findings, so the networks are timed separately too.
The two models alternate, and the median ratio of the adapted to the bundled one is reported.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely
from detect import MURAL_EXECUTABLE, measure_command, write_patch_mosaic
from tabulate import tabulate

from mural_core.catalog import connection, geopackage
from mural_core.inference.model import BUNDLED_MODEL_PATH, DetectionModel

MARKS_PER_GROUP, REVIEW_COUNT = 100, 400
TEACH_REPEAT_COUNT, DETECT_REPEAT_COUNT, TILE_REPEAT_COUNT = 3, 3, 10
MAX_DETECTED_MEGAPIXELS = 20
DETECT_COMMAND: list[str | Path] = [MURAL_EXECUTABLE, "detect", "wall.tif", "--units", "m"]
TEACH_COMMAND: list[str | Path] = [MURAL_EXECUTABLE, "teach", "cave.gpkg", "--out", "taught.onnx"]


def add_annotations(catalog: Path) -> None:
    rng = np.random.default_rng(0)
    with connection.write_transaction(catalog) as db:
        rows = db.execute("SELECT fid, class, geom FROM damage").fetchall()
        fids, classes, blobs = zip(*(rows[i] for i in rng.permutation(len(rows))), strict=True)
        positives = shapely.point_on_surface(geopackage.decode_geometries(blobs[:MARKS_PER_GROUP]))
        min_xy, max_xy = shapely.total_bounds(positives).reshape(2, 2)
        negatives = shapely.points(rng.uniform(min_xy, max_xy, (MARKS_PER_GROUP, 2)))
        class_keys = [*classes[: len(positives)], *["intact"] * MARKS_PER_GROUP]
        mark_blobs = geopackage.encode_geometries(db, np.r_[positives, negatives])
        db.executemany(
            "INSERT INTO marks (geom, wall, class) VALUES (?, 'wall', ?)",
            zip(mark_blobs, class_keys, strict=True),
        )
        db.executemany(
            "UPDATE damage SET status = 'accepted' WHERE fid = ?", zip(fids[:REVIEW_COUNT])
        )


def compute_slowdown_percent(durations_s: list[float]) -> float:
    """Return the median slowdown, given alternating durations of the bundled and adapted model."""
    if not durations_s:
        return np.nan
    return 100 * (np.median(np.divide(durations_s[1::2], durations_s[::2])) - 1)


def measure_tile_durations(model_paths: list[Path]) -> list[float]:
    models, durations_s = [DetectionModel(path) for path in model_paths], []
    shape = (*models[0].metadata.tile_shape, 3)
    tile = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    for model in models * TILE_REPEAT_COUNT:
        start_time = time.perf_counter()
        model.predict_tile(tile, 0.5)
        durations_s.append(time.perf_counter() - start_time)
    return durations_s


def measure_detect_durations(model_paths: list[Path], directory: Path) -> list[float]:
    return [
        measure_command([*DETECT_COMMAND, "--catalog", f"{i}.gpkg", "--model", path], directory)[0]
        for i, path in enumerate(model_paths * DETECT_REPEAT_COUNT)
    ]


def main(mural_directory: Path, sizes_megapixels: list[float]) -> None:
    rows, image_paths = [], sorted(mural_directory.glob("*.jpg"))
    for size in sizes_megapixels:
        # Set-up runs in a separate process, because a child inherits its parent's peak memory.
        with TemporaryDirectory() as directory_name, ProcessPoolExecutor(1) as pool:
            directory = Path(directory_name)
            mosaic_path = directory / "wall.tif"
            megapixels = pool.submit(write_patch_mosaic, image_paths, size, mosaic_path).result()
            measure_command(
                [*DETECT_COMMAND, "--catalog", "cave.gpkg", "--model", "fast"], directory
            )
            pool.submit(add_annotations, directory / "cave.gpkg").result()
            teach_s, peak_mb = np.median(
                [measure_command(TEACH_COMMAND, directory) for _ in range(TEACH_REPEAT_COUNT)], 0
            )
            model_paths = [BUNDLED_MODEL_PATH, directory / "taught.onnx"]
            detect_durations_s = []
            if size <= MAX_DETECTED_MEGAPIXELS:
                detect_durations_s = measure_detect_durations(model_paths, directory)
            tile_durations_s = pool.submit(measure_tile_durations, model_paths).result()
            slowdowns = map(compute_slowdown_percent, (detect_durations_s, tile_durations_s))
            rows.append((megapixels, teach_s, peak_mb, *slowdowns))
    headers = ["megapixels", "teach s", "peak MB", "detection, % slower", "tile, % slower"]
    print(tabulate(rows, headers, "github", ".1f"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [float(size) for size in sys.argv[2:]] or [1, 10, 100, 1000])
