import csv
import json

import ezdxf
import geopandas
import openpyxl
import pytest
import shapely
from affine import Affine

import mural_core
from mural_core.reports.exports.registry import TABLE_NAMES, WRITER_LOADERS
from mural_core.reports.exports.tables import TABLE_BUILDERS
from mural_core.reports.survey_status import calculate_survey_quantities
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql
from support.commands import run_mural
from support.factories import create_wall_image, write_raster
from support.report_catalogs import (
    AREAS_M2,
    COUNTS,
    FORMATTED_AREAS,
    SPECIAL_NOTE,
    SPECIAL_WALL_NAME,
    WALLS_M2,
)


def export_catalog(catalog, extension, **options):
    return mural_core.export(catalog, catalog.with_name(f"导出 out{extension}"), **options)


def export_workbook(catalog, **options):
    return openpyxl.load_workbook(export_catalog(catalog, ".xlsx", **options))


def read_csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_worksheet_rows(worksheet):
    """Return the data rows. Notes have only their first cell filled."""
    headings, *rows = worksheet.values
    return [dict(zip(headings, row, strict=True)) for row in rows if row[1] is not None]


def read_hatched_regions(path):
    """Return the union of the hatches on each layer of a DXF file."""
    polygons_by_layer = {}
    for hatch in ezdxf.readfile(path).query("HATCH"):
        shell, *holes = ([vertex[:2] for vertex in ring.vertices] for ring in hatch.paths)
        polygons_by_layer.setdefault(hatch.dxf.layer, []).append(shapely.Polygon(shell, holes))
    return {layer: shapely.union_all(polygons) for layer, polygons in polygons_by_layer.items()}


def assert_class_totals(rows, class_column="class", area_column="area_m2", count_column="count"):
    assert {row[class_column]: int(row[count_column]) for row in rows} == COUNTS
    assert {row[class_column]: float(row[area_column]) for row in rows} == pytest.approx(AREAS_M2)


def test_every_output_has_the_same_class_totals(two_wall_catalog):
    """The plugin's tests check the sheets and its own table against the same constants."""
    catalog = two_wall_catalog
    assert_class_totals(json.loads(run_mural("area", catalog, "--format", "json").stdout))
    assert_class_totals(mural_core.area(catalog).to_dict("records"))
    assert_class_totals(calculate_survey_quantities(catalog, "en")[1])  # shown in the dock
    assert_class_totals(read_csv_rows(export_catalog(catalog, ".csv", table="summary")))
    assert_class_totals(json.loads(export_catalog(catalog, ".geojson").read_bytes())["totals"])
    summary_rows = read_worksheet_rows(export_workbook(catalog)["Summary"])
    assert_class_totals(summary_rows, "Class", "Area (m²)", "Count")
    lines = [line.split() for line in run_mural("area", catalog).stdout.splitlines()[2:]]
    assert {line[2]: line[5] for line in lines} == FORMATTED_AREAS


def test_every_output_has_the_same_wall_totals(two_wall_catalog):
    rows = read_worksheet_rows(export_workbook(two_wall_catalog)["Walls"])
    areas = {row["Wall"]: row["Area (m²)"] for row in rows if row["Class"] == "all"}
    assert areas == pytest.approx(WALLS_M2)
    outlines = geopandas.read_file(export_catalog(two_wall_catalog, ".geojson"))
    assert dict(outlines.dissolve("wall").area) == pytest.approx(WALLS_M2)


def test_counted_areas_of_the_findings_sum_to_the_total(two_wall_catalog):
    csv_rows = read_csv_rows(export_catalog(two_wall_catalog, ".csv"))
    worksheet_rows = read_worksheet_rows(export_workbook(two_wall_catalog)["Findings"])
    for areas in (
        [float(row["counted_m2"]) for row in csv_rows],
        [row["Share of total (m²)"] for row in worksheet_rows],
    ):
        assert (len(areas), sum(areas)) == (6, pytest.approx(AREAS_M2["all"]))


def test_findings_table_has_no_internal_columns(two_wall_catalog):
    columns = set(read_csv_rows(export_catalog(two_wall_catalog, ".csv"))[0])
    layer_rows = execute_sql(two_wall_catalog, "SELECT name FROM pragma_table_info('damage')")
    added_columns = columns - {row["name"] for row in layer_rows}
    assert added_columns == {"site", "cave", "name", "counted_m2", "counted_px", "model"}


def test_dxf_hatches_have_the_class_totals(two_wall_catalog):
    paths = mural_core.export_files(two_wall_catalog, two_wall_catalog.with_name("导出 out.dxf"))
    drawings = [read_hatched_regions(path) for path in paths]
    areas = {
        class_key: sum(regions[class_key].area for regions in drawings if class_key in regions)
        for class_key in AREAS_M2.keys() - {"all"}
    }
    areas["all"] = sum(shapely.union_all(list(regions.values())).area for regions in drawings)
    assert areas == pytest.approx(AREAS_M2)


