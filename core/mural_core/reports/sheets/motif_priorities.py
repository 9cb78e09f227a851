"""The motif priority sheet: a wall's damaged motifs, numbered in descending order of priority."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mural_core.base.i18n import localize
from mural_core.reports.labels import STATUS_LABELS
from mural_core.reports.motifs.priorities import (
    RankedMotif,
    collect_motif_warnings,
    describe_priority_formula,
    rank_motifs,
)
from mural_core.reports.motifs.priority_table import PRIORITY_TITLE, select_display_columns
from mural_core.reports.sheets.condition import build_damage_legend, write_damage_layers
from mural_core.reports.sheets.pages import Page, PageTable, build_page_table
from mural_core.reports.sheets.wall_context import WallContext

MAX_MOTIF_COUNT = 12
_OMITTED_COLUMNS = ("wall", "lost_m2", "lost_px")


def build_priority_pages(context: WallContext) -> Iterator[Page]:
    """Yield one page, or none if the wall has no motifs."""
    if not context.wall.motifs:
        return
    wall_report = replace(context.report, walls=[context.wall])
    ranked = rank_motifs(wall_report)
    damaged = [entry for entry in ranked if entry.row["lost_px"] or entry.row["crack_px"]]
    listed = damaged[:MAX_MOTIF_COUNT]
    layer_keys, legends = write_damage_layers(context), [build_damage_legend(context)]
    if listed:
        layer_keys.insert(0, _write_box_layer(context, listed))
        legends.insert(0, _build_ranking_legend(listed, wall_report.language))
    warnings = collect_motif_warnings(wall_report, ranked) + wall_report.get_warnings(context.wall)
    selection_note = localize(
        "Boxed: the first {listed_count} of this wall's {damaged_count} damaged motifs. It has "
        "{count} motifs in all.",
        listed_count=len(listed),
        damaged_count=len(damaged),
        count=len(ranked),
    )
    notes = [selection_note, *describe_priority_formula(listed)]
    page = context.create_page(PRIORITY_TITLE, context.overview_layout, warnings, notes)
    models = [page.fields["model"], *(entry.motif.model for entry in listed if entry.motif.model)]
    fields = page.fields | {"model": ", ".join(dict.fromkeys(models))}
    page = replace(page, fields=fields, legends=legends)
    yield from context.iter_map_pages(
        page, layer_keys + context.write_base_layers(), allow_split=False
    )


def _write_box_layer(context: WallContext, motifs: list[RankedMotif]) -> str:
    symbol_key = context.layer_writer.add_symbol("tile", context.render_text(PRIORITY_TITLE))
    return context.layer_writer.write_vector_layer(
        context.format_layer_title(PRIORITY_TITLE),
        context.transform_for_print(np.array([entry.motif.box_px for entry in motifs])),
        [symbol_key] * len(motifs),
        name=[str(entry.row["rank"]) for entry in motifs],
    )


def _build_ranking_legend(motifs: list[RankedMotif], language: str) -> PageTable:
    rows = [
        entry.row | {"status": STATUS_LABELS[entry.motif.status].render(language)}
        for entry in motifs
    ]
    columns = [name for name in select_display_columns(rows) if name not in _OMITTED_COLUMNS]
    return build_page_table(columns, rows, language)
