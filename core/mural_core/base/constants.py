"""Constants shared by several layers."""

from pathlib import Path

SOFTWARE_NAME = "Mural Survey"
PACKAGE_DIRECTORY = Path(__file__).parents[1]
MODELS_DIRECTORY = PACKAGE_DIRECTORY / "models"

CHINESE_SITE_NAMES = {"Yungang": "云冈石窟", "Huayan": "华严寺", "Mogao": "莫高窟"}

DEFAULT_CLASS_COLOUR = "#ffd400"
"""The colour of a damage class that has no valid colour of its own."""

SIZE_LIMITS_M2 = (1e-4, 1e-3, 1e-2, 1e-1)
SIZE_BANDS = ("< 1 cm²", "1–10 cm²", "10–100 cm²", "100–1000 cm²", "≥ 1000 cm²", "?")
"""Labels of the intervals between `SIZE_LIMITS_M2`. The last is for findings without a scale."""
