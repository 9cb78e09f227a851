"""The reports extension in a real QGIS. Its exported sheets are checked as text and as images."""

import json
import re
import unicodedata
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pypdfium2
import pytest
from affine import Affine
from PIL import Image
from pyproj import Geod, Transformer

import mural_core
from support.catalog_edits import execute_sql
from support.commands import run_mural
from support.factories import LOSS_GREY, PAINT_GREY, write_raster
from support.plugin.qgis_harness import (
    check_scenario,
    create_profile,
    list_scenarios,
    run_qgis,
    run_scenarios,
)
from support.report_catalogs import (
    COUNTS,
    FORMATTED_AREAS,
    SPECIAL_WALL_NAME,
    create_resurveyed_catalog,
    create_two_wall_catalog,
)

SCENARIO_SCRIPT = Path(__file__).with_name("scenarios.py")
PIXEL_SIZE_M = 0.01
MARKER_GREY = 100  # of a square that is in the mosaic but is not a finding
PX_PER_MM = 16
KERNEL = np.ones((7, 7), np.uint8)
MOGAO_LON_LAT = (94.8, 40.04)


def build_real_profile(crs):
    """Return georeferencing near Mogao in which a pixel is `PIXEL_SIZE_M` on the ellipsoid."""
    to_crs = Transformer.from_crs(4326, crs, always_xy=True).transform
    neighbours = (Geod(ellps="WGS84").fwd(*MOGAO_LON_LAT, azimuth, 1)[:2] for azimuth in (90, 180))
    origin, east, south = (np.array(to_crs(*point)) for point in (MOGAO_LON_LAT, *neighbours))
    matrix = np.c_[(east - origin) * PIXEL_SIZE_M, (south - origin) * PIXEL_SIZE_M, origin]
    return {"crs": crs, "transform": Affine(*matrix.ravel())}


def build_local_profile(unit, metres_per_unit, origin_x=0):
    crs = f'LOCAL_CS["Local",LOCAL_DATUM["Local",0],UNIT["{unit}",{metres_per_unit}]]'
    pixel_size = PIXEL_SIZE_M / metres_per_unit
    return {"crs": crs, "transform": Affine(pixel_size, 0, origin_x, 0, -pixel_size, 7)}


# catalog name: wall: (the file's georeferencing, the options of `detect`)
SCALE_CASES = {
    "degrees": {"degrees": (build_real_profile("EPSG:4326"), {})},
    "mercator": {"web mercator": (build_real_profile("EPSG:3857"), {})},
    "projected": {
        "feet": (build_real_profile("+proj=tmerc +lat_0=40 +lon_0=94 +ellps=WGS84 +units=ft"), {}),
        "utm": (build_real_profile("EPSG:32646"), {}),
    },
    "plain": {
        "local cm": (build_local_profile("centimetre", 0.01), {}),
        "local m far from its origin": (build_local_profile("metre", 1, 900_000), {}),
        "local mm": (build_local_profile("millimetre", 0.001), {}),
        "pixel size": ({}, {"pixel_size": "1cm"}),
        "pixel size over a crs": (build_real_profile("EPSG:3857"), {"pixel_size": "1cm"}),
        "rotated": ({"transform": Affine.rotation(20) @ Affine.scale(1, -1)}, {"units": "cm"}),
        "south-up": ({"transform": Affine(10, 0, 7, 0, 10, 7)}, {"units": "mm"}),
    },
}


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory, model_path):
    directory = create_profile(tmp_path_factory.mktemp("reports"))
    image = np.full((140, 260), PAINT_GREY, np.uint8)
    image[20:120, 20:120], image[20:120, 140:240] = LOSS_GREY, MARKER_GREY  # two squares of 1 m
    for name, walls in SCALE_CASES.items():
        for index, (wall, (profile, options)) in enumerate(walls.items()):
            image[0, 0] = PAINT_GREY + index  # a duplicate mosaic would be rejected
            mosaic_path = write_raster(directory / "scales" / f"{wall}.tif", image, **profile)
            catalog = mosaic_path.with_name(f"{name}.gpkg")
            mural_core.detect(mosaic_path, catalog, wall=wall, model=model_path, **options)
        execute_sql(catalog, "UPDATE damage SET status = 'accepted'")
    (directory / "caves").mkdir()
    create_two_wall_catalog(directory / "caves", model_path)
    resurveyed_catalog = create_resurveyed_catalog(directory / "caves", model_path)
    assert run_mural("restore", resurveyed_catalog).returncode == 0
    return directory


