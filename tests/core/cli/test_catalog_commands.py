"""The commands that build a catalog step by step: new, add, scale, trial, survey, status, clean."""

import json

import geopandas
import numpy as np
import pytest
from affine import Affine
from click.testing import CliRunner

import mural_core
from mural_core.catalog.connection import read_transaction
from mural_core.catalog.surveys import read_footprint_px, read_surveys
from mural_core.cli import main
from support.catalog_edits import execute_sql
from support.commands import validate_geopackage
from support.factories import create_mm_box, create_wall_image, write_raster

UTM_PROFILE = {"crs": "EPSG:32646", "transform": Affine(0.001, 0, 500_000, 0, -0.001, 4_400_000)}


def invoke_command(arguments, expected_exit_code):
    """Run a command in this process, and return its last JSON event."""
    arguments = ["--json-lines", *map(str, arguments)]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == expected_exit_code, result.stdout
    return json.loads(result.stdout.splitlines()[-1])


def run_command(*arguments):
    return invoke_command(arguments, expected_exit_code=0)


def get_error_code(*arguments):
    return invoke_command(arguments, expected_exit_code=1)["code"]


def read_total(catalog):
    return mural_core.area(catalog).iloc[-1]


@pytest.fixture
def empty_catalog(catalog):
    run_command("new", catalog)
    return catalog


@pytest.fixture
def added_catalog(catalog, north_image):
    """A catalog with one unscaled wall on which no model has run."""
    run_command("new", catalog, "--site", "莫高窟", "--cave", "220")
    run_command("add", north_image, "--catalog", catalog, "--survey", "2024-05-01")
    return catalog


@pytest.fixture
def utm_catalog(empty_catalog, tmp_path):
    image = write_raster(tmp_path / "utm.tif", create_wall_image()[::-1], **UTM_PROFILE)
    run_command("add", image, "--catalog", empty_catalog)
    return empty_catalog


def test_new_catalog_is_a_valid_geopackage(empty_catalog):
    validate_geopackage(empty_catalog)


def test_new_catalog_has_no_walls(empty_catalog):
    assert run_command("status", empty_catalog)["text"] == "The cave has no walls yet."
    assert get_error_code("survey", empty_catalog) == "no_walls"


def test_new_never_overwrites_a_catalog(empty_catalog):
    assert get_error_code("new", empty_catalog, "--cave", "other") == "catalog_exists"
    assert execute_sql(empty_catalog, "SELECT cave FROM cave") == [{"cave": "cave"}]


def test_first_mosaic_sets_the_catalog_crs(utm_catalog, model_path):
    assert run_command("survey", utm_catalog, "--model", model_path)["count"] == 2
    assert mural_core.findings(utm_catalog).crs.to_epsg() == 32646
    validate_geopackage(utm_catalog)


def test_catalog_with_a_real_crs_rejects_wall_coordinates(utm_catalog, north_image):
    code = get_error_code("add", north_image, "--catalog", utm_catalog)
    assert code == "wall_frame_in_real_catalog"


def test_distance_cannot_override_a_real_crs(utm_catalog):
    code = get_error_code("scale", utm_catalog, "--points=0,0,1,1", "--distance=1m")
    assert code == "scale_fixed_by_crs"


def test_added_wall_is_counted_only_once_complete(added_catalog):
    status = run_command("status", added_catalog)
    assert status["surveys"][-1]["site"] == "Mogao"
    assert "Excluded because it is not complete" in status["cave"][-1]["note"]
    execute_sql(added_catalog, "UPDATE surveys SET complete = 1")
    assert "Excluded" not in run_command("status", added_catalog)["cave"][-1]["note"]


def test_added_wall_has_the_same_footprint_as_after_a_run(empty_catalog, tmp_path, model_path):
    rgba = np.stack([create_wall_image()] * 3 + [np.full((200, 300), 255, np.uint8)])
    rgba[3, 150:, 100:180] = 0
    run_command("add", write_raster(tmp_path / "door.png", rgba), "--catalog", empty_catalog)
    with read_transaction(empty_catalog) as db:
        footprint = read_footprint_px(db, *read_surveys(db))
    assert footprint.area == 300 * 200 - 50 * 80
    run_command("survey", empty_catalog, "--model", model_path)
    with read_transaction(empty_catalog) as db:
        assert read_footprint_px(db, *read_surveys(db)).equals(footprint)


