"""The installed `mural` executable, run as a subprocess."""

import csv
import json
import os
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress

import pytest

import mural_core
from support.catalog_edits import execute_sql
from support.commands import IS_WINDOWS, MURAL_EXECUTABLE, run_mural, validate_geopackage
from support.directory_snapshot import read_files
from support.factories import create_mm_box, create_wall_image, write_raster

# Root bypasses file permissions unless it drops this capability.
IS_ROOT = not IS_WINDOWS and os.geteuid() == 0
UNPRIVILEGED_PREFIX = ["setpriv", "--bounding-set=-dac_override"] if IS_ROOT else []


@contextmanager
def make_read_only(directory):
    directory.chmod(0o555)
    try:
        yield
    finally:
        directory.chmod(0o755)


def assert_one_line_error(result, expected_text):
    assert result.returncode != 0
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert expected_text in line


@pytest.fixture
def formula_catalog(run_detect, catalog):
    """A catalog whose cave name looks like a spreadsheet formula."""
    run_detect(site="mogao", cave="=007", pixel_size="1mm")
    return catalog


@pytest.fixture
def south_image(tmp_path):
    return write_raster(tmp_path / "south.png", create_wall_image()[::-1])


def test_detect_prints_results_to_stdout_and_notes_to_stderr(north_image, catalog, model_path):
    options = ["--site", "mogao", "--cave", "=007", "--pixel-size", "1mm", "--model", model_path]
    result = run_mural("detect", north_image, "--catalog", catalog, *options)
    assert result.stdout.startswith("=007, north, ")
    assert result.stdout.endswith("1 crack, 1 falloff\n")
    assert "new wall" in result.stderr
    total = mural_core.area(catalog).iloc[-1]
    assert (total.site, total.area_m2) == ("Mogao", pytest.approx(0.0032))


def test_area_prints_json(formula_catalog):
    total = json.loads(run_mural("area", formula_catalog, "--format", "json").stdout)[-1]
    expected = {"site": "Mogao", "cave": "=007", "class": "all", "count": 2, "area_m2": 0.0032}
    expected |= {"accepted_m2": 0, "length_m": 0.2, "percent": 16 / 3}
    assert {name: total[name] for name in expected} == pytest.approx(expected)


def test_area_prints_a_table(formula_catalog):
    cells = run_mural("area", formula_catalog).stdout.splitlines()[-1].split()
    assert cells == ["Mogao", "=007", "all", "2", "2", "0.003200", "0", "0.2000", "5.333"]


def test_area_escapes_formulas_in_csv(formula_catalog):
    lines = run_mural("area", formula_catalog, "--format", "csv").stdout.splitlines()
    total = list(csv.DictReader(lines))[-1]
    assert (total["cave"], float(total["area_m2"])) == ("'=007", pytest.approx(0.0032))


def test_query_prints_json(surveyed_catalog):
    sql = "SELECT class, length_m FROM damage ORDER BY 1"
    assert json.loads(run_mural("query", surveyed_catalog, sql, "--format", "json").stdout) == [
        {"class": "crack", "length_m": pytest.approx(0.2)},
        {"class": "falloff", "length_m": None},
    ]


def test_export_writes_a_png(surveyed_catalog):
    output_path = surveyed_catalog.with_suffix(".png")
    assert run_mural("export", surveyed_catalog, "--out", output_path).returncode == 0
    assert output_path.read_bytes().startswith(b"\x89PNG")


def test_unscaled_wall_prints_no_square_metres(run_detect, catalog):
    run_detect()
    table = run_mural("area", catalog).stdout
    assert "m2" not in table
    assert "3200" in table
    assert "No scale" in table


def test_terminal_shows_a_progress_bar(north_image, catalog, model_path):
    termios = pytest.importorskip("termios")
    controller_fd, terminal_fd = os.openpty()
    termios.tcsetwinsize(terminal_fd, (24, 80))
    command = [MURAL_EXECUTABLE, "detect", north_image, "--catalog", catalog, "--model", model_path]
    environment = os.environ | {"TQDM_MININTERVAL": "0"}
    subprocess.run(command, stderr=terminal_fd, env=environment, check=True)
    os.close(terminal_fd)
    output = b""
    with suppress(OSError):
        while chunk := os.read(controller_fd, 4096):
            output += chunk
    os.close(controller_fd)
    assert b"north.png" in output
    assert b"/24 " in output


