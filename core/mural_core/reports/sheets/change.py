"""The change sheet: damage that is new, has grown or is no longer seen since an earlier survey."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mural_core.base.errors import log_note
from mural_core.base.i18n import localize
from mural_core.catalog.geopackage import decode_geometries
from mural_core.reports.sheets.pages import Page, PageTable, build_page_table
from mural_core.reports.sheets.wall_context import WallContext
from mural_core.workflows.change.results import CHANGE_LABELS, OUTDATED_WARNING, StoredComparison

logger = logging.getLogger(__name__)

# The kinds of change in each layer, top layer first.
_LAYER_CHANGES = (("new", "grown"), ("no_longer_seen",), ("unchanged", "missed"))


def build_change_pages(context: WallContext) -> Iterator[Page]:
    """Yield the pages of each current comparison, and log a note for each outdated one."""
    for comparison in context.wall.comparisons:
        if comparison.attributes["outdated"]:
            note = localize(
                "{reason} No change sheet was created.",
                reason=comparison.prefix_note(OUTDATED_WARNING),
            )
            log_note(logger, "comparison_outdated", note)
        else:
            yield from _build_comparison_pages(context, comparison)


def _build_comparison_pages(context: WallContext, comparison: StoredComparison) -> Iterator[Page]:
    symbol_keys = {
        change: context.layer_writer.add_symbol("change", context.render_text(label), change=change)
        for change, label in CHANGE_LABELS.items()
    }
    layer_keys = _write_change_layers(context, comparison, symbol_keys)
    warnings, notes = comparison.get_warnings(), comparison.describe_precision()
    if context.report.finding_filter.with_survey(None, None).describe() is not None:
        warnings.append(localize("The comparison is of all proposed and accepted findings."))
    if any(row["change"] == "missed" and row["count"] for row in comparison.totals):
        notes.append(localize("Not mapped again: an earlier finding whose image has not changed."))
    earlier_date = comparison.attributes["earlier"]
    title = localize("Change since {date}", date=earlier_date)
    page = context.create_page(title, context.overview_layout, warnings, notes)
    page = replace(
        page,
        legends=_build_legends(context, comparison, symbol_keys),
        fields=page.fields | {"survey": f"{earlier_date} → {page.fields['survey']}"},
    )
    georeference = context.wall.survey.georeference
    region_px = georeference.transform_to_pixels(decode_geometries([comparison.common_region_blob]))
    common_region = np.ravel(context.transform.project_geometries(region_px))[0]
    yield from context.iter_map_pages(page, layer_keys + context.write_base_layers(common_region))


def _write_change_layers(
    context: WallContext, comparison: StoredComparison, symbol_keys: dict[str, str]
) -> list[str]:
    georeference, layer_keys = context.wall.survey.georeference, []
    for changes in _LAYER_CHANGES:
        if rows := [row for row in comparison.changes if row["change"] in changes]:
            geometries = decode_geometries([row["geom"] for row in rows])
            columns = {name: [row[name] for row in rows] for name in ("uid", "class")}
            layer_keys.append(
                context.layer_writer.write_vector_layer(
                    context.format_layer_title(CHANGE_LABELS[changes[0]]),
                    context.transform_for_print(georeference.transform_to_pixels(geometries)),
                    [symbol_keys[row["change"]] for row in rows],
                    **columns,
                )
            )
    return layer_keys


def _build_legends(
    context: WallContext, comparison: StoredComparison, symbol_keys: dict[str, str]
) -> list[PageTable]:
    """Return the totals by kind of change, and the new and grown damage by class if any."""
    language = context.report.language
    area_column = "area_m2" if context.wall.survey.georeference.is_scaled else "area_px"
    rows = comparison.localize_totals(language, "\n")
    # The class is cleared so that these rows are not all emphasized as totals.
    total_rows = [
        row | {"class": "", "percent_compared": row["percent"]}
        for row in rows
        if row["class"] == "all"
    ]
    legends = [
        build_page_table(
            ["change_name", "count", area_column, "percent_compared"],
            total_rows,
            language,
            [[symbol_keys[row["change"]]] for row in total_rows],
        )
    ]
    class_rows = [
        row for row in rows if row["class"] != "all" and row["change"] in ("new", "grown")
    ]
    if class_rows:
        columns = ["name", "change_name", "count", area_column]
        legends.append(build_page_table(columns, class_rows, language))
    return legends
