"""Computing a survey's totals: unions of its findings, clipped to the surveyed area."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import shapely

from mural_core.base.constants import SIZE_BANDS, SIZE_LIMITS_M2
from mural_core.catalog.derived.measurements import HAS_LENGTH_SQL
from mural_core.catalog.derived.union_area import UnionArea
from mural_core.catalog.schema.tables import ACTIVE_CONDITION, CLASS_KEY_SQL, SURVEY_CONDITION
from mural_core.catalog.surveys import Survey, read_outlines, read_surveyed_area_px
from mural_core.geometry.centrelines import extract_centrelines
from mural_core.geometry.operations import (
    clip_geometries,
    convert_to_multipolygons,
    find_intersecting_pairs,
)

BAND_BYTES = 6 * 2**20
ROW_OVERHEAD_BYTES = 400  # the memory that a finding uses in addition to its outline


@dataclass(frozen=True)
class CountedFindings:
    """The findings that intersect the surveyed area. All geometry is in the survey's pixels.

    Attributes:
        region: The surveyed area.
        rows: Their `damage` rows, with the columns that `read_counted_findings` lists.
        outlines: Their unclipped outlines.
        clipped_outlines: Their outlines clipped to `region`.
        outside_count: The number of matching findings that lie entirely outside `region`.
    """

    survey: Survey
    region: shapely.Geometry
    rows: list[sqlite3.Row]
    outlines: np.ndarray
    clipped_outlines: np.ndarray
    outside_count: int

    def get_column(self, name: str, dtype: type = object) -> np.ndarray:
        return np.array([row[name] for row in self.rows], dtype)

    @cached_property
    def union_area(self) -> UnionArea:
        return UnionArea(self.clipped_outlines, self.survey.georeference)

    @cached_property
    def overlapping_crack_pairs(self) -> np.ndarray:
        """The (2, N) indices of cracks that overlap. Most walls have none."""
        is_crack = self.get_column("has_length", bool)
        cracks = self.clipped_outlines[is_crack]
        if self.union_area.measure_union(is_crack)[0] >= shapely.area(cracks).sum():
            return np.empty((2, 0), int)
        pairs = np.flatnonzero(is_crack)[find_intersecting_pairs(cracks)]
        return pairs[:, ~shapely.touches(*self.clipped_outlines[pairs])]

    def partition_union(self) -> np.ndarray:
        """Return one geometry per finding, such that they are disjoint and form the union."""
        outlines = self.clipped_outlines
        vertex_counts = shapely.get_num_coordinates(outlines)
        first, second = pairs = find_intersecting_pairs(outlines)
        # Subtract from the larger outline, so that a long crack is cut once, not once per loss.
        is_first_larger = vertex_counts[first] > vertex_counts[second]
        parts = outlines.copy()
        for index, others in group_pairs(np.where(is_first_larger, pairs, pairs[::-1])).items():
            parts[index] -= shapely.union_all(outlines[others])
        return parts


def read_counted_findings(
    db: sqlite3.Connection, survey: Survey, condition: str = ACTIVE_CONDITION, columns: str = ""
) -> CountedFindings:
    """Read the findings of `survey` that match the SQL `condition`.

    Each row has `class_key` (the class under which it is totalled), `status`, `area_m2`,
    `length_px`, `length_m`, `is_box`, `has_length`, `uid`, and the SQL select list `columns`.
    """
    required_columns = (
        f"{CLASS_KEY_SQL} AS class_key, status, area_m2, length_px, length_m, "
        f"shape IS 'box' AS is_box, {HAS_LENGTH_SQL} AS has_length"
    )
    select_list = ", ".join(filter(None, (required_columns, columns)))
    rows, outlines = read_outlines(db, survey, select_list, condition)
    region = read_surveyed_area_px(db, survey)
    clipped_outlines = convert_to_multipolygons(clip_geometries(outlines, region))
    indices = np.flatnonzero(shapely.area(clipped_outlines) > 0)
    return CountedFindings(
        survey=survey,
        region=region,
        rows=[rows[index] for index in indices],
        outlines=outlines[indices],
        clipped_outlines=clipped_outlines[indices],
        outside_count=len(rows) - len(indices),
    )


def group_pairs(pairs: np.ndarray) -> dict[int, list[int]]:
    """Map each first index of the (2, N) array `pairs` to its second indices."""
    groups: dict[int, list[int]] = {}
    for first, second in pairs.T.tolist():
        groups.setdefault(first, []).append(second)
    return groups


def _sum_crack_lengths(
    findings: CountedFindings, selected: np.ndarray, is_accepted: np.ndarray
) -> tuple[float, float]:
    """Return the length in px and m of the `selected` cracks, clipped and with overlaps removed."""
    outlines, clipped_outlines = findings.outlines, findings.clipped_outlines
    lengths = np.c_[findings.get_column("length_px", float), findings.get_column("length_m", float)]
    all_pairs = findings.overlapping_crack_pairs
    first, second = pairs = all_pairs[:, selected[all_pairs].all(0)]
    # An overlap counts for the accepted crack, or else for the newer one.
    occluders = group_pairs(np.where(is_accepted[first] > is_accepted[second], pairs[::-1], pairs))
    is_partial = selected.copy()
    is_partial[selected] = shapely.area(clipped_outlines[selected]) < shapely.area(
        outlines[selected]
    )
    is_partial[list(occluders)] = True
    centrelines = extract_centrelines(outlines[is_partial])
    for index, centreline in zip(np.flatnonzero(is_partial), centrelines, strict=True):
        occluded = shapely.union_all(outlines[occluders.get(int(index), [])])
        counted_line = np.array([centreline & (clipped_outlines[index] - occluded)])
        length_m = findings.survey.georeference.compute_length_m(counted_line)[0]
        lengths[index] = shapely.length(counted_line)[0], length_m
    return tuple(lengths[selected].sum(0))


def _build_size_masks(findings: CountedFindings) -> dict[str, np.ndarray]:
    """Return a mask of the findings in each of `SIZE_BANDS`."""
    # Rounding keeps a finding of exactly 10 cm² out of the band below.
    area_m2 = findings.get_column("area_m2", float).round(12)
    band = np.where(np.isnan(area_m2), len(SIZE_BANDS) - 1, np.digitize(area_m2, SIZE_LIMITS_M2))
    return {name: band == index for index, name in enumerate(SIZE_BANDS)}


def aggregate_totals(
    findings: CountedFindings, by_size: bool = False, subset: np.ndarray | bool = True
) -> dict[tuple[str, str | None], dict[str, Any]]:
    """Return the totals of each class and of `all`.

    Args:
        findings: The findings to total.
        by_size: Also return a total for each non-empty size band.
        subset: A mask of the findings to include.

    Returns:
        The quantity columns of the `totals` table, by (class key, size band). The band of a whole
        class is None.
    """
    georeference, region = findings.survey.georeference, findings.region
    class_keys, statuses = findings.get_column("class_key"), findings.get_column("status")
    is_box, is_crack = findings.get_column("is_box", bool), findings.get_column("has_length", bool)
    is_accepted, is_proposed = statuses == "accepted", statuses == "proposed"
    surveyed_area = region.area, georeference.compute_area_m2(np.array([region]))[0]

    def compute_total(selected: np.ndarray) -> dict[str, Any]:
        quantities = {
            ("area_px", "area_m2"): findings.union_area.measure_union(selected),
            ("accepted_px", "accepted_m2"): findings.union_area.measure_union(
                selected & is_accepted
            ),
            ("surveyed_px", "surveyed_m2"): surveyed_area,
        }
        if (selected & is_crack).any():
            lengths = _sum_crack_lengths(findings, selected & is_crack, is_accepted)
            quantities["length_px", "length_m"] = lengths
        total: dict[str, Any] = {
            "count": int(selected.sum()),
            "boxes": int((selected & is_box).sum()),
            "unreviewed": int((selected & is_proposed).sum()),
        }
        for (pixel_column, metric_column), (pixel_value, metric_value) in quantities.items():
            total[pixel_column] = float(pixel_value)
            if georeference.is_scaled:
                total[metric_column] = float(metric_value)
        return total

    totals: dict[tuple[str, str | None], dict[str, Any]] = {}
    size_masks = _build_size_masks(findings) if by_size else {}
    for class_key in [*sorted(set(class_keys)), "all"]:
        selected = ((class_keys == class_key) | (class_key == "all")) & subset
        for size_band, size_mask in size_masks.items():
            if (selected & size_mask).any():
                totals[class_key, size_band] = compute_total(selected & size_mask)
        totals[class_key, None] = compute_total(selected)
    return totals


def _iter_bands(
    db: sqlite3.Connection, survey: Survey
) -> Iterator[tuple[CountedFindings, np.ndarray]]:
    """Yield a survey's findings in horizontal bands from top to bottom, to bound memory use.

    A band also holds the findings of earlier bands that can intersect its new ones, marked by the
    mask that is yielded with it. The new findings are never fewer bytes than those carried over.
    """
    cursor = db.execute(
        f"SELECT fid, maxy, miny, length(geom) + {ROW_OVERHEAD_BYTES} FROM damage "
        f"CROSS JOIN rtree_damage_geom ON id = fid WHERE {SURVEY_CONDITION} AND {ACTIVE_CONDITION}",
        survey.key,
    )
    table = np.fromiter(chain.from_iterable(cursor), float).reshape(-1, 4)
    fids, tops, bottoms, byte_counts = table[np.argsort(-table[:, 1], kind="stable")].T
    del table
    fids, cumulative_bytes = fids.astype(int), np.cumsum(byte_counts)
    start, carried = 0, np.empty(0, int)
    while True:
        byte_limit = byte_counts[:start].sum() + max(BAND_BYTES, byte_counts[carried].sum())
        end = min(int(np.searchsorted(cumulative_bytes, byte_limit)) + 1, len(fids))
        indices = np.r_[carried, start:end]
        condition = f"fid IN ({', '.join(map(str, fids[indices].tolist()))})"
        findings = read_counted_findings(db, survey, condition, "fid")
        yield findings, np.isin(findings.get_column("fid", int), fids[carried])
        del findings  # release this band before the next is read
        if (start := end) == len(fids):
            return
        carried = indices[bottoms[indices] <= tops[end]]


def _is_additive(column: str) -> bool:
    """Return whether `column` sums over bands. The surveyed area is the same in each."""
    return not column.startswith("surveyed")


def _compute_band_increments(band: tuple[CountedFindings, np.ndarray]) -> dict[str, dict[str, Any]]:
    """Return what the new findings of a band add to the total of each class."""
    findings, is_carried = band
    carried_totals = aggregate_totals(findings, subset=is_carried)
    return {
        key[0]: {
            column: value - (carried_totals[key].get(column, 0) if _is_additive(column) else 0)
            for column, value in total.items()
        }
        for key, total in aggregate_totals(findings).items()
    }


def compute_survey_totals(db: sqlite3.Connection, survey: Survey) -> Iterator[dict[str, Any]]:
    """Yield the rows of the `totals` table for the current revision of `survey`."""
    survey_fid, revision = db.execute(
        f"SELECT fid, revision FROM surveys WHERE {SURVEY_CONDITION}", survey.key
    ).fetchone()
    totals: dict[str, dict[str, Any]] = {}
    for increments in map(_compute_band_increments, _iter_bands(db, survey)):
        for class_key, increment in increments.items():
            total = totals.setdefault(class_key, {})
            for column, value in increment.items():
                total[column] = value + (total.get(column, 0) if _is_additive(column) else 0)
    for class_key in sorted(totals, key=lambda key: (key == "all", key)):
        yield {"survey_fid": survey_fid, "revision": revision, "class": class_key} | totals[
            class_key
        ]
