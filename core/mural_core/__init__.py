"""Mural Survey's engine. The names exported here are its Python API; see docs/python.md."""

import inspect
import os

# ONNX Runtime reads this at import. By default it sends usage telemetry over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from mural_core.api.adaptation import remember_model, teach
from mural_core.api.batch import BatchObserver
from mural_core.api.catalog import (
    add_mosaic,
    clean_catalog,
    create_catalog,
    findings,
    get_status,
    pack_catalog,
    refresh_catalog,
    relink_mosaics,
    scale,
    set_scale,
)
from mural_core.api.change import compare, compare_surveys
from mural_core.api.demo import create_demo
from mural_core.api.detection import (
    detect,
    detect_damage,
    preview_detection,
    survey_site,
    survey_walls,
)
from mural_core.api.editing import list_classes, remove_class, remove_survey, rename_wall, set_class
from mural_core.api.motifs import detect_motifs, prioritize_motifs, search_motifs
from mural_core.api.reports import (
    area,
    calculate_area,
    draft_sheets,
    export,
    export_files,
    query,
    query_rows,
)
from mural_core.api.restoration import find_restoration, restore_mosaics
from mural_core.api.type_checks import check_argument_types
from mural_core.base.errors import MuralError

__all__ = [
    "BatchObserver",
    "MuralError",
    "add_mosaic",
    "area",
    "calculate_area",
    "clean_catalog",
    "compare",
    "compare_surveys",
    "create_catalog",
    "create_demo",
    "detect",
    "detect_damage",
    "detect_motifs",
    "draft_sheets",
    "export",
    "export_files",
    "find_restoration",
    "findings",
    "get_status",
    "list_classes",
    "pack_catalog",
    "preview_detection",
    "prioritize_motifs",
    "query",
    "query_rows",
    "refresh_catalog",
    "relink_mosaics",
    "remember_model",
    "remove_class",
    "remove_survey",
    "rename_wall",
    "restore_mosaics",
    "scale",
    "search_motifs",
    "set_class",
    "set_scale",
    "survey_site",
    "survey_walls",
    "teach",
]

# The commands bypass these checks, because click has converted their arguments.
for _name in __all__:
    if inspect.isfunction(globals()[_name]):
        globals()[_name] = check_argument_types(globals()[_name])
