import subprocess
import sys

from mural_core.raster.mosaic import FILL_VALUE
from mural_training import PADDING_LEVEL

SCRIPT = """
import importlib, pkgutil, sys

sys.modules.update(dict.fromkeys(["rasterio", "shapely", "geopandas", "click"]))
for layer in ("networks", "losses", "trainers", "recipes", "export"):
    package = importlib.import_module(f"mural_training.{layer}")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
"""


def test_network_layers_import_without_gis_libraries():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_training_pads_with_the_engines_fill_value():
    assert PADDING_LEVEL == FILL_VALUE / 255
