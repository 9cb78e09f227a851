"""The PNG writer: each wall's findings drawn on its mosaic, with a legend."""

from pathlib import Path

import cv2
import numpy as np
import shapely
from PIL import Image, PngImagePlugin
from rasterio.windows import Window

from mural_core.base.constants import SOFTWARE_NAME
from mural_core.base.i18n import localize
from mural_core.base.paths import write_atomically
from mural_core.base.table_format import Row, format_number
from mural_core.catalog.planar_transform import compute_planar_transform
from mural_core.catalog.surveys import open_surveyed_mosaic
from mural_core.raster.orientation import Orientation
from mural_core.raster.rasterization import (
    FRACTION_BITS,
    convert_to_opencv_rings,
    fill_polygons,
    parse_colour,
)
from mural_core.reports.exports.overlay_legend import LegendEntry, OverlayLegend, render_legend
from mural_core.reports.report_data import ReportData, WallData

MIN_SIZE_PX, MAX_SIZE_PX = 800, 4000  # of the longer side of one wall
MAX_PIXEL_COUNT = 48_000_000  # of all walls together
FILL_OPACITY = 0.3


def write_overlay(report: ReportData, output_path: Path) -> list[Path]:
    """Write one image with the walls stacked vertically."""
    max_size_px = min(MAX_SIZE_PX, int((MAX_PIXEL_COUNT / len(report.walls)) ** 0.5))
    panels = [panel for wall in report.walls for panel in _render_wall(report, wall, max_size_px)]
    size = max(panel.width for panel in panels), sum(panel.height for panel in panels)
    image, top = Image.new("RGB", size, "white"), 0
    for panel in panels:
        image.paste(panel, (0, top))
        top += panel.height
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("Software", SOFTWARE_NAME)
    with write_atomically(output_path) as temporary_path:
        image.save(temporary_path, "PNG", pnginfo=metadata, compress_level=1)
    return [output_path]


def _render_wall(
    report: ReportData, wall: WallData, max_size_px: int
) -> tuple[Image.Image, Image.Image]:
    """Return the annotated mosaic and its legend."""
    survey, findings, rows = wall.survey, wall.findings, report.get_quantities(wall)
    longer_side_px = max(survey.size_px)
    zoom = min(max(longer_side_px, MIN_SIZE_PX), max_size_px) / longer_side_px
    width, height = (max(round(size * zoom), 1) for size in survey.size_px)
    warnings = report.get_warnings(wall)
    with open_surveyed_mosaic(report.catalog, survey) as mosaic:
        rgb = mosaic.read_window(Window(0, 0, *survey.size_px), (height, width)).rgb
    scale, class_keys = np.divide((width, height), survey.size_px), findings.get_column("class_key")
    # Classes are drawn in descending order of area, so that cracks stay visible on losses.
    for row in sorted(rows[:-1], key=lambda row: -row["area_px"]):
        outlines = findings.clipped_outlines[class_keys == row["class"]]
        colour = parse_colour(row["colour"])
        filled = fill_polygons(rgb.copy(), outlines, colour, scale)
        cv2.addWeighted(filled, FILL_OPACITY, rgb, 1 - FILL_OPACITY, 0, rgb)
        rings = convert_to_opencv_rings(outlines, scale)
        cv2.polylines(rgb, rings, True, colour, 1, cv2.LINE_AA, FRACTION_BITS)
    outside_mask = np.ones((height, width), np.uint8)
    is_outside = fill_polygons(outside_mask, np.array([findings.region]), 0, scale) > 0
    rgb[is_outside] = rgb[is_outside] // 4 + 191  # 75% white
    # As QGIS shows it: the mosaic may be stored bottom-up, or have an EXIF orientation.
    rgb = Orientation.from_georeference(survey.georeference.pixel_to_crs).orient_array(rgb)
    transform = compute_planar_transform(survey)
    pixel_edge = shapely.linestrings([(0, 0), (1 / scale[0], 0)])
    legend = OverlayLegend(
        title=report.format_wall_title(wall),
        entries=[_build_legend_entry(row) for row in rows],
        warnings=[warning.render(report.language) for warning in warnings],
        pixel_size_m=shapely.length(transform.project_geometries(pixel_edge))
        if transform.is_true_scale
        else None,
        unscaled_label=localize("No scale").render(report.language),
    )
    return Image.fromarray(rgb), render_legend(legend, rgb.shape[1])


def _build_legend_entry(row: Row) -> LegendEntry:
    is_total = row["class"] == "all"
    if row["area_m2"] is not None:
        area = f"{format_number(row['area_m2'])} m²"
    else:
        area = f"{format_number(row['area_px'])} px"
    text = f"{row['name']} ({row['count']}): {area}"
    if row["percent"] is not None:
        text += f", {format_number(row['percent'])}%"
    if row["length_m"] and not is_total:
        text += f", {format_number(row['length_m'])} m"
    return LegendEntry(None if is_total else parse_colour(row["colour"]), text)
