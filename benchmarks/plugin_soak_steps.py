"""The round that `plugin_soak.py` repeats. This runs inside QGIS."""

import faulthandler
import os
from pathlib import Path

from qgis.core import QgsProject

from support.plugin.qgis_driver import DATA_DIRECTORY, query_rows, run_all_scenarios
from support.plugin.qgis_user import (
    add_wall,
    create_cave,
    get_dock,
    press_keys,
    trigger_action,
    wait_for_save,
)


def run_round(directory: Path) -> None:
    # This watchdog is a C thread, so it also fires if a blocked thread holds the GIL.
    faulthandler.dump_traceback_later(int(os.environ["MURAL_SOAK_TIMEOUT_S"]), exit=True, file=2)
    create_cave(directory)
    add_wall("north.png", pixel_size="1mm")
    get_dock().survey_panel.model_file.setFilePath(str(DATA_DIRECTORY / "threshold.onnx"))
    trigger_action("detect_wall")
    wait_for_save()
    press_keys("nar")
    trigger_action("close")
    assert not QgsProject.instance().count()
    decisions = query_rows(directory, "SELECT class, status FROM damage ORDER BY class")
    assert decisions == [("crack", "rejected"), ("falloff", "accepted")], decisions


round_count = int(os.environ["MURAL_SOAK_ROUNDS"])
run_all_scenarios({f"scenario_round_{index + 1}": run_round for index in range(round_count)})
