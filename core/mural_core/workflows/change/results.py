"""The result types of a comparison, and their descriptions for reports."""

import json
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from mural_core.base.i18n import LocalizedText, localize, localize_class_name
from mural_core.base.table_format import Row, format_number
from mural_core.catalog.surveys import Survey

CHANGE_LABELS = {
    "new": localize("New", _context="change"),
    "grown": localize("Grown"),
    "unchanged": localize("Unchanged"),
    "no_longer_seen": localize("No longer seen"),
    "missed": localize("Not mapped again"),
}
CHANGE_COLUMNS = (
    "wall", "earlier", "survey", "class", "change", "count", "area_m2", "area_px", "percent",
)  # fmt: skip
# The columns of `comparisons` that CSV and JSON output repeats in every row.
METRIC_COLUMNS = (
    "tie_points", "residual_px", "residual_mm", "least_growth_px", "least_growth_mm",
    "least_area_px", "least_area_mm2", "least_contrast", "compared_px", "compared_m2",
)  # fmt: skip
OUTDATED_WARNING = localize(
    "The comparison is outdated because a survey was edited. Compare the surveys again."
)


@dataclass(frozen=True)
class DetectedChanges:
    """A comparison before it is stored. Geometries are in pixels of the later mosaic.

    Attributes:
        common_region_px: The intersection of the two surveyed areas.
        metrics: Values for columns of the `comparisons` table.
        changes: The `uid`, `class` and `change` of each of `geometries_px`.
        links: The (earlier uid, later uid) of matched findings.
    """

    earlier: Survey
    later: Survey
    common_region_px: shapely.Geometry
    metrics: dict[str, Any]
    changes: list[dict[str, str]]
    geometries_px: np.ndarray
    links: list[tuple[str, str]]
    warnings: list[LocalizedText]


@dataclass(frozen=True)
class StoredComparison:
    """A comparison as the catalog holds it.

    Attributes:
        attributes: Its row of `comparisons`, without the geometry.
        common_region_blob: That geometry, as a GeoPackage blob.
        totals: Its totals by class and kind of change, with `CHANGE_COLUMNS`.
        changes: Its rows of `changes`.
        classes: The catalog's damage classes, by key.
    """

    attributes: dict[str, Any]
    common_region_blob: bytes
    totals: list[Row]
    changes: list[sqlite3.Row]
    classes: dict[str, dict[str, Any]]

    def localize_totals(self, language: str, separator: str = " ") -> list[Row]:
        """Return `totals` with the display names `name` (of the class) and `change_name`."""
        return [
            row
            | {
                "name": localize_class_name(row["class"], self.classes).render(language, separator),
                "change_name": CHANGE_LABELS[row["change"]].render(language, separator),
            }
            for row in self.totals
        ]

    def prefix_note(self, note: LocalizedText) -> LocalizedText:
        """Return `note` preceded by the wall and the two dates."""
        return localize(
            "{wall}, {earlier} to {later}: {note}",
            wall=self.attributes["wall"],
            earlier=self.attributes["earlier"],
            later=self.attributes["survey"],
            note=note,
        )

    def get_notes(self) -> list[LocalizedText]:
        """Return the warnings and the precision, or only a warning if the result is outdated."""
        if self.attributes["outdated"]:
            return [OUTDATED_WARNING]
        return self.get_warnings() + self.describe_precision()

    def get_warnings(self) -> list[LocalizedText]:
        stored_pairs = json.loads(self.attributes["remarks"])
        warnings = [LocalizedText.from_names(english, chinese) for english, chinese in stored_pairs]
        if unreviewed_count := self.attributes["unreviewed"]:
            warning = localize(
                "{count} of the findings compared are a model's proposals, not reviewed.",
                count=unreviewed_count,
            )
            warnings.insert(0, warning)
        return warnings

    def describe_precision(self) -> list[LocalizedText]:
        """Describe the registration residual and the detection limits."""
        return [
            localize(
                "Registered on {point_count} points, with a residual of {residual}. Compared "
                "within the intersection of the surveyed areas: {area}.",
                point_count=self.attributes["tie_points"],
                residual=self._format_metric("residual", "mm", _format_two_significant_digits),
                area=self._format_metric("compared", "m2", format_number),
            ),
            localize(
                "Detection limits: growth {growth}, area {area}, contrast {contrast:.0f}/255.",
                growth=self._format_metric("least_growth", "mm", _format_two_significant_digits),
                area=self._format_metric("least_area", "mm2", _format_two_significant_digits),
                contrast=self.attributes["least_contrast"],
            ),
        ]

    def _format_metric(self, name: str, unit: str, format_value: Callable[[float], str]) -> str:
        """Format the column `{name}_{unit}`, or `{name}_px` if the wall has no scale."""
        if self.attributes[f"{name}_{unit}"] is None:
            unit = "px"
        return f"{format_value(self.attributes[f'{name}_{unit}'])} {unit.replace('2', '²')}"


def _format_two_significant_digits(value: float) -> str:
    return np.format_float_positional(value, 2, fractional=False, trim="-")
