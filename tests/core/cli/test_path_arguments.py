"""Argument expansion as on Windows. Other systems simulate it; test_main_job.py does not."""

import json
import os
import sys
from types import SimpleNamespace

import click
import pytest

from mural_core.cli import main, path_arguments
from support.catalog_edits import execute_sql
from support.factories import create_wall_image, write_raster


@pytest.fixture
def run_as_on_windows(monkeypatch, tmp_path, model_path):
    """Return a function that runs `mural detect` in `tmp_path`, from `sys.argv`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(path_arguments, "IS_WINDOWS", True)
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))

    def run_detect_command(*arguments, catalog="cave.gpkg"):
        options = ["--catalog", catalog, "--model", str(model_path)]
        monkeypatch.setattr(sys, "argv", ["mural", "--json-lines", "detect", *arguments, *options])
        main(standalone_mode=False)

    return run_detect_command


def write_mosaics(directory, *names):
    for index, name in enumerate(names):
        write_raster(directory / name, create_wall_image()[:, index * 20 :])


def list_walls(catalog):
    return sorted(row["wall"] for row in execute_sql(catalog, "SELECT DISTINCT wall FROM damage"))


def test_brackets_in_a_file_name_are_literal(run_as_on_windows, tmp_path, catalog):
    write_mosaics(tmp_path, "北壁[1].png", "北壁1.png")
    run_as_on_windows("北壁[1].png")
    assert list_walls(catalog) == ["北壁[1]"]


@pytest.mark.parametrize("wall", ["100%% $PATH %PATH%", "n*"])
def test_text_option_is_not_expanded(run_as_on_windows, north_image, catalog, wall):
    run_as_on_windows(north_image.name, "--wall", wall)
    assert list_walls(catalog) == [wall]


def test_wildcard_selects_the_matching_files(run_as_on_windows, tmp_path, catalog):
    write_mosaics(tmp_path, "[a]/east.png", "[a]/west.png", "[a]/._west.png", "a/south.png")
    run_as_on_windows(str(tmp_path / "[a]" / "*.png"))
    assert list_walls(catalog) == ["east", "west"]


def test_wildcard_without_a_match_is_reported(run_as_on_windows, capsys):
    with pytest.raises(SystemExit):
        run_as_on_windows("*.tif")
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["code"] == "mosaic_not_found"


def test_tilde_is_the_home_directory(run_as_on_windows, north_image, catalog, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(catalog.parent))
    run_as_on_windows(f"~/{north_image.name}", catalog=f"~/{catalog.name}")
    assert list_walls(catalog) == ["north"]
