"""An interrupted run loses no data, and the next run gives the uninterrupted result."""

import json
import random
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import mural_core
from mural_core.catalog.connection import read_transaction
from mural_core.inference import blocks
from support.catalog_edits import execute_sql
from support.commands import KILLED_RETURN_CODE, MURAL_EXECUTABLE, run_mural, validate_geopackage
from support.factories import create_threshold_model, write_raster

TILES_PER_ROW = 25
TILE_COUNT = TILES_PER_ROW**2
CONFIDENCE = 0.6
# This holds about 85 progress events, so a run cannot get further than that ahead of its reader.
PIPE_BYTES = 4096
TIMEOUT_S = 100


def read_active_rows(catalog):
    query = "SELECT class, status, confidence, geom FROM damage WHERE status != 'superseded'"
    return sorted(tuple(row.values()) for row in execute_sql(catalog, query))


@dataclass
class SecondRun:
    """A second run, at `CONFIDENCE`, on a copy of a reviewed catalog."""

    catalog: Path
    image: Path
    model_path: Path
    initial_rows: list
    expected_rows: list

    @property
    def arguments(self):
        options = ["--model", self.model_path, "--confidence", str(CONFIDENCE)]
        return ["detect", self.image, "--catalog", self.catalog, *options]

    def call_api(self, **options):
        options = {"model": self.model_path, "confidence": CONFIDENCE} | options
        mural_core.detect(self.image, self.catalog, **options)

    def start_process(self, *options):
        command = [MURAL_EXECUTABLE, "--json-lines", *self.arguments, *options]
        return subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0, pipesize=PIPE_BYTES)

    def assert_unchanged(self):
        assert read_active_rows(self.catalog) == self.initial_rows

    def assert_completed(self):
        assert read_active_rows(self.catalog) == self.expected_rows != self.initial_rows
        assert not list(self.catalog.parent.glob(".*unfinished*"))
        validate_geopackage(self.catalog)


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    """A reviewed catalog, and a copy of it after an uninterrupted second run."""
    directory = tmp_path_factory.mktemp("interruptions")
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(1200, 1200)), 9)
    grey = (140 + 50 * noise / noise.std()).clip(0, 255).astype(np.uint8)
    image, catalog = write_raster(directory / "wall.tif", grey), directory / "cave.gpkg"
    # Its receptive field exceeds the tile overlap, so a skipped or misplaced tile is visible.
    model_path = create_threshold_model(directory / "model.onnx", dilation_px=9)
    mural_core.detect(image, catalog, model=model_path, confidence=0.3)
    execute_sql(catalog, "UPDATE damage SET status = 'rejected' WHERE fid % 7 = 0")
    execute_sql(catalog, "UPDATE damage SET class = 'flaking' WHERE fid % 7 = 1")
    reference_catalog = shutil.copy(catalog, directory / "reference.gpkg")
    mural_core.detect(image, reference_catalog, model=model_path, confidence=CONFIDENCE)
    return directory


@pytest.fixture
def second_run(template_directory, tmp_path):
    directory = shutil.copytree(template_directory, tmp_path / "copy")
    return SecondRun(
        catalog=directory / "cave.gpkg",
        image=directory / "wall.tif",
        model_path=directory / "model.onnx",
        initial_rows=read_active_rows(directory / "cave.gpkg"),
        expected_rows=read_active_rows(directory / "reference.gpkg"),
    )


def wait_for_tile(process, tile_number):
    for line in process.stdout:
        if json.loads(line).get("done", 0) >= tile_number:
            return
    pytest.fail(f"The run ended with status {process.wait()} before tile {tile_number}.")


def wait_for_file(process, path):
    deadline = time.monotonic() + TIMEOUT_S
    while not path.exists():
        assert process.poll() is None, f"The run ended before it created {path.name}."
        assert time.monotonic() < deadline, f"No {path.name} after {TIMEOUT_S} s."
        time.sleep(0.002)


