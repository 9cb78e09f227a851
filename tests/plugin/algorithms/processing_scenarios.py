"""The Processing algorithms, and the isolation of the engine process that they start."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import processing
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
)
from qgis.PyQt import sip

from mural_qgis.engine.interpreter import find_qgis_python
from support.plugin.qgis_driver import (
    DATA_DIRECTORY,
    expect_logged_error,
    get_plugin,
    query_rows,
    run_all_scenarios,
    run_detect,
    wait_for_tasks,
    wait_until,
)
from support.plugin.qgis_user import get_message, open_catalog_copy

MODEL_PATH = str(DATA_DIRECTORY / "threshold.onnx")


def list_algorithms():
    return QgsApplication.processingRegistry().providerById("mural").algorithms()


def scenario_engine_is_isolated_from_the_libraries_of_qgis(directory):
    (directory / "numpy.py").write_text("raise ImportError('this is the numpy of QGIS')")
    original_environment = dict(os.environ)
    os.environ.update(PYTHONPATH=str(directory), PYTHONHOME=str(directory), GDAL_SKIP="PNG")
    try:
        assert run_detect(directory)["COUNT"] == 2
    finally:
        os.environ.clear()
        os.environ.update(original_environment)
    assert not {"mural_core", "rasterio", "onnxruntime", "cv2"} & set(sys.modules)


def scenario_engine_runs_when_sys_executable_is_qgis_without_a_console(directory):
    original_values = sys.executable, sys.stdout, sys.stderr
    sys.executable, sys.stdout, sys.stderr = QgsApplication.applicationFilePath(), None, None
    try:
        python, finding_count = find_qgis_python(), run_detect(directory)["COUNT"]
    finally:
        sys.executable, sys.stdout, sys.stderr = original_values
    assert finding_count == 2 and Path(python).name.startswith("python")
    assert subprocess.check_output([python, "-V"], text=True).split()[1] == sys.version.split()[0]


def scenario_processing_model_chains_algorithms(directory):
    model, source = QgsProcessingModelAlgorithm(), QgsProcessingModelChildParameterSource
    steps = {
        "new": {"CATALOG": str(directory / "cave.gpkg")},
        "add": {"INPUT": str(DATA_DIRECTORY / "north.png")},
        "scale": {"START": "10,-10", "END": "110,-10", "DISTANCE": "20 cm"},
        "survey": {"MODEL": MODEL_PATH, "RESOLUTION": "native"},
    }
    for previous_name, (name, parameters) in zip([None, *steps], steps.items(), strict=False):
        child = QgsProcessingModelChildAlgorithm(f"mural:{name}")
        child.setChildId(name)
        for key, value in parameters.items():
            child.addParameterSources(key, [source.fromStaticValue(value)])
        if previous_name:
            child.addParameterSources("CATALOG", [source.fromChildOutput(previous_name, "CATALOG")])
        model.addChildAlgorithm(child)
    processing.run(model, {})
    query = "SELECT round(area_m2, 6) FROM totals WHERE class = 'all'"
    assert query_rows(directory, query) == [(0.0128,)]


def scenario_extent_of_a_catalog_layer_is_read_on_the_main_thread(directory):
    open_catalog_copy(directory, "spots")
    parameters = {
        "CATALOG": str(directory / "cave.gpkg"),
        "EXTENT": f"{directory / 'cave.gpkg'}|layername=damage_boxes",
        "MODEL": MODEL_PATH,
        "OUTPUT": str(directory / "trial.gpkg"),
    }
    algorithm = QgsApplication.processingRegistry().algorithmById("mural:trial")
    context, feedback, results = QgsProcessingContext(), QgsProcessingFeedback(), []
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
    task.executed.connect(lambda _succeeded, outputs: results.append(outputs))
    QgsApplication.taskManager().addTask(task)
    wait_until(lambda: results)
    assert results[0]["COUNT"] == 5
    # The context receives every layer that QGIS opened on the task's thread.
    assert not context.temporaryLayerStore().mapLayers()


def scenario_site_run_continues_after_an_invalid_mosaic(directory):
    expect_logged_error("east.tif cannot be opened")
    (cave_directory := directory / "site" / "220").mkdir(parents=True)
    shutil.copy(DATA_DIRECTORY / "north.png", cave_directory)
    (cave_directory / "east.tif").write_text("not an image")
    parameters = {
        "INPUT": str(cave_directory.parent),
        "OUTPUT": str(directory / "out"),
        "SITE": "Mogao",
        "MODEL": MODEL_PATH,
    }
    get_plugin().context.tasks.run("", "mural:site", parameters, print)
    wait_for_tasks()
    assert "east.tif cannot be opened" in get_message(), get_message()
    assert len(list(directory.glob("out/*.gpkg"))) == 1


def scenario_every_command_has_an_algorithm(directory):
    commands = set((DATA_DIRECTORY / "commands.txt").read_text().split())
    missing_commands = commands - {algorithm.name() for algorithm in list_algorithms()}
    assert not missing_commands, missing_commands


def scenario_every_algorithm_has_help(directory):
    for algorithm in list_algorithms():
        assert len(algorithm.shortHelpString()) > 40, algorithm.name()


def scenario_every_algorithm_opens_in_batch_mode(directory):
    for algorithm in list_algorithms():
        sip.delete(BatchAlgorithmDialog(algorithm.create()))


run_all_scenarios(globals())
