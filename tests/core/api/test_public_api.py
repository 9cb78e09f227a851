"""Properties of the API as a whole."""

import inspect
import subprocess
import sys

import pytest

import mural_core
from mural_core.cli import main
from support.commands import REPOSITORY_ROOT


@pytest.mark.parametrize("name", main.commands)
def test_command_calls_an_exported_function(name):
    callback = inspect.unwrap(main.commands[name].callback)
    assert set(callback.__code__.co_names) & (set(mural_core.__all__) - {"MuralError"})


@pytest.mark.parametrize("name", mural_core.__all__)
def test_exported_name_is_documented(name):
    assert getattr(mural_core, name).__doc__
    assert name in (REPOSITORY_ROOT / "docs/python.md").read_text(encoding="utf-8")


def test_reading_stored_totals_imports_no_numeric_library(surveyed_catalog):
    script = (
        "import sys; from mural_core.cli import main\n"
        "main(['area', sys.argv[1]], standalone_mode=False)\n"
        "assert not {'numpy', 'shapely', 'rasterio', 'onnxruntime'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, surveyed_catalog], check=True)


def test_batch_returns_failures_with_the_results(north_image, catalog, model_path):
    missing_image = north_image.with_name("missing.png")
    batch = mural_core.detect_damage(missing_image, north_image, catalog=catalog, model=model_path)
    assert [result.summary.counts for result in batch.results] == [{"crack": 1, "falloff": 1}]
    assert [(failure.label, failure.error.code) for failure in batch.failures] == [
        ("missing.png", "mosaic_not_found")
    ]