@pytest.fixture(scope="module")
def failures(data_directory):
    return run_scenarios(data_directory, SCENARIO_SCRIPT)


@pytest.fixture(scope="module")
def open_pdf(data_directory, failures):
    """Open a PDF that a scenario has exported."""
    return lambda name: pypdfium2.PdfDocument(data_directory / name)


def extract_text(page):
    # NFKC, since a font may map an ideograph to the radical of the same shape.
    return " ".join(unicodedata.normalize("NFKC", page.get_textpage().get_text_range()).split())


def render_page(page, px_per_mm, crop_mm=(0, 0, 0, 0)):
    """Return a page as RGB, without the left, bottom, right and top margins `crop_mm`."""
    crop_pt = np.divide(crop_mm, 25.4 / 72)
    bitmap = page.render(px_per_mm * 25.4 / 72, 0, crop_pt, rev_byteorder=True)
    return bitmap.to_numpy()[..., :3].copy()


def measure_largest_component_mm(mask):
    """Return the width and height of the minimum rotated rectangle of the largest component."""
    closed = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, KERNEL)
    contours, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return (np.array(cv2.minAreaRect(max(contours, key=cv2.contourArea))[1]) + 1) / PX_PER_MM


@pytest.mark.parametrize("name", list_scenarios(SCENARIO_SCRIPT))
def test_scenario(failures, name):
    check_scenario(failures, name)


@pytest.mark.parametrize(
    ("name", "wall"), [(name, wall) for name, walls in SCALE_CASES.items() for wall in walls]
)
def test_one_metre_is_50_mm_at_1_to_20(open_pdf, name, wall):
    page = open_pdf(f"scales/{name}.pdf")[list(SCALE_CASES[name]).index(wall)]
    assert re.search(f"Wall {wall} .* Scale 1:20 ", extract_text(page))
    rgb = render_page(page, PX_PER_MM, (16, 42, 98, 14))
    outline_mask = (rgb[..., 2] > 200) & (rgb[..., 0] < 110)
    bar_mask = render_page(page, PX_PER_MM, (205, 73, 7, 125)).max(2) < 128
    marker_mask = cv2.inRange(rgb, (MARKER_GREY - 40,) * 3, (MARKER_GREY + 25,) * 3)
    # The opening removes the grid lines, which have the same grey level.
    marker_mask = cv2.morphologyEx(marker_mask, cv2.MORPH_OPEN, KERNEL)
    marker_area_px = (cv2.morphologyEx(marker_mask, cv2.MORPH_CLOSE, KERNEL) > 0).sum()
    lengths_mm = [
        *(measure_largest_component_mm(outline_mask) - 0.3),  # minus the line width
        np.sqrt(marker_area_px) / PX_PER_MM,
        measure_largest_component_mm(bar_mask).max() - 0.2,
    ]
    assert lengths_mm == pytest.approx([50] * 4, rel=0.005)
    assert " 0.8 1 m " in extract_text(page)


def test_sheets_show_the_expected_totals(open_pdf):
    summary, wall_list, south, north = map(extract_text, open_pdf("toolbar.pdf"))
    for key, area in FORMATTED_AREAS.items():
        name = "All damage" if key == "all" else key.title()
        assert re.search(rf"{name} {COUNTS[key]} \d {area} ", summary)
    for page, count, area in ((north, 4, "0.005100"), (south, 2, "0.003200")):
        assert f"All damage {count} {area} " in page
        assert f"All damage {count} 2 {area} " in wall_list
        assert f"2 of {count} findings are a model's proposals, not reviewed." in page
    assert "病害分布图" in north


