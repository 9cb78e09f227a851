"""Kill `mural detect` and `mural restore` at random times, and check the state after each kill.

Usage: python benchmarks/crash_recovery.py MURAL_DIRECTORY [KILL_COUNT]

After a kill, the catalog must pass SQLite's integrity check and hold the findings from either
before or after the run, and the restored raster must be absent or correct. Each command then runs
to completion on the files that the kills left.
"""

import random
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import rasterio
from detect import MURAL_EXECUTABLE, measure_command, write_patch_mosaic

from mural_core.catalog.connection import write_transaction

MEGAPIXELS, CONSECUTIVE_KILL_COUNT, DEFAULT_KILL_COUNT = 17, 5, 50
COMMANDS: dict[str, list[str | Path]] = {
    "detect": [MURAL_EXECUTABLE, "detect", "wall.tif", "--catalog", "cave.gpkg", "--units", "m"],
    "restore": [MURAL_EXECUTABLE, "restore", "cave.gpkg", "--accepted-only"],
}


def read_state(directory: Path) -> tuple[list, list[int] | None]:
    """Return the findings that are not superseded, and the restored raster's band checksums."""
    with closing(sqlite3.connect(directory / "cave.gpkg")) as db:
        if (messages := db.execute("PRAGMA integrity_check").fetchall()) != [("ok",)]:
            raise SystemExit(f"The catalog failed the integrity check: {messages}")
        query = "SELECT status, class, geom FROM damage WHERE status != 'superseded'"
        findings = sorted(db.execute(query))
    if not (directory / "wall.restored.tif").exists():
        return findings, None
    with rasterio.open(directory / "wall.restored.tif") as dataset:
        return findings, [dataset.checksum(band) for band in dataset.indexes]


def create_reviewed_catalog(mural_directory: Path, directory: Path) -> None:
    directory.mkdir()
    write_patch_mosaic(sorted(mural_directory.glob("*.jpg")), MEGAPIXELS, directory / "wall.tif")
    measure_command([*COMMANDS["detect"], "--confidence", "0.7"], directory)
    with write_transaction(directory / "cave.gpkg") as db:
        db.execute("UPDATE damage SET status = 'accepted' WHERE fid % 40 = 0")
        db.execute("UPDATE damage SET status = 'rejected' WHERE fid % 40 = 1")


def kill_after_delay(command: list[str | Path], directory: Path, delay_s: float) -> bool:
    """Start `command`, and return whether it was still running when it was killed."""
    process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL)
    with suppress(subprocess.TimeoutExpired):
        process.wait(delay_s)
    process.kill()
    return process.wait() == -signal.SIGKILL


def main(mural_directory: Path, total_kill_count: int) -> None:
    rng = random.Random(0)
    with TemporaryDirectory() as root:
        initial_directory = Path(root, "initial")
        create_reviewed_catalog(mural_directory, initial_directory)
        for name, command in COMMANDS.items():
            reference_directory = shutil.copytree(initial_directory, Path(root, name))
            duration_s, _ = measure_command(command, reference_directory)
            initial_state = read_state(initial_directory)
            final_state, kill_count = read_state(reference_directory), 0
            while kill_count < total_kill_count // len(COMMANDS):
                directory = shutil.copytree(initial_directory, Path(root, "work"))
                for _ in range(CONSECUTIVE_KILL_COUNT):
                    kill_count += kill_after_delay(command, directory, rng.uniform(0, duration_s))
                    if read_state(directory) not in (initial_state, final_state):
                        raise SystemExit(f"Killing mural {name} left a partial result.")
                measure_command(command, directory)
                if read_state(directory) != final_state:
                    raise SystemExit(f"mural {name} gave a different result after it was killed.")
                shutil.rmtree(directory)
            print(f"{name}: {kill_count} kills, no data lost")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else DEFAULT_KILL_COUNT)
