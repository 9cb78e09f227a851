import pytest

from support.report_catalogs import create_resurveyed_catalog, create_two_wall_catalog


@pytest.fixture
def two_wall_catalog(tmp_path, model_path):
    return create_two_wall_catalog(tmp_path, model_path)


@pytest.fixture
def resurveyed_catalog(tmp_path, model_path):
    return create_resurveyed_catalog(tmp_path, model_path)