@pytest.mark.parametrize(
    ("arguments", "expected_code", "expected_value"),
    [
        (["notes.txt"], "mosaic_unreadable", "notes.txt"),
        (["missing.png"], "mosaic_not_found", "missing.png"),
        (["cut.png"], "mosaic_corrupt", "cut.png"),
        (["north.png", "--model", "notes.txt"], "model_unreadable", "notes.txt"),
        (["north.png", "--pixel-size", "0.5"], "invalid_length", "0.5"),
        (["north.png", "--confidence", "25"], "usage_error", "not in the range 0<x<=1"),
        (["north.png", "--confidence", "high"], "usage_error", "not a valid float"),
        (["north.png", "--survey", "1/2/2024"], "ambiguous_date", "1/2/2024"),
        (["north.png", "cut.png", "--wall", "a"], "wall_for_several_mosaics", "--wall"),
        (["north.png", "--catalog", "nowhere/cave.gpkg"], "directory_not_found", "nowhere"),
        (["north.png", "--catalog", "north.png"], "invalid_catalog_suffix", ".gpkg"),
    ],
)
def test_invalid_input_fails_with_one_line_and_no_side_effect(
    surveyed_catalog, north_image, model_path, arguments, expected_code, expected_value
):
    directory = north_image.parent
    (directory / "notes.txt").write_text("not an image")
    (directory / "cut.png").write_bytes(north_image.read_bytes()[:-60])
    files = read_files(directory)
    command = ["detect", "--catalog", surveyed_catalog, "--model", model_path, *arguments]
    assert_one_line_error(run_mural(*command, cwd=directory), expected_value)
    events = run_mural("--json-lines", *command, cwd=directory).stdout.splitlines()
    assert json.loads(events[-1])["code"] == expected_code
    assert read_files(directory) == files


@pytest.mark.parametrize(
    ("variant", "expected_text"),
    [
        ("foreign", "not a Mural Survey catalog"),
        ("text", "not a GeoPackage"),
        ("truncated", "truncated or corrupt"),
        ("newer", "format 3"),
    ],
)
def test_unsupported_catalog_file_is_not_modified(
    surveyed_catalog, north_image, variant, expected_text
):
    path = surveyed_catalog.with_name("other.gpkg")
    if variant == "foreign":
        mural_core.findings(surveyed_catalog).to_file(path, layer="damage")
    elif variant == "newer":
        execute_sql(surveyed_catalog.rename(path), "UPDATE cave SET format_version = 3")
    elif variant == "text":
        path.write_bytes(b"notes" * 99)
    else:
        path.write_bytes(surveyed_catalog.read_bytes()[:20_000])
    content = path.read_bytes()
    assert_one_line_error(run_mural("detect", north_image, "--catalog", path), expected_text)
    assert_one_line_error(run_mural("area", path), expected_text)
    assert path.read_bytes() == content


def test_failed_mosaic_does_not_stop_the_others(north_image, south_image, catalog, model_path):
    images = [north_image, "missing.png", south_image]
    assert run_mural("detect", *images, "--catalog", catalog, "--model", model_path).returncode == 1
    assert set(mural_core.findings(catalog).wall) == {"north", "south"}


@pytest.mark.skipif(IS_WINDOWS, reason="chmod cannot make a directory read-only")
@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
def test_catalog_in_a_read_only_directory_is_only_read(surveyed_catalog, north_image, journal_mode):
    def run_unprivileged(*arguments):
        return run_mural(*arguments, prefix=UNPRIVILEGED_PREFIX)

    with closing(sqlite3.connect(surveyed_catalog)) as db:
        db.execute(f"PRAGMA journal_mode = {journal_mode}")
    for expected_area_px in (3200, 1100):  # first with up-to-date totals, then with stale ones
        content = surveyed_catalog.read_bytes()
        with make_read_only(surveyed_catalog.parent):
            detect = run_unprivileged("detect", north_image, "--catalog", surveyed_catalog)
            area = run_unprivileged("area", surveyed_catalog, "--format", "json")
            query = run_unprivileged("query", surveyed_catalog, "SELECT sum(area_px) FROM damage")
        assert_one_line_error(detect, "read-only")
        assert json.loads(area.stdout)[-1]["area_px"] == expected_area_px
        assert query.stdout.split()[-1] == str(expected_area_px)
        assert surveyed_catalog.read_bytes() == content
        outline = create_mm_box(30, 100, 40, 110)
        execute_sql(surveyed_catalog, "UPDATE damage SET geom = ? WHERE fid = 2", outline)


def test_concurrent_runs_on_a_new_catalog_both_commit(
    north_image, south_image, catalog, model_path
):
    processes = [
        subprocess.Popen(
            [MURAL_EXECUTABLE, "detect", image, "--catalog", catalog, "--model", model_path]
        )
        for image in (north_image, south_image)
    ]
    assert [process.wait() for process in processes] == [0, 0]
    assert mural_core.area(catalog).iloc[-1].area_px == 6400
    validate_geopackage(catalog)
