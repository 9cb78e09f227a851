"""The condition sheet: a wall's findings, with a legend of the classes present."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely

from mural_core.base.i18n import localize, localize_class_name
from mural_core.base.table_format import Row
from mural_core.geometry.operations import clip_geometries
from mural_core.reports.labels import STATUS_LABELS, UNION_NOTE
from mural_core.reports.report_data import ReportData
from mural_core.reports.sheets.layers import LayerWriter
from mural_core.reports.sheets.pages import Page, PageTable, build_page_table
from mural_core.reports.sheets.wall_context import WallContext


def build_condition_pages(context: WallContext) -> Iterator[Page]:
    report, wall = context.report, context.wall
    notes = [UNION_NOTE]
    if report.get_quantities(wall)[-1]["unreviewed"]:
        notes.append(localize("Dashed, fine symbols are not reviewed."))
    page = context.create_page(
        localize("Condition survey"), context.overview_layout, report.get_warnings(wall), notes
    )
    page = replace(page, legends=[build_damage_legend(context)])
    layer_keys = write_damage_layers(context) + context.write_base_layers()
    yield from context.iter_map_pages(page, layer_keys)


def build_damage_legend(context: WallContext) -> PageTable:
    """Return the wall's quantities by class, with the symbols of each class."""
    report, rows = context.report, context.report.get_quantities(context.wall)
    is_scaled = context.wall.totals.is_scaled
    measures = ("area_m2", "length_m") if is_scaled else ("area_px", "length_px")
    columns = ["name", "count", *(name for name in measures if rows[-1][name] is not None)]
    symbol_keys = [add_row_symbols(report, context.layer_writer, row) for row in rows]
    rows = [row | {"name": report.get_class_name(row["class"], "\n")} for row in rows]
    return build_page_table([*columns, "percent"], rows, report.language, symbol_keys)


def add_row_symbols(report: ReportData, layer_writer: LayerWriter, row: Row) -> list[str]:
    """Return the symbol keys of a quantity row: one for each status that it has findings of."""
    if row["class"] == "all":
        return []
    counts = {"accepted": row["count"] - row["unreviewed"], "proposed": row["unreviewed"]}
    kind = "finding" if row["length_px"] is None else "centreline"
    return [
        _add_class_symbol(report, layer_writer, row["class"], status, kind)
        for status, count in counts.items()
        if count
    ]


def write_damage_layers(context: WallContext) -> list[str]:
    """Write the wall's centrelines and outlines, and return the keys of the non-empty layers."""
    findings, layer_writer = context.wall.findings, context.layer_writer
    centrelines_px = clip_geometries(context.wall.centrelines_px, findings.region)
    layer_keys = []
    for title, kind, geometries_px in (
        (localize("Crack lines"), "centreline", centrelines_px),
        (localize("Damage"), "finding", findings.clipped_outlines),
    ):
        indices = np.flatnonzero(shapely.length(geometries_px) > 0)
        if not len(indices):
            continue
        columns = {name: findings.get_column(name)[indices] for name in ("uid", "class", "status")}
        styles = list(
            zip(findings.get_column("class_key")[indices], columns["status"], strict=True)
        )
        symbol_keys = {
            (class_key, status): _add_class_symbol(
                context.report, layer_writer, class_key, status, kind
            )
            for class_key, status in dict.fromkeys(styles)
        }
        layer_keys.append(
            layer_writer.write_vector_layer(
                context.format_layer_title(title),
                context.transform_for_print(geometries_px[indices]),
                [symbol_keys[style] for style in styles],
                **columns,
            )
        )
    return layer_keys


def _add_class_symbol(
    report: ReportData, layer_writer: LayerWriter, class_key: str, status: str, kind: str
) -> str:
    entry = report.classes.get(class_key, {})
    label = localize(
        "{class_name}, {status}",
        class_name=localize_class_name(class_key, report.classes),
        status=STATUS_LABELS[status],
    )
    return layer_writer.add_symbol(
        kind,
        label.render(report.language),
        status=status,
        colour=entry.get("colour"),
        symbol=entry.get("symbol"),
    )