def kill_running_process(process):
    process.kill()
    assert process.wait() == KILLED_RETURN_CODE, "The run ended before it was killed."


def interrupt_halfway(completed_count, total_count):
    if completed_count == total_count // 2:
        raise KeyboardInterrupt


@pytest.mark.parametrize("block_width_px", [50_000, 500])
def test_cancelled_run_resumes_from_its_checkpoint(second_run, monkeypatch, block_width_px):
    monkeypatch.setattr(blocks, "MAX_STRIPED_BLOCK_WIDTH_PX", block_width_px)
    with pytest.raises(KeyboardInterrupt):
        second_run.call_api(progress=interrupt_halfway)
    second_run.assert_unchanged()
    completed_counts = []
    second_run.call_api(
        progress=lambda completed_count, _: completed_counts.append(completed_count)
    )
    assert TILE_COUNT // 2 - TILES_PER_ROW < completed_counts[0] <= TILE_COUNT // 2
    assert completed_counts[-1] == TILE_COUNT
    second_run.assert_completed()


def test_checkpoint_with_other_settings_is_ignored(second_run):
    with pytest.raises(KeyboardInterrupt):
        second_run.call_api(progress=interrupt_halfway, confidence=0.2)
    second_run.call_api()
    second_run.assert_completed()


def test_kills_during_inference_lose_nothing(second_run):
    rng = random.Random(1)
    for tile_number in (rng.randrange(100, 300), rng.randrange(400, 500)):
        with second_run.start_process() as process:
            wait_for_tile(process, tile_number)
            time.sleep(rng.uniform(0, 0.05))
            kill_running_process(process)
        second_run.assert_unchanged()
    second_run.call_api()
    second_run.assert_completed()


def test_kill_during_the_write_transaction_loses_nothing(second_run):
    # The read lock lets the run write its journal but not commit, so the kill cannot be too late.
    with read_transaction(second_run.catalog), second_run.start_process() as process:
        wait_for_tile(process, TILE_COUNT)
        wait_for_file(process, second_run.catalog.with_name("cave.gpkg-journal"))
        time.sleep(0.05)
        kill_running_process(process)
    second_run.assert_unchanged()
    second_run.call_api()
    second_run.assert_completed()


@pytest.mark.parametrize("phase", ["inference", "write"])
def test_full_disk_fails_cleanly(second_run, phase):
    resource = pytest.importorskip("resource")
    max_bytes = 20_000 if phase == "inference" else second_run.catalog.stat().st_size
    result = run_mural(
        *second_run.arguments,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes)),
    )
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert (f"{second_run.catalog}" in result.stderr) == (phase == "write")
    second_run.assert_unchanged()
    second_run.call_api()
    second_run.assert_completed()


def test_concurrent_runs_duplicate_no_finding(second_run):
    def run_concurrently(completed_count, total_count):
        if completed_count == total_count // 2:
            assert run_mural(*second_run.arguments).returncode == 0

    second_run.call_api(progress=run_concurrently)
    second_run.assert_completed()


def test_cluster_run_survives_a_killed_worker(second_run, tmp_path):
    from distributed import Client

    scheduler_file = tmp_path / "scheduler.json"
    options = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", scheduler_file]
    commands = [["scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0", *options]]
    commands += [["worker", "--no-nanny", "--nthreads", "1", *options]] * 2
    with ExitStack() as stack:
        servers = [
            subprocess.Popen([sys.executable, "-m", "dask", *command], cwd=tmp_path)
            for command in commands
        ]
        for server in servers:
            stack.enter_context(server)
            stack.callback(server.kill)
        with Client(scheduler_file=str(scheduler_file), timeout=TIMEOUT_S) as client:
            client.wait_for_workers(2, TIMEOUT_S)
            address = client.scheduler.address
        with second_run.start_process("--scheduler", address) as process:
            wait_for_tile(process, 1)
            kill_running_process(servers[1])
            assert b"on the cluster" in process.stdout.readlines()[-1]
    second_run.assert_completed()
