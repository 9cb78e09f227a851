"""The standard-library package that the engine shares with the plugin."""

import ast
import shutil
import string
import struct
import sys
from pathlib import Path

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import mural_core
from mural_core.base.parsing import normalize_text
from mural_core.catalog import portable
from mural_core.catalog.connection import check_catalog, map_catalogs
from mural_core.catalog.portable.blobs import read_envelope
from mural_core.catalog.portable.discovery import find_catalogs
from mural_core.catalog.portable.errors import MESSAGE_TEMPLATES
from mural_core.catalog.portable.names import normalize_name
from support.assertions import get_note_codes, raises_mural_error

SOURCE_PATHS = sorted(Path(portable.__file__).parent.glob("*.py"))


def list_placeholders(template):
    """Return the placeholder names, without the language suffix of a class name."""
    names = [name for _, name, _, _ in string.Formatter().parse(template) if name]
    return {name.removesuffix("_en").removesuffix("_zh") for name in names}


@pytest.mark.parametrize("path", SOURCE_PATHS, ids=lambda path: path.name)
def test_module_needs_only_the_python_39_standard_library(path):
    tree = ast.parse(path.read_text(encoding="utf-8"), feature_version=(3, 9))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            assert {alias.name.split(".")[0] for alias in node.names} <= sys.stdlib_module_names
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 1 or node.module.split(".")[0] in sys.stdlib_module_names


@pytest.mark.parametrize("code", MESSAGE_TEMPLATES)
def test_chinese_message_has_the_english_placeholders(code):
    english, chinese = MESSAGE_TEMPLATES[code]
    assert not chinese.isascii()
    assert list_placeholders(chinese) == list_placeholders(english)


def test_engine_error_keeps_the_chinese_message(catalog):
    with raises_mural_error("catalog_not_found") as caught:
        mural_core.findings(catalog)
    assert caught.value.parameters == {"path": str(catalog)}
    assert caught.value.message.render("zh") == f"档案 {catalog} 不存在。请检查路径。"


@given(st.text())
def test_names_are_normalized_like_parsed_text(text):
    assert normalize_name(text) == normalize_text(text)


@pytest.mark.parametrize("byte_order", [0, 1])
@pytest.mark.parametrize(
    "wkt",
    [
        "POINT (1 -2)",
        "POINT Z (1 -2 9)",
        "LINESTRING (0 5, 3 -1, 2 2)",
        "MULTIPOLYGON (((0 0, 4 0, 4 4, 0 0), (2 1, 3 1, 3 2, 2 1)), ((7 7, 8 7, 8 9, 7 7)))",
        "GEOMETRYCOLLECTION Z (POINT Z (-3 1 0), LINESTRING Z (0 0 1, 2 6 1))",
    ],
)
def test_missing_envelope_is_computed_from_the_wkb(wkt, byte_order):
    geometry = shapely.from_wkt(wkt)
    wkb = shapely.to_wkb(geometry, byte_order=byte_order, flavor="iso")
    min_x, min_y, max_x, max_y = geometry.bounds
    assert read_envelope(struct.pack("<2sBBi", b"GP", 0, 1, 0) + wkb) == (
        min_x,
        max_x,
        min_y,
        max_y,
    )


def test_search_finds_each_visible_catalog_once(surveyed_catalog, tmp_path):
    (tmp_path / "more").mkdir()
    nested_catalog = Path(shutil.copy(surveyed_catalog, tmp_path / "more" / "UPPER.GPKG"))
    (tmp_path / "._cave.gpkg").write_bytes(b"resource fork")
    paths = [tmp_path, surveyed_catalog, tmp_path / "more"]
    assert list(find_catalogs(paths)) == [surveyed_catalog, nested_catalog]


def test_search_skips_a_foreign_geopackage_with_a_note(surveyed_catalog, tmp_path, caplog):
    mural_core.findings(surveyed_catalog).to_file(tmp_path / "foreign.gpkg")
    caplog.clear()
    assert list(find_catalogs([tmp_path])) == [surveyed_catalog]
    assert len(map_catalogs(check_catalog, [tmp_path])) == 1
    assert get_note_codes(caplog) == ["foreign_geopackage_skipped"]


def test_search_does_not_hide_a_corrupt_catalog(surveyed_catalog, tmp_path):
    (tmp_path / "truncated.gpkg").write_bytes(surveyed_catalog.read_bytes()[:20_000])
    with raises_mural_error("catalog_corrupt"):
        mural_core.area(tmp_path)


def test_directory_without_catalogs_is_an_error(tmp_path):
    with raises_mural_error("no_catalog_in_directory"):
        map_catalogs(check_catalog, [tmp_path])
