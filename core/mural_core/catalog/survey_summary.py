"""The description of a survey that commands return after they change it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mural_core.catalog.connection import read_transaction
from mural_core.catalog.portable.database import SURVEY_CONDITION, resolve_stored_path
from mural_core.catalog.portable.editing import ClassRow, read_classes


@dataclass(frozen=True)
class SurveySummary:
    """A survey's identity, mosaic and finding counts.

    Attributes:
        survey: The ISO date.
        catalog: The absolute path of the catalog.
        mosaic: The raster to display under the findings: the VRT if there is one.
        counts: The number of proposed and accepted findings, by class key.
        box_count: How many of those are boxes rather than outlines.
        classes: The rows of the catalog's `classes` table.
    """

    wall: str
    survey: str
    catalog: Path
    site: str | None
    cave: str
    mosaic: Path
    is_scaled: bool
    counts: dict[str, int]
    box_count: int
    classes: list[ClassRow]

    def to_json(self) -> dict[str, Any]:
        """Return the fields of a JSON `result` event."""
        return {
            "wall": self.wall,
            "survey": self.survey,
            "catalog": str(self.catalog),
            "site": self.site,
            "cave": self.cave,
            "mosaic": str(self.mosaic),
            "scaled": self.is_scaled,
            "counts": self.counts,
            "boxes": self.box_count,
            "classes": self.classes,
        }


def read_survey_summary(catalog: Path, key: dict[str, str]) -> SurveySummary:
    """Return the summary of the survey whose `Survey.key` is `key`, from its stored totals."""
    with read_transaction(catalog) as db:
        row = db.execute(
            "SELECT surveys.fid, site, cave, coalesce(placed_mosaic, mosaic) AS mosaic, "
            f"scale_source != 'none' AS is_scaled FROM surveys, cave WHERE {SURVEY_CONDITION}",
            key,
        ).fetchone()
        totals = db.execute(
            "SELECT * FROM totals WHERE survey_fid = ? AND class != 'all'", (row["fid"],)
        ).fetchall()
        return SurveySummary(
            wall=key["wall"],
            survey=key["survey"],
            catalog=catalog.resolve(),
            site=row["site"],
            cave=row["cave"],
            mosaic=resolve_stored_path(catalog, row["mosaic"]),
            is_scaled=bool(row["is_scaled"]),
            counts={total["class"]: total["count"] for total in totals},
            box_count=sum(total["boxes"] for total in totals),
            classes=read_classes(db),
        )