@pytest.mark.parametrize(
    "note", [SPECIAL_NOTE, "<r><t>x</t></r>", "+1", "@A1", "http://example.org"]
)
def test_note_is_exported_as_plain_text(two_wall_catalog, note):
    execute_sql(two_wall_catalog, "UPDATE damage SET note = ? WHERE class = 'flaking'", note)
    workbook = export_workbook(two_wall_catalog, language="both")
    cells = [cell for worksheet in workbook for row in worksheet for cell in row]
    assert {note, SPECIAL_WALL_NAME, "起甲 Flaking"} <= {cell.value for cell in cells}
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    csv_rows = read_csv_rows(export_catalog(two_wall_catalog, ".csv"))
    (row,) = (row for row in csv_rows if row["class"] == "flaking")
    assert row["note"] == ("'" if note[0] in "=+@" else "") + note


def test_csv_is_utf_8_with_a_byte_order_mark(two_wall_catalog):
    content = export_catalog(two_wall_catalog, ".csv", language="zh").read_bytes()
    assert content.startswith(b"\xef\xbb\xbfsite,")
    assert f"'{SPECIAL_WALL_NAME}" in content.decode()
    assert "裂隙" in content.decode()


def test_workbook_records_the_provenance_of_its_numbers(two_wall_catalog):
    workbook = export_workbook(two_wall_catalog, status="proposed")
    assert workbook.sheetnames == ["Summary", "Walls", "Sizes", "Findings", "Provenance"]
    runs = read_worksheet_rows(workbook["Provenance"])
    assert [(run["Model"], run["pixel_size_mm"]) for run in runs] == [("threshold.onnx", 1)] * 2
    notes = [row[0] for row in workbook["Summary"].values]
    assert "4 of 4 findings are a model's proposals, not reviewed." in notes
    assert "Only: unreviewed findings." in notes


@pytest.fixture
def north_drawing(two_wall_catalog):
    return ezdxf.readfile(export_catalog(two_wall_catalog, ".dxf", wall="north", language="zh"))


def test_dxf_is_a_valid_drawing_in_metres(north_drawing):
    assert not north_drawing.audit().errors
    assert north_drawing.units == ezdxf.units.M
    (line,) = north_drawing.query("LWPOLYLINE[layer=='crack centreline']")
    assert shapely.LineString(line.get_points("xy")).length == pytest.approx(0.2)


def test_dxf_dashes_unreviewed_findings(north_drawing):
    (line,) = north_drawing.query("LWPOLYLINE[layer=='crack centreline']")
    assert line.dxf.linetype == "UNREVIEWED"


def test_dxf_preserves_chinese_text(north_drawing):
    assert any(text.dxf.text.startswith("全部病害") for text in north_drawing.query("TEXT"))


@pytest.fixture
def geographic_findings(tmp_path, run_detect):
    profile = {"crs": "EPSG:4326", "transform": Affine(1e-8, 0, 94.8, 0, -1e-8, 40)}
    return run_detect(write_raster(tmp_path / "wall.tif", create_wall_image(), **profile))


def test_dxf_converts_degrees_to_metres(geographic_findings, catalog):
    loss = read_hatched_regions(export_catalog(catalog, ".dxf"))["falloff"]
    assert loss.area == pytest.approx(geographic_findings.area_m2.iloc[1], rel=1e-4)


def test_geojson_keeps_degrees(geographic_findings, catalog):
    outlines = geopandas.read_file(export_catalog(catalog, ".geojson"))
    assert outlines.total_bounds == pytest.approx(geographic_findings.total_bounds, abs=1e-12)


@pytest.mark.parametrize("extension", WRITER_LOADERS)
def test_unscaled_wall_without_findings_is_exported(run_detect, catalog, extension):
    run_detect()
    execute_sql(catalog, "UPDATE damage SET status = 'rejected'")
    assert export_catalog(catalog, extension).stat().st_size


def test_dxf_export_does_not_overwrite_a_foreign_drawing(two_wall_catalog):
    foreign_path = two_wall_catalog.with_name("导出 out-north.dxf")
    foreign_path.write_text("an architect's drawing")
    with raises_mural_error("output_is_foreign_drawing"):
        export_catalog(two_wall_catalog, ".dxf")
    assert list(two_wall_catalog.parent.glob("*.dxf")) == [foreign_path]


def test_unknown_extension_is_rejected(two_wall_catalog):
    with raises_mural_error("unknown_export_format"):
        mural_core.export(two_wall_catalog, two_wall_catalog)


def test_registry_names_every_table():
    assert set(TABLE_NAMES) == set(TABLE_BUILDERS)
