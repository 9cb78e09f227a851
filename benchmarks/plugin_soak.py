"""Repeat a short survey in a real QGIS under CPU load, and fail if QGIS hangs or logs an error.

    python benchmarks/plugin_soak.py [--rounds 100] [--load-processes N]

Each round creates a cave, adds a wall, detects with a threshold model, reviews and closes the cave.
After a hang, it prints the stack of every Python thread. MURAL_QGIS selects the QGIS.
"""

import argparse
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.factories import create_threshold_model, create_wall_image, write_raster
from support.plugin.qgis_harness import create_profile, run_scenarios

ROUND_TIMEOUT_S = 180
# It ends with its parent, even if the parent is killed.
BUSY_LOOP = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): sum(range(10**6))"


def run_soak(directory: Path, round_count: int, load_process_count: int) -> dict[str, str]:
    """Return the failure of each round, which is empty if it passed. A hang raises an error."""
    create_profile(directory)
    write_raster(directory / "north.png", create_wall_image())
    create_threshold_model(directory / "threshold.onnx", tile_px=320)
    with ExitStack() as stack:
        for _ in range(load_process_count):
            command = [sys.executable, "-c", BUSY_LOOP, str(os.getpid())]
            stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
        return run_scenarios(
            directory,
            Path(__file__).with_name("plugin_soak_steps.py"),
            timeout_s=ROUND_TIMEOUT_S * (round_count + 1),
            MURAL_SCENARIOS="",
            MURAL_SOAK_ROUNDS=str(round_count),
            MURAL_SOAK_TIMEOUT_S=str(ROUND_TIMEOUT_S),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument(
        "--load-processes",
        type=int,
        default=os.cpu_count() or 1,
        help="the number of busy processes: by default one for each core, and 0 for no load",
    )
    options = parser.parse_args()
    with TemporaryDirectory() as directory:
        failures = run_soak(Path(directory), options.rounds, options.load_processes)
    print(f"{list(failures.values()).count('')} of {options.rounds} rounds passed.")
    sys.exit("".join(f"{name}:\n{text}" for name, text in failures.items() if text) or None)


if __name__ == "__main__":
    main()
