"""A detection run is atomic."""

import hashlib
import subprocess
import sys

import pytest

import mural_core
from mural_core.catalog import survey_writer
from support.catalog_edits import execute_sql
from support.commands import KILLED_RETURN_CODE, validate_geopackage
from support.directory_snapshot import read_files

KILLED_WRITER_SCRIPT = """
import os, pathlib, sys
from mural_core.catalog.connection import write_transaction

with write_transaction(pathlib.Path(sys.argv[1])) as db:
    db.execute("PRAGMA cache_size = 1")  # forces the uncommitted pages into the file
    db.execute("UPDATE damage SET status = 'superseded', note = zeroblob(1e6)")
    os.kill(os.getpid(), 1 if os.name == "nt" else 9)  # TerminateProcess, or SIGKILL
"""


def raise_interrupt(*_):
    raise KeyboardInterrupt


def test_cancelled_run_leaves_no_file(run_detect, tmp_path):
    files = read_files(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        run_detect(progress=raise_interrupt)
    assert read_files(tmp_path) == files


def test_failed_write_leaves_no_new_catalog(run_detect, catalog, monkeypatch):
    monkeypatch.setattr(survey_writer, "build_vrt", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_detect()
    assert not catalog.exists()


def test_failed_write_leaves_existing_files_unchanged(surveyed_catalog, run_detect, monkeypatch):
    files = read_files(surveyed_catalog.parent)
    monkeypatch.setattr(survey_writer, "build_vrt", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_detect(pixel_size="5mm", confidence=0.9)
    assert read_files(surveyed_catalog.parent) == files


@pytest.fixture
def hot_journal_catalog(surveyed_catalog):
    """A catalog whose writer was killed in the middle of a transaction."""
    result = subprocess.run([sys.executable, "-c", KILLED_WRITER_SCRIPT, surveyed_catalog])
    assert result.returncode == KILLED_RETURN_CODE
    assert surveyed_catalog.with_name("cave.gpkg-journal").exists()
    return surveyed_catalog


def test_killed_write_is_rolled_back(hot_journal_catalog):
    assert list(mural_core.findings(hot_journal_catalog).status) == ["proposed", "proposed"]
    validate_geopackage(hot_journal_catalog)


def test_killed_write_leaves_the_triggers_enabled(hot_journal_catalog):
    execute_sql(hot_journal_catalog, "UPDATE damage SET class = 'flaking'")
    assert list(mural_core.findings(hot_journal_catalog).status) == ["accepted", "accepted"]


def test_edit_saved_during_inference_is_preserved(surveyed_catalog, run_detect):
    def reject_crack(completed_count, total_count):
        if completed_count == total_count // 2:
            sql = "UPDATE damage SET status = 'rejected' WHERE class = 'crack'"
            execute_sql(surveyed_catalog, sql)

    assert list(run_detect(progress=reject_crack)["class"]) == ["falloff"]


def test_run_records_its_model(surveyed_catalog, model_path):
    (run,) = execute_sql(surveyed_catalog, "SELECT * FROM runs")
    assert (run["model"], run["wall"]) == ("threshold.onnx", "north")
    assert run["model_sha256"] == hashlib.sha256(model_path.read_bytes()).hexdigest()
