"""The density sheet: the damaged fraction of each grid cell, for findings too small to see."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import shapely

from mural_core.base.i18n import LocalizedText, localize
from mural_core.geometry.operations import clip_geometries, convert_to_multipolygons
from mural_core.reports.labels import UNION_NOTE
from mural_core.reports.sheets.condition import build_damage_legend
from mural_core.reports.sheets.map_scale import round_up_to_step
from mural_core.reports.sheets.pages import Page, PageTable
from mural_core.reports.sheets.wall_context import WallContext

MIN_CELL_SIZE_MM = 5  # on paper
BIN_EDGES_PERCENT = (1, 5, 10, 25, 50)
# Lightness decreases monotonically, so the order survives greyscale printing.
BIN_COLOURS = ("#fff3b8", "#fed06e", "#fd9a44", "#ec552c", "#b8141f", "#560018")
BIN_LABELS = (
    f"< {BIN_EDGES_PERCENT[0]}%",
    *(f"{low}–{high}%" for low, high in pairwise(BIN_EDGES_PERCENT)),
    f"≥ {BIN_EDGES_PERCENT[-1]}%",
)


def calculate_density(
    polygons: np.ndarray, region: shapely.Geometry, cell_size: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return grid cells clipped to `region`, and the percent of each in disjoint `polygons`."""
    left, bottom, right, top = (bound / cell_size for bound in region.bounds)
    origins = product(
        range(math.floor(left), math.ceil(right)), range(math.floor(bottom), math.ceil(top))
    )
    cell_bounds = cell_size * np.array([(x, y, x + 1, y + 1) for x, y in origins])
    cells = convert_to_multipolygons(clip_geometries(shapely.box(*cell_bounds.T), region))
    # Rounding leaves slivers where the region's edge lies on a grid line.
    keep_mask = shapely.area(cells) > 1e-6 * cell_size**2
    tree, damaged_areas = shapely.STRtree(polygons), []
    for bounds in cell_bounds[keep_mask]:
        candidates = polygons[tree.query(shapely.box(*bounds))]
        damaged_areas.append(shapely.area(shapely.clip_by_rect(candidates, *bounds)).sum())
    return cells[keep_mask], 100 * np.array(damaged_areas) / shapely.area(cells[keep_mask])


def build_density_pages(context: WallContext) -> Iterator[Page]:
    layer_writer, layout = context.layer_writer, context.overview_layout
    title = localize("Damage density")
    cell_size = round_up_to_step(layout.convert_paper_mm(MIN_CELL_SIZE_MM))
    polygons = context.transform.project_geometries(context.wall.findings.partition_union())
    cells, percentages = calculate_density(polygons, context.region, cell_size)
    symbol_keys = [
        layer_writer.add_symbol("tint", label, colour=colour)
        for label, colour in zip(BIN_LABELS, BIN_COLOURS, strict=True)
    ]
    is_damaged = percentages > 1e-6
    bin_indices = np.digitize(percentages[is_damaged].round(6), BIN_EDGES_PERCENT)
    layer_keys = context.write_base_layers()
    if is_damaged.any():
        density_key = layer_writer.write_vector_layer(
            context.format_layer_title(title),
            cells[is_damaged],
            [symbol_keys[index] for index in bin_indices],
            percent=percentages[is_damaged],
        )
        layer_keys.insert(1, density_key)  # between the mask and the mosaic
    notes = [_describe_cells(cell_size if context.transform.is_true_scale else None), UNION_NOTE]
    page = context.create_page(title, layout, context.report.get_warnings(context.wall), notes)
    counts = np.bincount(bin_indices, minlength=len(BIN_LABELS)).tolist()
    headings = localize("Damaged"), localize("Squares")
    bin_legend = PageTable(
        headings=[context.render_text(heading, "\n") for heading in headings],
        cells=[[label, str(count)] for label, count in zip(BIN_LABELS, counts, strict=True)],
        alignments=["left", "right"],
        symbol_keys=[[key] for key in symbol_keys],
    )
    quantity_legend = replace(build_damage_legend(context), symbol_keys=[])
    page = replace(page, legends=[bin_legend, quantity_legend])
    yield from context.iter_map_pages(page, layer_keys, allow_split=False)


def _describe_cells(cell_size_m: float | None) -> LocalizedText:
    if cell_size_m is None:
        return localize(
            "Each square shows how much of its surveyed area is damaged. Clear squares have no "
            "findings."
        )
    return localize(
        "Each square of {size_mm:g} mm shows how much of its surveyed area is damaged. Clear "
        "squares have no findings.",
        size_mm=cell_size_m * 1000,
    )
