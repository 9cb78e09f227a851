"""What an export does to existing files, and how other programs read what it writes."""

import errno
import os
import subprocess
import sys
from contextlib import contextmanager, redirect_stdout
from zipfile import ZipFile

import geopandas
import pytest
import shapely

import mural_core
from mural_core.cli import main
from mural_core.reports.exports.registry import TABLE_NAMES, WRITER_LOADERS
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql, run_ogr2ogr
from support.factories import create_mm_box


@pytest.mark.parametrize("extension", WRITER_LOADERS)
def test_only_an_earlier_export_is_replaced_unasked(surveyed_catalog, extension):
    path = surveyed_catalog.with_name(f"plan{extension}")
    content = "\ufeffsite,cave,task\r\nMogao,220,scaffolding\r\n".encode()
    path.write_bytes(content)
    with raises_mural_error("output_is_foreign_file"):
        mural_core.export(surveyed_catalog, path)
    assert path.read_bytes() == content
    mural_core.export(surveyed_catalog, path, overwrite=True)
    assert mural_core.export(surveyed_catalog, path).read_bytes() != content


def test_every_csv_table_is_recognized_as_an_export(surveyed_catalog):
    path = surveyed_catalog.with_suffix(".csv")
    for table in (*TABLE_NAMES, "findings"):
        assert mural_core.export(surveyed_catalog, path, table=table) == path


def test_workbook_that_excel_has_saved_is_not_replaced(surveyed_catalog):
    path = surveyed_catalog.with_name("saved.xlsx")
    exported_path = mural_core.export(surveyed_catalog, surveyed_catalog.with_suffix(".xlsx"))
    with ZipFile(exported_path) as source, ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b">12.0000<", b">16.0300<"))
    with raises_mural_error("output_is_foreign_file"):
        mural_core.export(surveyed_catalog, path)


@pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to replace an open file")
def test_export_over_an_open_file_names_it(surveyed_catalog):
    path = mural_core.export(surveyed_catalog, surveyed_catalog.with_suffix(".xlsx"))
    with path.open("rb"), pytest.raises(mural_core.MuralError, match=r"cave\.xlsx .* Close it"):
        mural_core.export(surveyed_catalog, path)


@contextmanager
def limit_file_size(max_bytes):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", ["out.xlsx", "trial.gpkg"])
def test_failed_write_names_the_output_and_leaves_nothing(surveyed_catalog, model_path, name):
    path, files = surveyed_catalog.with_name(name), set(surveyed_catalog.parent.iterdir())
    with limit_file_size(2000), pytest.raises(OSError, match=name) as raised:
        if path.suffix == ".xlsx":
            mural_core.export(surveyed_catalog, path)
        else:
            mural_core.preview_detection(
                surveyed_catalog, extent="0,0,0.3,-0.2", out=path, model=model_path
            )
    assert raised.value.errno == errno.EFBIG
    assert set(path.parent.iterdir()) == files


def test_retry_removes_what_a_killed_export_left(surveyed_catalog):
    path = surveyed_catalog.with_suffix(".csv")
    script = (
        "import os, pathlib, sys; from mural_core.base.paths import write_atomically\n"
        "with write_atomically(pathlib.Path(sys.argv[1])) as path: path.touch(); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", script, path])
    assert list(path.parent.glob(".*.part"))
    mural_core.export(surveyed_catalog, path)
    assert not list(path.parent.glob(".*.part"))


def test_line_break_in_a_wall_name_is_exported(surveyed_catalog):
    execute_sql(surveyed_catalog, "UPDATE walls SET wall = 'north' || char(10) || 'lower'")
    for extension in WRITER_LOADERS:
        assert mural_core.export(surveyed_catalog, surveyed_catalog.with_suffix(extension)).exists()


@pytest.mark.parametrize(("wall", "expected_start"), [("北壁", "\ufeffsite,"), ("north", "site,")])
def test_redirected_csv_has_a_byte_order_mark_unless_it_is_ascii(
    surveyed_catalog, wall, expected_start
):
    execute_sql(surveyed_catalog, "UPDATE walls SET wall = ?", wall)
    path = surveyed_catalog.with_suffix(".csv")
    with path.open("w") as file, redirect_stdout(file):
        main(["area", str(surveyed_catalog), "--by=wall", "--format=csv"], standalone_mode=False)
    assert path.read_text(encoding="utf-8").startswith(expected_start)


def read_with_qgis_gdal(drawing):
    """Return the entities of a DXF file as the GDAL of the installed QGIS reads them."""
    path = drawing.with_suffix(".json")
    run_ogr2ogr("-f", "GeoJSON", path, drawing)
    return geopandas.read_file(path).set_crs(None, allow_override=True)


@pytest.mark.parametrize("wall", ["北壁", "北壁 Süd ä {한}"])
def test_gdal_reads_the_chinese_of_a_drawing(surveyed_catalog, wall):
    execute_sql(surveyed_catalog, "UPDATE walls SET wall = ?", wall)
    execute_sql(surveyed_catalog, "UPDATE damage SET class = '霉斑' WHERE fid = 2")
    path = mural_core.export(surveyed_catalog, surveyed_catalog.with_suffix(".dxf"), language="zh")
    entities = read_with_qgis_gdal(path)
    text = " ".join(entities.Text.dropna())
    assert (wall in text, "全部病害" in text, "\\" in text) == (True, True, False)
    assert "霉斑" in set(entities.Layer)


def test_gdal_reads_the_area_of_a_finding_with_several_parts(surveyed_catalog):
    ring = create_mm_box(200, 100, 230, 130) - create_mm_box(210, 110, 220, 120)
    outline = shapely.MultiPolygon([ring, create_mm_box(230, 130, 240, 140)])
    sql = "INSERT INTO damage (geom, wall, class) VALUES (?, 'north', 'soot')"
    execute_sql(surveyed_catalog, sql, outline)
    path = mural_core.export(surveyed_catalog, surveyed_catalog.with_suffix(".dxf"))
    hatches = read_with_qgis_gdal(path).query("Layer == 'soot' and Text == 'SOLID'")
    assert hatches.area.sum() == pytest.approx(900e-6)