def test_add_never_renames_a_wall(added_catalog, north_image):
    code = get_error_code("add", north_image, "--catalog", added_catalog, "--wall", "south")
    assert code == "mosaic_already_added"
    assert execute_sql(added_catalog, "SELECT wall FROM surveys") == [{"wall": "north"}]


def test_add_replaces_a_mosaic_only_with_the_replace_flag(added_catalog, tmp_path):
    image = write_raster(tmp_path / "other.png", create_wall_image()[::-1])
    arguments = ["add", image, "--catalog", added_catalog, "--wall=north", "--survey=2024-05-01"]
    assert get_error_code(*arguments) == "survey_exists"
    assert execute_sql(added_catalog, "SELECT mosaic FROM surveys") == [{"mosaic": "north.png"}]
    run_command(*arguments, "--replace")
    assert execute_sql(added_catalog, "SELECT mosaic FROM surveys") == [{"mosaic": "other.png"}]


def test_add_rejects_a_truncated_mosaic(added_catalog, tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (200, 300), np.uint8)
    image = write_raster(tmp_path / "truncated.png", noise)
    image.write_bytes(image.read_bytes()[:30_000])
    assert get_error_code("add", image, "--catalog", added_catalog) == "mosaic_corrupt"


def test_measured_distance_sets_the_scale(added_catalog, model_path):
    run_command("survey", added_catalog, "--model", model_path)
    run_command("scale", added_catalog, "--points=30,-40,150,-200", "--distance=40 cm")  # 200 px
    assert read_total(added_catalog).area_m2 == pytest.approx(3200 * 0.002**2)


def test_measured_distance_corrects_the_scale(added_catalog, model_path):
    run_command("survey", added_catalog, "--model", model_path)
    run_command("scale", added_catalog, "--pixel-size=2mm")
    run_command("scale", added_catalog, "--points=0,0,0.6,0", "--distance=0,15m")
    assert read_total(added_catalog).area_m2 == pytest.approx(3200 * 0.0005**2)


@pytest.mark.parametrize(
    ("options", "expected_code"),
    [
        (["--points=0,0,5,-5", "--distance=1m"], "points_too_close"),
        (["--points=0,0,900,-5", "--distance=1m"], "points_outside_mosaic"),
        (["--points=0,0,nan,1", "--distance=1m"], "invalid_corners"),
        (["--points=0,0,200,0", "--distance=1"], "invalid_length"),
        (["--points=0,0,200,0", "--distance=0m"], "pixel_size_out_of_range"),
        (["--points=0,0,200,0"], "points_and_distance_required"),
        (["--points=0,0,200,0", "--distance=1m", "--pixel-size=1mm"], "one_scale_required"),
    ],
)
def test_invalid_measurement_is_rejected(added_catalog, options, expected_code):
    assert get_error_code("scale", added_catalog, *options) == expected_code
    rows = execute_sql(added_catalog, "SELECT scale_source FROM surveys")
    assert rows == [{"scale_source": "none"}]


def test_commands_default_to_the_newest_survey_even_if_incomplete(
    surveyed_catalog, tmp_path, model_path
):
    image = write_raster(tmp_path / "later.png", create_wall_image()[:100])
    run_command("add", image, "--catalog", surveyed_catalog, "--wall=north", "--survey=2030-01-01")
    assert run_command("scale", surveyed_catalog, "--pixel-size=2mm")["survey"] == "2030-01-01"
    execute_sql(surveyed_catalog, "UPDATE cave SET model = ?", str(model_path))
    assert run_command("survey", surveyed_catalog)["count"] == 1
    rows = run_command("status", surveyed_catalog)["surveys"]
    assert [row["area_m2"] for row in rows if row["class"] == "all"] == pytest.approx(
        [0.0032, 0.004]
    )


