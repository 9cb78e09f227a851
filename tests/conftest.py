import os

# Tests read pretrained weights from the cache that `make weights` fills.
os.environ["HF_HUB_OFFLINE"] = "1"

import pytest
from hypothesis import settings

import mural_core
from support.factories import create_threshold_model, create_wall_image, write_raster

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    return create_threshold_model(tmp_path_factory.mktemp("model") / "threshold.onnx")


@pytest.fixture
def north_image(tmp_path):
    return write_raster(tmp_path / "north.png", create_wall_image())


@pytest.fixture
def catalog(tmp_path):
    """The path of a catalog that does not exist yet."""
    return tmp_path / "cave.gpkg"


@pytest.fixture
def run_detect(north_image, catalog, model_path):
    """`mural_core.detect` with `north_image`, `catalog` and `model_path` as defaults."""

    def detect_damage(image=north_image, catalog=catalog, **options):
        return mural_core.detect(image, catalog, **{"model": model_path} | options)

    return detect_damage


@pytest.fixture
def surveyed_catalog(run_detect, catalog):
    """A catalog with one survey of the north wall at 1 mm per pixel."""
    run_detect(site="Mogao", survey="2024-05-01", pixel_size="1mm")
    return catalog
