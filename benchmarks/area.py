"""Time `mural area` over many catalogs whose stored totals are up to date.

Usage: python benchmarks/area.py [CAVE_COUNT [FINDING_COUNT]]

The default, 500 caves of 10,000 findings, needs about 5 GB of disk space.
"""

import json
import logging
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely
from PIL import Image

import mural_core
from mural_core.catalog.connection import write_transaction
from mural_core.catalog.geopackage import encode_geometries

MURAL_EXECUTABLE = Path(sys.executable).with_name("mural")
WALLS, CLASS_KEYS = ("north", "east", "south", "west"), ("falloff", "flaking", "soot")
WALL_SIZE_M, WALL_SIZE_PX, REPEAT_COUNT = 5, 500, 3


def create_template_catalog(directory: Path, finding_count: int) -> Path:
    """Create a catalog of four walls with circular findings at random positions."""
    catalog, rng = mural_core.create_catalog(directory / "cave.gpkg"), np.random.default_rng(0)
    for grey, wall in enumerate(WALLS, 100):  # identical mosaics would be rejected as duplicates
        image = directory / f"{wall}.png"
        Image.new("L", (WALL_SIZE_PX, WALL_SIZE_PX), grey).save(image)
        mural_core.add_mosaic(image, catalog, pixel_size=f"{WALL_SIZE_M / WALL_SIZE_PX}m")
    centres = shapely.points(rng.uniform(0, WALL_SIZE_M, (finding_count, 2)) * (1, -1))
    outlines = shapely.multipolygons(shapely.buffer(centres, 0.015, quad_segs=4)[:, None])
    with write_transaction(catalog) as db:
        db.executemany(
            "INSERT INTO damage (geom, uid, wall, survey, class) "
            "VALUES (?, lower(hex(randomblob(16))), ?, (SELECT max(survey) FROM surveys), ?)",
            (
                (blob, WALLS[index % len(WALLS)], CLASS_KEYS[index % len(CLASS_KEYS)])
                for index, blob in enumerate(encode_geometries(db, outlines))
            ),
        )
        db.execute("UPDATE surveys SET complete = 1, revision = revision + 1")
    return mural_core.refresh_catalog(catalog)


def get_child_cpu_time_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(cave_count: int = 500, finding_count: int = 10_000) -> None:
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as template_directory, TemporaryDirectory() as site_directory:
        template = create_template_catalog(Path(template_directory), finding_count)
        for index in range(cave_count):
            catalog = shutil.copy(template, Path(site_directory, f"{index}.gpkg"))
            with write_transaction(Path(catalog)) as db:
                db.execute("UPDATE cave SET site = 'Mogao', cave = ?", (str(index),))
        size_mb = template.stat().st_size / 1e6
        print(f"{cave_count} caves of {finding_count} findings, {size_mb:.1f} MB each")
        for _ in range(REPEAT_COUNT):
            start_time, start_cpu_s = time.perf_counter(), get_child_cpu_time_s()
            output = subprocess.check_output(
                [MURAL_EXECUTABLE, "area", site_directory, "--format=json"]
            )
            elapsed_s = time.perf_counter() - start_time
            cpu_s = get_child_cpu_time_s() - start_cpu_s
            count = sum(row["count"] for row in json.loads(output) if row["class"] == "all")
            print(f"mural area: {elapsed_s:.2f} s ({cpu_s:.2f} s of CPU) for {count} findings")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