def test_survey_runs_on_no_wall_while_a_mosaic_is_missing(added_catalog, tmp_path, model_path):
    image = write_raster(tmp_path / "south.png", create_wall_image()[:100])
    run_command("add", image, "--catalog", added_catalog)
    moved_image = image.rename(tmp_path / "moved")
    arguments = ["survey", added_catalog, "--model", model_path]
    assert get_error_code(*arguments) == "surveyed_mosaic_missing"
    assert not execute_sql(added_catalog, "SELECT * FROM runs")
    moved_image.rename(image)
    assert run_command(*arguments)["count"] == 3


@pytest.fixture
def trial_arguments(surveyed_catalog, tmp_path, model_path):
    return ["trial", surveyed_catalog, "--model", model_path, "--out", tmp_path / "trial.gpkg"]


def test_trial_clips_findings_to_the_extent(trial_arguments):
    result = run_command(*trial_arguments, "--extent=0.2,0.5,0.9,-0.15")
    assert result["counts"] == {"crack": 1}
    (finding,) = geopandas.read_file(result["path"]).itertuples()
    assert finding.geometry.bounds == pytest.approx(create_mm_box(200, 20, 250, 25).bounds)
    assert finding.area_m2 == pytest.approx(250e-6)


def test_trial_leaves_the_catalog_unchanged(surveyed_catalog, trial_arguments):
    content = surveyed_catalog.read_bytes()
    run_command(*trial_arguments, "--extent=0,0,1,-1")
    assert surveyed_catalog.read_bytes() == content


def test_trial_on_intact_paint_finds_nothing(trial_arguments):
    assert run_command(*trial_arguments, "--extent=0.2,-0.1,0.3,-0.2")["counts"] == {}


def test_trial_rejects_an_extent_outside_the_mosaic(trial_arguments):
    assert get_error_code(*trial_arguments, "--extent=5,5,6,6") == "extent_outside_mosaic"


def test_trial_never_overwrites_a_file(surveyed_catalog, trial_arguments):
    content = surveyed_catalog.read_bytes()
    code = get_error_code(*trial_arguments, "--out", surveyed_catalog, "--extent=0,0,1,-1")
    assert (code, surveyed_catalog.read_bytes()) == ("output_file_exists", content)


def test_clean_deletes_only_superseded_findings(surveyed_catalog, run_detect):
    run_detect(confidence=0.9)
    assert run_command("clean", surveyed_catalog)["count"] == 1
    for layer in ("damage", "damage_boxes"):
        assert execute_sql(surveyed_catalog, f"SELECT class FROM {layer}") == [{"class": "crack"}]
    assert list(run_detect().index) == [1, 3]


def test_clean_rejects_a_missing_catalog(catalog):
    assert get_error_code("clean", catalog) == "catalog_not_found"


def test_surveyed_area_can_be_reset_to_the_footprint(surveyed_catalog):
    footprint_rows = execute_sql(surveyed_catalog, "SELECT geom FROM surveys")
    execute_sql(surveyed_catalog, "UPDATE surveys SET geom = ?", create_mm_box(0, 0, 300, 50))
    assert read_total(surveyed_catalog).surveyed_m2 == pytest.approx(0.015)
    execute_sql(surveyed_catalog, "UPDATE surveys SET area_source = 'mosaic'")
    assert read_total(surveyed_catalog).surveyed_m2 == pytest.approx(0.06)
    assert execute_sql(surveyed_catalog, "SELECT geom FROM surveys") == footprint_rows


def test_error_event_separates_the_option_hint(empty_catalog):
    assert invoke_command(["survey", empty_catalog], expected_exit_code=1) == {
        "event": "error",
        "code": "no_walls",
        "parameters": {},
        "summary": "The cave has no walls yet.",
        "message": "The cave has no walls yet. Add one with mural add.",
    }


def test_language_variable_selects_chinese_messages(empty_catalog, monkeypatch):
    monkeypatch.setenv("MURAL_LANGUAGE", "zh")
    event = invoke_command(["new", empty_catalog], expected_exit_code=1)
    assert event["message"] == f"档案 {empty_catalog} 已存在。请另取名称。"
    assert event["parameters"] == {"path": str(empty_catalog)}
