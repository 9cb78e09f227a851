"""The plugin's zip, and static checks of its source."""

import ast
import configparser
import re
import subprocess
import sys
import zipfile
from importlib.metadata import version
from string import Formatter

import pytest

from mural_core.catalog.schema.motif_classes import MAX_MOTIF_WEIGHT
from mural_core.reports.exports.registry import WRITER_LOADERS
from mural_core.workflows.survey.manifest import MOSAIC_SUFFIXES
from support.commands import REPOSITORY_ROOT
from support.plugin.qgis_harness import build_zip

sys.path.append(str(REPOSITORY_ROOT / "tools"))
from translations import PLUGIN_DIRECTORY, extract_strings, read_translations

ENGINE_DIRECTORY = REPOSITORY_ROOT / "core" / "mural_core"
REQUIRED_METADATA = (
    "name description about version qgisMinimumVersion author email homepage tracker repository"
)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return zipfile.ZipFile(build_zip(tmp_path_factory.mktemp("zip")))


@pytest.fixture(scope="module")
def plugin_directory(archive, tmp_path_factory):
    archive.extractall(directory := tmp_path_factory.mktemp("extracted"))
    return directory / "mural_qgis"


def iterate_nodes(paths, python_version):
    for path in paths:
        source = path.read_text(encoding="utf-8")
        yield from ast.walk(ast.parse(source, path, feature_version=python_version))


def read_constant_source(module_path, name):
    """Return the expression assigned to `name`. Plugin modules import only inside QGIS."""
    (expression,) = (
        node.value
        for node in iterate_nodes([PLUGIN_DIRECTORY / module_path], (3, 9))
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name
    )
    return ast.unparse(expression)


def list_placeholders(text):
    names = [name for _, name, _, _ in Formatter().parse(text) if name is not None]
    return sorted(name or str(index) for index, name in enumerate(names))


def test_zip_has_the_layout_that_the_plugin_repository_requires(archive):
    names = archive.namelist()
    for required_name in ("__init__.py", "metadata.txt", "LICENSE"):
        assert f"mural_qgis/{required_name}" in names
    assert all(name.startswith("mural_qgis/") for name in names)
    assert not [name for name in names if re.search(r"pycache|/\.|\.(pyc|so|dll|exe)$", name)]


def test_zip_has_complete_metadata(archive):
    metadata = configparser.ConfigParser()
    metadata.read_string(archive.read("mural_qgis/metadata.txt").decode())
    assert all(metadata["general"][key] for key in REQUIRED_METADATA.split())
    assert metadata["general"]["version"] == version("mural-survey")
    assert f"mural_qgis/{metadata['general']['icon']}" in archive.namelist()


def test_engine_runs_from_the_zip(plugin_directory):
    command = [sys.executable, plugin_directory / "engine_source", "--version"]
    assert version("mural-survey") in subprocess.check_output(command, text=True)


def test_zip_contains_every_model(plugin_directory):
    expected = {path.name for path in ENGINE_DIRECTORY.rglob("*.onnx")}
    assert {path.name for path in plugin_directory.rglob("*.onnx")} == expected != set()


def test_plugin_imports_only_qgis_and_the_standard_library(plugin_directory):
    paths = [path for path in plugin_directory.rglob("*.py") if "engine_source" not in path.parts]
    assert plugin_directory / "catalog" / "portable" / "database.py" in paths
    modules = set()
    for node in iterate_nodes(paths, (3, 9)):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module)
    assert {name.split(".")[0] for name in modules} - sys.stdlib_module_names == {"qgis"}


def test_every_string_has_a_chinese_translation():
    translations = read_translations()
    assert not [text for text in extract_strings() if text not in translations]


def test_translations_have_the_placeholders_of_their_source():
    assert not [
        source
        for source, translation in read_translations().items()
        if list_placeholders(source) != list_placeholders(translation)
    ]


def test_export_filter_lists_the_formats_of_the_engine():
    csv_filter = read_constant_source("algorithms/table_algorithm.py", "CSV_FILTER")
    export_filter = read_constant_source("extensions/reports/algorithms.py", "EXPORT_FILTER")
    export_filter = export_filter.replace("{CSV_FILTER}", csv_filter)
    assert set(re.findall(r"\*(\.\w+)", export_filter)) == set(WRITER_LOADERS)


def test_mosaic_filter_lists_the_formats_of_the_engine():
    suffixes = read_constant_source("ui/dialogs/survey_forms.py", "MOSAIC_SUFFIXES")
    assert set(ast.literal_eval(suffixes)) == set(MOSAIC_SUFFIXES)


def test_motif_weight_field_has_the_limit_of_the_engine():
    limit = read_constant_source("extensions/motifs/priority_panel.py", "MAX_MOTIF_WEIGHT")
    assert int(limit) == MAX_MOTIF_WEIGHT


def test_every_hint_has_a_code_that_the_engine_defines():
    engine_nodes = iterate_nodes(ENGINE_DIRECTORY.rglob("*.py"), (3, 11))
    engine_constants = {node.value for node in engine_nodes if isinstance(node, ast.Constant)}
    plugin_nodes = iterate_nodes([PLUGIN_DIRECTORY / "engine" / "messages.py"], (3, 9))
    hints = next(node for node in plugin_nodes if isinstance(node, ast.Dict))
    assert hints.keys
    assert not {key.value for key in hints.keys} - engine_constants
