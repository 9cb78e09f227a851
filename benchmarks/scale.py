"""Measure the time and peak memory of `mural detect` as a mosaic grows, including worst cases.

Usage: python benchmarks/scale.py MURAL_DIRECTORY [murals|network|specks:MEGAPIXELS...]

Each mosaic is a VRT that repeats one 67-megapixel GeoTIFF. `murals` runs the bundled model on real
murals. The others run a threshold model on worst cases for post-processing: one crack network that
spans the wall, or 4,096 small losses per megapixel.
"""

import sqlite3
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from detect import MURAL_EXECUTABLE, measure_command, write_patch_mosaic
from tabulate import tabulate

SOURCE_SIZE_PX = 8192
DEFAULT_CASES = [
    "murals:1000",
    "murals:7000",
    "network:250",
    "network:1000",
    "specks:64",
    "specks:256",
]
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
factories = import_module("support.factories")


def write_source_raster(content: str, mural_directory: Path, path: Path) -> None:
    if content == "murals":
        write_patch_mosaic(sorted(mural_directory.glob("*.jpg")), SOURCE_SIZE_PX**2 / 1e6, path)
        return
    y, x = np.mgrid[:512, :512]
    if content == "network":
        waves = ((a + np.rint(20 * np.sin(b * np.pi / 128))) % 512 < 3 for a, b in ((x, y), (y, x)))
        pattern = np.where(np.logical_or(*waves), factories.CRACK_GREY, factories.PAINT_GREY)
    else:
        pattern = np.where((x % 16 < 5) & (y % 16 < 5), factories.LOSS_GREY, factories.PAINT_GREY)
    pixels = np.tile(pattern.astype(np.uint8), (3, SOURCE_SIZE_PX // 512, SOURCE_SIZE_PX // 512))
    factories.write_raster(path, pixels, tiled=True, compress="deflate")


def write_repeating_vrt(source_name: str, megapixels: float, path: Path) -> None:
    size_px = round((megapixels * 1e6) ** 0.5)
    source_size = f'xSize="{SOURCE_SIZE_PX}" ySize="{SOURCE_SIZE_PX}"'
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}">'
        + "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">{source_name}</SourceFilename>'
            f'<SourceBand>{band}</SourceBand><SrcRect xOff="0" yOff="0" {source_size}/>'
            f'<DstRect xOff="{x}" yOff="{y}" {source_size}/></SimpleSource>'
            for y in range(0, size_px, SOURCE_SIZE_PX)
            for x in range(0, size_px, SOURCE_SIZE_PX)
        )
        + "</VRTRasterBand>"
        for band in (1, 2, 3)
    )
    path.write_text(
        f'<VRTDataset rasterXSize="{size_px}" rasterYSize="{size_px}">{bands}</VRTDataset>'
    )


def main(mural_directory: Path, cases: list[str]) -> None:
    rows = []
    with TemporaryDirectory() as name:
        directory = Path(name)
        catalog = directory / "cave.gpkg"
        model_path = factories.create_threshold_model(directory / "threshold.onnx", 640, 64)
        for content, megapixels in (case.split(":") for case in cases):
            if not (source_path := directory / f"{content}.tif").exists():
                with ProcessPoolExecutor(1) as pool:  # a child inherits its parent's peak memory
                    pool.submit(write_source_raster, content, mural_directory, source_path).result()
            write_repeating_vrt(source_path.name, float(megapixels), directory / "wall.vrt")
            arguments = ["detect", "wall.vrt", "--catalog", str(catalog), "--pixel-size", "1mm"]
            arguments += [] if content == "murals" else ["--model", str(model_path)]
            elapsed_s, peak_mb = measure_command([MURAL_EXECUTABLE, *arguments], directory)
            with closing(sqlite3.connect(catalog)) as db:
                (finding_count,) = db.execute("SELECT count(*) FROM damage").fetchone()
            catalog.unlink()
            rows.append((content, megapixels, finding_count, elapsed_s, peak_mb))
            print(*rows[-1], file=sys.stderr)
    headers = ["", "megapixels", "findings", "seconds", "peak MB"]
    print(tabulate(rows, headers, "github", floatfmt=".0f"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or DEFAULT_CASES)