def test_area_dialog_shows_the_expected_totals(data_directory, failures):
    rows = json.loads((data_directory / "table.json").read_text())
    totals = {row["Class"]: (row["Count"], row["Area (m²)"]) for row in rows if row["Site"] != "-"}
    for key, area in FORMATTED_AREAS.items():
        assert totals["All damage" if key == "all" else key.title()] == (str(COUNTS[key]), area)


def test_markup_in_names_is_printed_literally(open_pdf):
    summary = extract_text(open_pdf("toolbar.pdf")[0]).replace(" ", "")
    assert summary.count(SPECIAL_WALL_NAME.replace(" ", "")) == 3  # chart, contents, title block
    assert "[%6*7%]<i>me</i>" in summary


def test_reopened_layout_renders_like_the_original(open_pdf):
    original, reopened = (
        render_page(open_pdf(name)[3], 2) for name in ("toolbar.pdf", "reopened.pdf")
    )
    assert (cv2.absdiff(original, reopened).max(2) > 60).mean() < 0.01


def test_custom_template_keeps_its_static_items(open_pdf):
    pages = map(extract_text, open_pdf("template.pdf"))
    for page, wall in zip(pages, (SPECIAL_WALL_NAME, "north"), strict=True):
        assert page.count("Institute of Murals") == page.count("Form 12") == page.count(wall) == 1


def test_custom_template_receives_the_generated_content(open_pdf):
    for page in map(extract_text, open_pdf("template.pdf")):
        assert "not reviewed" in page
        assert "All damage" in page


def test_template_saved_from_sheets_has_none_of_their_content(open_pdf):
    (page,) = map(extract_text, open_pdf("resaved.pdf"))
    assert page.count("All damage") == page.count("Approved") == page.count("Condition survey") == 1
    assert "南壁" not in page
    assert "6*7" not in page


def test_density_sheet_explains_its_grid(open_pdf):
    assert "Each square of " in extract_text(open_pdf("kinds.pdf")[0])


def test_restoration_sheet_warns_that_it_is_not_evidence(open_pdf):
    _, page = map(extract_text, open_pdf("kinds.pdf"))
    assert "It is not evidence. Some filled regions are a model's proposals" in page


def test_change_sheet_shows_the_changed_areas(open_pdf):
    (page,) = map(extract_text, open_pdf("change.pdf"))
    assert "Change since 2020-05-01" in page
    assert re.search(r"New 1 0.001[45]\d\d .* Grown 1 0.001[12]\d\d ", page)


def test_png_has_the_paper_size(data_directory, failures):
    with Image.open(data_directory / "page.png") as image:
        assert image.width / image.info["dpi"][0] * 25.4 == pytest.approx(297, abs=0.1)


def test_svg_has_the_paper_size(data_directory, failures):
    svg = ElementTree.parse(data_directory / "page.svg").getroot()
    assert float(svg.get("width").removesuffix("mm")) == pytest.approx(297, abs=0.1)
    assert "Condition survey" in "".join(svg.itertext())


def test_svg_embeds_the_map_with_its_findings(data_directory, failures):
    images = ElementTree.parse(data_directory / "page.svg").findall(".//{*}image")
    data_urls = (image.get("{http://www.w3.org/1999/xlink}href") for image in images)
    encoded_map = np.frombuffer(b64decode(max(data_urls, key=len).split(",")[1]), np.uint8)
    blue, _, red = cv2.split(cv2.imdecode(encoded_map, cv2.IMREAD_COLOR))
    assert ((blue > 200) & (red < 80)).sum() > 1000


def test_qgis_process_exports_sheets(data_directory):
    output_path = data_directory / "process.pdf"
    options = [f"--CATALOG={data_directory / 'caves/twice.gpkg'}", f"--OUTPUT={output_path}"]
    process = run_qgis(data_directory, "qgis_process", "run", "mural:sheets", *options)
    assert process.returncode == 0, process.stderr
    pages = pypdfium2.PdfDocument(output_path)
    assert [round(length_pt / 72 * 25.4) for length_pt in pages[1].get_size()] == [420, 297]
    assert "Summary of damage" in extract_text(pages[0])
    assert not output_path.with_suffix(".layers").exists()
