"""Time `mural detect` with both bundled models against SAHI with an unmodified YOLOv10n.

Usage: python benchmarks/detect.py MURAL_DIRECTORY [MEGAPIXELS...]

Each time is from file to finished catalog.
A size with the suffix "s", such as 100s, is a striped file. Any other is tiled.
The baseline's network is untrained, so it has no findings to merge or store, which favours it.
Up to 100 megapixels, the programs alternate five times and the medians are reported.
"""

import compileall
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from affine import Affine
from PIL import Image
from rasterio.windows import Window
from tabulate import tabulate

import mural_core
import mural_training  # noqa: F401  (keeps ultralytics offline, and gives it every core)

MURAL_EXECUTABLE = Path(sys.executable).with_name("mural")
PATCH_PX = 1024
REPEAT_COUNT, MAX_REPEATED_MEGAPIXELS = 5, 100
SAHI_SCRIPT = """
import sys, PIL.Image, sahi, sahi.predict
PIL.Image.MAX_IMAGE_PIXELS = None
model = sahi.AutoDetectionModel.from_pretrained("ultralytics", model_path=sys.argv[1], device="cpu")
sahi.predict.get_sliced_prediction(
    sys.argv[2], model, slice_height=640, slice_width=640, overlap_height_ratio=0.1,
    overlap_width_ratio=0.1, perform_standard_pred=False, verbose=0)
"""
EXPORT_BASELINE_SCRIPT = """
from ultralytics import YOLO
YOLO("yolov10n.yaml").save("baseline.pt")
YOLO("baseline.pt").export(format="onnx", nms=False, simplify=False)
"""


@cache
def _read_patch(image_path: Path) -> np.ndarray:
    rgb = np.array(Image.open(image_path).convert("RGB"))[:PATCH_PX, :PATCH_PX]
    padding = [(0, PATCH_PX - size) for size in rgb.shape[:2]]
    return np.pad(rgb, (*padding, (0, 0)), "symmetric").transpose(2, 0, 1)


def write_patch_mosaic(
    image_paths: list[Path], megapixels: float, path: Path, is_tiled: bool = True
) -> float:
    """Write a GeoTIFF of mural patches at native resolution, and return its actual megapixels."""
    patches_per_row = max(round((megapixels * 1e6) ** 0.5 / PATCH_PX), 1)
    size_px = patches_per_row * PATCH_PX
    profile = {"count": 3, "dtype": "uint8", "transform": Affine.scale(0.001, -0.001)}
    profile |= {"tiled": is_tiled, "compress": "deflate", "zlevel": 1, "BIGTIFF": "IF_SAFER"}
    patches = map(_read_patch, cycle(image_paths))
    with rasterio.open(path, "w", "GTiff", size_px, size_px, **profile) as dataset:
        for top in range(0, size_px, PATCH_PX):
            row = np.dstack(list(islice(patches, patches_per_row)))
            dataset.write(row, window=Window(0, top, size_px, PATCH_PX))
    return size_px**2 / 1e6


def measure_command(command: list[str | Path], directory: Path) -> tuple[float, float]:
    """Return a command's wall time in seconds, including start-up, and its peak memory in MB."""
    start_time = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Command failed with wait status {status}: {command}")
    return time.perf_counter() - start_time, usage.ru_maxrss / 1024


def compare_programs(directory: Path, repeat_count: int) -> dict[str, np.ndarray]:
    """Return each program's median seconds and peak MB on `directory`/wall.tif."""
    detect_command: list[str | Path] = [MURAL_EXECUTABLE, "detect", "wall.tif", "--units", "m"]
    commands: dict[str, list[str | Path]] = {
        "mural detect": [*detect_command, "--catalog", "default.gpkg"],
        "mural detect --model fast": [*detect_command, "--catalog", "fast.gpkg", "--model", "fast"],
        "SAHI, PyTorch": [sys.executable, "-c", SAHI_SCRIPT, "baseline.pt", "wall.tif"],
        "SAHI, ONNX": [sys.executable, "-c", SAHI_SCRIPT, "baseline.onnx", "wall.tif"],
    }
    measurements = []
    for _ in range(repeat_count):
        measurements.append([measure_command(command, directory) for command in commands.values()])
        for name in ("default.gpkg", "fast.gpkg"):
            (directory / name).unlink()
    return dict(zip(commands, np.median(measurements, 0), strict=True))


def main(mural_directory: Path, sizes: list[str]) -> None:
    rows, image_paths = [], sorted(mural_directory.glob("*.jpg"))
    # pip compiles bytecode for a regular installation, but not for an editable one.
    compileall.compile_dir(mural_core.__path__[0], quiet=1)
    with TemporaryDirectory() as name:
        directory = Path(name)
        measure_command([sys.executable, "-c", EXPORT_BASELINE_SCRIPT], directory)
        for size in sizes:
            megapixels, is_tiled = float(size.rstrip("s")), not size.endswith("s")
            with ProcessPoolExecutor(1) as pool:  # a child inherits its parent's peak memory
                path = directory / "wall.tif"
                pool.submit(write_patch_mosaic, image_paths, megapixels, path, is_tiled).result()
            repeat_count = REPEAT_COUNT if megapixels <= MAX_REPEATED_MEGAPIXELS else 1
            results = compare_programs(directory, repeat_count)
            reference_s = min(results[name][0] for name in results if name.startswith("SAHI"))
            for program, (elapsed_s, peak_mb) in results.items():
                rows.append((size, program, elapsed_s, reference_s / elapsed_s, peak_mb))
    headers = ["megapixels", "", "seconds", "speed-up over the faster SAHI", "peak MB"]
    print(tabulate(rows, headers, "github", floatfmt=("g", "", ".1f", ".2f", ".0f")))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["1", "4", "10", "30", "100", "100s", "1000"])
