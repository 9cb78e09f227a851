"""The DXF writer: one drawing per wall, in metres, with a layer for each class."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from ezdxf import const, units, zoom
from ezdxf.document import Drawing
from ezdxf.filemanagement import new as new_drawing
from ezdxf.layouts.layout import Modelspace

from mural_core.base.constants import SOFTWARE_NAME
from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.paths import remove_abandoned_files, write_atomically
from mural_core.base.table_format import format_number, select_quantity_columns
from mural_core.catalog.planar_transform import compute_planar_transform
from mural_core.raster.rasterization import parse_colour
from mural_core.reports.exports.ownership import is_foreign_file
from mural_core.reports.labels import HEADINGS, NOT_TO_SCALE_WARNING
from mural_core.reports.report_data import ReportData, WallData

# Later versions are UTF-8, which GDAL, and therefore QGIS, decodes as the header's code page.
DXF_VERSION, ENCODING = "R2004", "gbk"
APP_ID = "MURAL_SURVEY"
SURVEYED_AREA_LAYER, NOTES_LAYER = "surveyed_area", "notes"
RESERVED_LAYERS = (SURVEYED_AREA_LAYER, NOTES_LAYER, "0", "defpoints")
XDATA_COLUMNS = (
    "uid", "status", "source", "confidence", "area_m2", "length_m", "width_mm",
    "condition", "urgency", "photo", "reviewed_by", "note",
)  # fmt: skip
XDATA_STRING_CODE = 1000
MAX_XDATA_LENGTH = 80  # in characters; AutoCAD's limit is 255 bytes


def write_dxf(report: ReportData, output_path: Path) -> list[Path]:
    """Write `output_path` for a single wall, or one file per wall with its name as a suffix."""
    paths = [output_path]
    if len(report.walls) > 1:
        suffixes = _create_unique_names(wall.survey.wall for wall in report.walls)
        paths = [output_path.with_stem(f"{output_path.stem}-{suffix}") for suffix in suffixes]
        # The user did not name these files, so only an earlier export may be overwritten.
        for path in paths:
            _check_is_export(path)
            remove_abandoned_files(path)
    with ExitStack() as stack:
        for wall, path in zip(report.walls, paths, strict=True):
            _create_drawing(report, wall).saveas(stack.enter_context(write_atomically(path)))
    return paths


def _check_is_export(path: Path) -> None:
    if is_foreign_file(path):
        raise MuralError(
            "output_is_foreign_drawing",
            localize(
                "{path} is a drawing from another program, so it was not overwritten. Choose "
                "another file name.",
                path=path,
            ),
        )


def _create_unique_names(names: Iterable[str], reserved: tuple[str, ...] = ()) -> list[str]:
    """Return valid layer and file names that are unique in a case-insensitive comparison."""
    used_names, unique_names = set(reserved), []
    for name in names:
        candidate = re.sub(r"[^\w-]+", "_", name)[:60]
        while candidate.casefold() in used_names:
            candidate = f"{candidate}_{len(used_names)}"
        used_names.add(candidate.casefold())
        unique_names.append(candidate)
    return unique_names


def _create_drawing(report: ReportData, wall: WallData) -> Drawing:
    findings, transform = wall.findings, compute_planar_transform(wall.survey)
    drawing = new_drawing(DXF_VERSION, units=units.M if wall.survey.georeference.is_scaled else 0)
    drawing.encoding = ENCODING
    drawing.header.custom_vars.append("Generator", SOFTWARE_NAME)
    drawing.appids.add(APP_ID)
    modelspace = drawing.modelspace()
    extent = transform.project_geometries(shapely.box(0, 0, *wall.survey.size_px))
    left, bottom, right, top = shapely.bounds(extent).tolist()
    text_height = max(right - left, top - bottom) / 120
    dash_pattern = [text_height / 2, text_height / 3, -text_height / 6]
    drawing.linetypes.add("UNREVIEWED", dash_pattern, description="- - -")
    drawing.layers.add(SURVEYED_AREA_LAYER)
    drawing.layers.add(NOTES_LAYER)
    region = transform.project_geometries(np.array([findings.region]))
    for ring in shapely.get_rings(shapely.get_parts(region)):
        _add_polyline(modelspace, ring, {"layer": SURVEYED_AREA_LAYER})

    class_rows, class_keys = report.get_quantities(wall)[:-1], findings.get_column("class_key")
    outlines = transform.project_geometries(findings.clipped_outlines)
    centrelines = transform.project_geometries(wall.centrelines_px)
    layers = _create_unique_names((row["class"] for row in class_rows), RESERVED_LAYERS)
    for row, layer in zip(class_rows, map(_escape_unicode, layers), strict=True):
        drawing.layers.add(layer).rgb = parse_colour(row["colour"])
        if row["length_px"] is not None:
            drawing.layers.add(f"{layer} centreline").rgb = parse_colour(row["colour"])
        for index in np.flatnonzero(class_keys == row["class"]):
            fields = dict(findings.rows[index])
            _add_finding(modelspace, layer, fields, outlines[index], centrelines[index])

    caption_lines = _build_caption(report, wall, transform.is_true_scale)
    style = drawing.styles.add("NOTES", font="simsun.ttc")  # AutoCAD's default font lacks Chinese
    for line_number, line in enumerate(caption_lines, 1):
        position = left, bottom - text_height * (1 + 1.6 * line_number)
        attributes = {"layer": NOTES_LAYER, "style": style.dxf.name, "insert": position}
        _add_text(modelspace, line, text_height, attributes)
    caption_bottom = bottom - text_height * (2 + 1.6 * len(caption_lines))
    zoom.window(modelspace, (left, caption_bottom), (right, top))
    return drawing


def _escape_text(text: str) -> str:
    """Replace line breaks and control characters with a space, and escape the caret."""
    return re.sub(r"[\x00-\x1f\x85\u2028\u2029]+", " ", text).replace("^", "^ ")


def _escape_unicode(text: str) -> str:
    """Replace each character that `ENCODING` lacks with an equivalent (2 for ²) or an escape."""

    def escape_character(character: str) -> str:
        for candidate in (character, unicodedata.normalize("NFKC", character)):
            with suppress(UnicodeEncodeError):
                return candidate.encode(ENCODING).decode(ENCODING)
        return f"\\U+{min(ord(character), 0xFFFD):04X}"

    return text if text.isascii() else "".join(map(escape_character, text))


def _add_text(modelspace: Modelspace, line: str, height: float, attributes: dict[str, Any]) -> None:
    text = _escape_text(line).replace("%%", "%%%%%%")  # "%%" starts a control code
    if "\\" not in (escaped_text := _escape_unicode(text)):
        modelspace.add_text(escaped_text, height=height, dxfattribs=attributes)
        return
    # GDAL decodes escapes only in MTEXT, where a backslash or a brace starts a formatting code.
    text = _escape_unicode(re.sub(r"[\\{}]", r"\\\g<0>", text))
    layout = {"char_height": height, "attachment_point": const.MTEXT_BOTTOM_LEFT}
    modelspace.add_mtext(text, attributes | layout)


def _add_polyline(
    modelspace: Modelspace, line: shapely.Geometry, attributes: dict[str, Any]
) -> None:
    xy = shapely.get_coordinates(line)[: -1 if line.is_closed else None]
    entity: Any = modelspace.add_lwpolyline([], close=line.is_closed, dxfattribs=attributes)
    entity.lwpoints.set(np.pad(xy, ((0, 0), (0, 3))))  # appending points takes quadratic time


def _add_finding(
    modelspace: Modelspace,
    layer: str,
    fields: dict[str, Any],
    outline: shapely.Geometry,
    centreline: shapely.Geometry | None,
) -> None:
    """Add the rings and the centreline, and hatches: the only entity whose area excludes holes."""
    line_style = {"linetype": "UNREVIEWED"} if fields["status"] == "proposed" else {}
    tags = (f"{name}={fields[name]}" for name in XDATA_COLUMNS if fields.get(name) is not None)
    xdata = [
        (XDATA_STRING_CODE, _escape_unicode(_escape_text(tag))[:MAX_XDATA_LENGTH]) for tag in tags
    ]
    # Each part has its own hatch, because GDAL 3.6 reads all rings but one as holes.
    for polygon in outline.geoms:
        hatch = modelspace.add_hatch(const.BYLAYER, {"layer": layer})
        hatch.transparency = 0.7
        hatch.set_xdata(APP_ID, xdata)
        for index, ring in enumerate(shapely.get_rings(polygon)):
            flags = const.BOUNDARY_PATH_DEFAULT if index else const.BOUNDARY_PATH_EXTERNAL
            hatch.paths.add_polyline_path(shapely.get_coordinates(ring)[:-1].tolist(), flags=flags)
            _add_polyline(modelspace, ring, {"layer": layer} | line_style)
    for branch in shapely.get_parts(centreline):
        _add_polyline(modelspace, branch, {"layer": f"{layer} centreline"} | line_style)


def _build_caption(report: ReportData, wall: WallData, is_true_scale: bool) -> list[str]:
    rows, language = report.get_quantities(wall), report.language
    lines = [report.format_wall_title(wall)]
    for row in rows:
        quantities = (
            f"{HEADINGS[column].render(language)} "
            f"{format_number(value) if isinstance(value, float) else value}"
            for column in select_quantity_columns(rows)
            if (value := row[column]) is not None
        )
        lines.append(f"{row['name']}: {', '.join(quantities)}")
    warnings = report.get_warnings(wall)
    if rows[-1]["unreviewed"]:
        warnings.append(localize("Dashed outlines are not reviewed."))
    if not is_true_scale:
        warnings.append(NOT_TO_SCALE_WARNING)
    return lines + [warning.render(language) for warning in warnings]
