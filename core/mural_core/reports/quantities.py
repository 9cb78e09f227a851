"""Damage totals by site, cave or wall. Every report takes its numbers from this module."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from mural_core.base.constants import SIZE_BANDS
from mural_core.base.errors import MuralError
from mural_core.base.i18n import LocalizedText, join_texts, localize, localize_class_name
from mural_core.base.parsing import check_language
from mural_core.base.table_format import Row
from mural_core.catalog.connection import map_catalogs
from mural_core.catalog.derived.refresh import open_refreshed
from mural_core.catalog.derived.wall_totals import WallTotals, filter_totals, read_wall_totals
from mural_core.catalog.filters import DEFAULT_FILTER, FindingFilter
from mural_core.catalog.portable.names import normalize_name

# The first four columns are the items of `WallTotals.location`.
QUANTITY_COLUMNS = (
    "site", "cave", "wall", "survey", "class", "count", "area_m2", "accepted_m2", "length_m",
    "percent", "surveyed_m2", "area_px", "length_px", "unreviewed", "boxes", "complete", "note",
    "size", "name", "colour", "catalog",
)  # fmt: skip
# For each grouping, the number of leading columns that identify a group.
GROUP_KEY_LENGTHS = {"site": 1, "cave": 2, "wall": 4}

_TotalsKey = tuple[str, str | None]  # class key, and size band or None
_ALL_CLASSES: _TotalsKey = ("all", None)
_BOX_AREA_NOTE = localize("Areas are of boxes, which also include intact paint.")


def calculate_quantities(
    paths: list[Path],
    group_by: str = "cave",
    finding_filter: FindingFilter = DEFAULT_FILTER,
    by_size: bool = False,
    language: str = "en",
) -> list[Row]:
    """Return a row for each class in each group, followed by their union as class `all`.

    Args:
        paths: Catalogs, or directories to search for catalogs.
        group_by: `site`, `cave` or `wall`.
        by_size: Precede each row with one for each of its size bands.
        language: The language of the columns `name` and `note`.

    Raises:
        MuralError: An argument is invalid, or a site total would count one cave twice.
    """
    check_language(language)
    if group_by not in GROUP_KEY_LENGTHS:
        raise MuralError(
            "invalid_grouping",
            localize("Cannot group damage by '{by}'. Choose site, cave or wall.", by=group_by),
        )
    read_totals = partial(_read_filtered_totals, finding_filter=finding_filter, by_size=by_size)
    walls = [wall for cave_walls in map_catalogs(read_totals, paths) for wall in cave_walls]
    check_filter(walls, finding_filter)
    groups: dict[tuple, list[WallTotals]] = defaultdict(list)
    for wall in _flag_duplicate_caves(walls, group_by):
        catalog = None if group_by == "site" else wall.catalog
        groups[wall.location[: GROUP_KEY_LENGTHS[group_by]], catalog].append(wall)
    sorted_keys = sorted(groups, key=lambda key: [name or "" for name in key[0]])
    return [
        row
        for key in sorted_keys
        for row in build_group_rows(groups[key], group_by, finding_filter, language)
    ]


def _read_filtered_totals(
    catalog: Path, finding_filter: FindingFilter, by_size: bool
) -> list[WallTotals]:
    with open_refreshed(catalog) as (db, _):
        walls = read_wall_totals(db, catalog.resolve(), finding_filter)
        return [filter_totals(db, wall, finding_filter, by_size) for wall in walls]


def check_filter(walls: list[WallTotals], finding_filter: FindingFilter) -> None:
    """Raise `MuralError` for an unknown wall or class, which would otherwise report no damage."""
    if finding_filter.wall and not walls:
        raise MuralError(
            "wall_not_found",
            localize("There is no wall '{wall}'.", wall=finding_filter.wall),
            option_hint=localize("List the walls with mural area --by wall."),
        )
    for name in finding_filter.classes:
        if not any(finding_filter.resolve_class_keys(wall.classes)[name] for wall in walls):
            class_keys = dict.fromkeys(key for wall in walls for key in wall.classes)
            raise MuralError(
                "class_not_found",
                localize(
                    "There is no class '{name}'. Choose from {classes}.",
                    name=name,
                    classes=", ".join(class_keys),
                ),
            )


def _flag_duplicate_caves(walls: list[WallTotals], group_by: str) -> Iterator[WallTotals]:
    """Add a warning where two catalogs describe one cave, such as an original and its backup.

    Raises:
        MuralError: There is such a pair and `group_by` is `site`, which would sum them.
    """

    def get_cave_key(wall: WallTotals) -> str:
        return normalize_name(str(wall.location[:2]))

    catalogs_by_cave: dict[str, set[Path]] = defaultdict(set)
    for wall in walls:
        catalogs_by_cave[get_cave_key(wall)].add(wall.catalog)
    for wall in walls:
        if duplicates := catalogs_by_cave[get_cave_key(wall)] - {wall.catalog}:
            duplicate, cave = min(duplicates), wall.location[1]
            if group_by == "site":
                raise MuralError(
                    "duplicate_cave",
                    localize(
                        "{catalog} and {duplicate} are both cave '{cave}', which would be counted "
                        "twice. Omit one of them.",
                        catalog=wall.catalog,
                        duplicate=duplicate,
                        cave=cave,
                    ),
                )
            warning = localize(
                "{catalog} and {duplicate} are both cave '{cave}'; this is the first.",
                catalog=wall.catalog,
                duplicate=duplicate,
                cave=cave,
            )
            wall = replace(wall, warnings=(*wall.warnings, warning))
        yield wall


def collect_warnings(
    walls: list[WallTotals], group_by: str, finding_filter: FindingFilter
) -> list[LocalizedText]:
    """Return the distinct warnings that apply to the total of `walls`."""

    def prefix_with_cave(wall: WallTotals, text: LocalizedText) -> LocalizedText:
        if group_by != "site":
            return text
        return localize("{cave}: {text}", cave=wall.location[1], text=text)

    if group_by == "wall":  # the row itself names the wall and the survey
        finding_filter = finding_filter.with_survey(None, None)
    warnings = [finding_filter.describe()]
    warnings += [prefix_with_cave(wall, text) for wall in walls for text in wall.warnings]
    unscaled_walls = [wall for wall in walls if wall.totals and not wall.is_scaled]
    if unscaled_walls and any(wall.is_scaled for wall in walls):
        wall_names = [
            prefix_with_cave(wall, localize("'{wall}'", wall=wall.location[2]))
            for wall in unscaled_walls
        ]
        warnings.append(
            localize(
                "Incomplete: areas, lengths and percent exclude {walls} (no scale).",
                walls=join_texts(wall_names),
            )
        )
    elif unscaled_walls:
        warnings.append(localize("No scale: measured in pixels."))
    if any(wall.totals[_ALL_CLASSES]["boxes"] for wall in walls if wall.totals):
        warnings.append(_BOX_AREA_NOTE)
    return list(filter(None, dict.fromkeys(warnings)))


def build_group_rows(
    walls: list[WallTotals], group_by: str, finding_filter: FindingFilter, language: str
) -> list[Row]:
    """Return the rows of one group of walls, with `QUANTITY_COLUMNS`. The last is class `all`."""
    classes = {key: entry for wall in reversed(walls) for key, entry in wall.classes.items()}
    warnings = collect_warnings(walls, group_by, finding_filter)
    group_key = walls[0].location[: GROUP_KEY_LENGTHS[group_by]]
    base_row: Row = dict.fromkeys(QUANTITY_COLUMNS)
    base_row.update(zip(QUANTITY_COLUMNS, group_key, strict=False))
    base_row["catalog"] = None if group_by == "site" else str(walls[0].catalog)
    base_row["complete"] = all(wall.is_scaled and wall.is_complete for wall in walls)
    keys = {key for wall in walls for key in wall.totals} | {_ALL_CLASSES}
    band_order = [*SIZE_BANDS, None]
    sorted_keys = sorted(keys, key=lambda key: (key[0] == "all", key[0], band_order.index(key[1])))
    rows = []
    for class_key, size_band in sorted_keys:
        row = base_row | _sum_totals(walls, (class_key, size_band))
        row["class"], row["size"] = class_key, size_band
        row["name"] = localize_class_name(class_key, classes).render(language)
        row["colour"] = classes.get(class_key, {}).get("colour")
        row["note"] = " ".join(
            text.render(language) for text in warnings if text != _BOX_AREA_NOTE or row["boxes"]
        )
        rows.append(row)
    return rows


def _sum_totals(walls: list[WallTotals], key: _TotalsKey) -> Row:
    scaled_walls = [wall for wall in walls if wall.is_scaled]
    row: Row = {}
    for column in ("count", "unreviewed", "boxes"):
        row[column] = _sum_column(walls, key, column) or 0
    for column in ("area_m2", "accepted_m2", "length_m"):
        row[column] = _sum_column(scaled_walls, key, column)
    for column in ("area_px", "length_px"):
        row[column] = _sum_column(walls, key, column)
    row["surveyed_m2"] = _sum_column(scaled_walls, _ALL_CLASSES, "surveyed_m2")
    # Pixels of unknown size cannot be added to square metres, so scaled walls take precedence.
    if scaled_walls:
        damaged, surveyed = row["area_m2"], row["surveyed_m2"]
    else:
        damaged, surveyed = row["area_px"], _sum_column(walls, _ALL_CLASSES, "surveyed_px")
    row["percent"] = 100 * damaged / surveyed if surveyed and damaged is not None else None
    return row


def _sum_column(walls: list[WallTotals], key: _TotalsKey, column: str) -> float | None:
    """Return the sum of the non-NULL values, or None if there are none."""
    values = (wall.totals[key].get(column) for wall in walls if key in wall.totals)
    non_null_values = [value for value in values if value is not None]
    return sum(non_null_values) if non_null_values else None
