"""Selection of the catalog findings that are inpainted."""

import logging
import re
import sqlite3
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from mural_core.base.errors import MuralError, log_note
from mural_core.base.i18n import localize
from mural_core.catalog.derived.wall_totals import read_vocabulary
from mural_core.catalog.filters import DEFAULT_FILTER, FindingFilter
from mural_core.catalog.schema.tables import ACTIVE_CONDITION, SURVEY_CONDITION
from mural_core.catalog.surveys import (
    Survey,
    read_outlines,
    read_surveyed_area_px,
    read_surveys,
    select_reported_surveys,
)
from mural_core.workflows.restoration.masks import (
    DEFAULT_DILATION_PX,
    EXCLUDED,
    HOLE,
    OutlineHoleSource,
)

logger = logging.getLogger(__name__)

OUTLINE_BATCH_SIZE = 2000


@dataclass(frozen=True)
class HoleFilter:
    """The findings to inpaint.

    Unless classes or uids are named, only classes of paint loss are inpainted. Detachment, soot
    or an old repair still shows original evidence, which inpainting would remove.

    Attributes:
        included: The walls, surveys and findings to consider.
        uids: If not empty, only these findings.
        excluded: Only its `classes` are used: they are never inpainted.
        dilation_px: None scales `DEFAULT_DILATION_PX` by the detection's downsample factor.
    """

    included: FindingFilter = DEFAULT_FILTER
    uids: frozenset[str] = frozenset()
    excluded: FindingFilter = DEFAULT_FILTER
    dilation_px: int | None = None

    def select_surveys(self, db: sqlite3.Connection) -> list[Survey]:
        """Return the surveys to restore.

        Raises:
            MuralError: A class is unknown, or a uid is not an active finding of those surveys.
        """
        self._check_classes(read_vocabulary(db))
        surveys = select_reported_surveys(db, self.included.wall, self.included.survey)
        if not self.uids:
            return surveys
        rows = db.execute(f"SELECT uid, wall, survey FROM damage WHERE {ACTIVE_CONDITION}")
        survey_key_by_uid = {
            uid: (wall, date)
            for uid, wall, date in rows
            if uid in self.uids
            and self.included.matches_wall(wall or "")
            and self.included.matches_date(date)
        }
        if missing_uids := self.uids - set(survey_key_by_uid):
            raise MuralError(
                "finding_not_restorable",
                localize(
                    "Finding {uid} is rejected, unsaved or on another wall. "
                    "Select proposed or accepted findings.",
                    uid=min(missing_uids),
                ),
            )
        survey_keys = set(survey_key_by_uid.values())
        return [
            survey for survey in read_surveys(db) if (survey.wall, survey.survey) in survey_keys
        ]

    def _check_classes(self, vocabulary: dict[str, dict]) -> None:
        keys_by_name = self.included.resolve_class_keys(vocabulary)
        keys_by_name |= self.excluded.resolve_class_keys(vocabulary)
        for name, keys in keys_by_name.items():
            if not keys:
                raise MuralError(
                    "restoration_class_not_found",
                    localize(
                        "The catalog has no class '{name}'. Its classes are: {classes}.",
                        name=name,
                        classes=", ".join(vocabulary),
                    ),
                )

    def read_holes(self, db: sqlite3.Connection, survey: Survey) -> tuple[OutlineHoleSource, str]:
        """Return the holes of `survey`, which the caller closes, and their description."""
        fids_by_label, counts = self._label_findings(db, survey)
        dilation_px = self.dilation_px
        if dilation_px is None:
            # Outlines from a downsampled mosaic are coarser by the same factor.
            dilation_px = round(DEFAULT_DILATION_PX * _read_downsample_factor(db, survey))
        holes = OutlineHoleSource(dilation_px, read_surveyed_area_px(db, survey))
        for label, fids in fids_by_label.items():
            for start in range(0, len(fids), OUTLINE_BATCH_SIZE):
                fid_list = ", ".join(map(str, fids[start : start + OUTLINE_BATCH_SIZE]))
                _, outlines_px = read_outlines(db, survey, "fid", f"fid IN ({fid_list})")
                holes.add_outlines(outlines_px, label)
        # A raster tag, so never translated. The restoration sheet parses its counts.
        summary = ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items())) or "none"
        return holes, f"findings of {survey.label} ({summary}), grown by {dilation_px} px"

    def _label_findings(
        self, db: sqlite3.Connection, survey: Survey
    ) -> tuple[dict[int, list[int]], Counter[str]]:
        """Return the fids by pixel label, and the number of holes by "status class"."""
        vocabulary = read_vocabulary(db)
        loss_classes = {key for key, row in vocabulary.items() if row["model_class"]} | {"scratch"}
        condition = self.included.build_condition(db, vocabulary, "class")
        if self.excluded.classes:
            condition += f" AND ({self.excluded.build_condition(db, vocabulary, 'class')}) IS NOT 1"
        rows = db.execute(
            f"SELECT fid, uid, class, status, shape, {condition} AS is_match FROM damage "
            f"WHERE {SURVEY_CONDITION} AND {ACTIVE_CONDITION}",
            survey.key,
        )
        fids_by_label: dict[int, list[int]] = {HOLE: [], EXCLUDED: []}
        counts, skipped_classes, box_count = Counter[str](), set(), 0
        for row in rows:
            is_match = row["is_match"] and (not self.uids or row["uid"] in self.uids)
            is_loss = row["class"] in loss_classes
            if is_match and (is_loss or self.uids or self.included.classes):
                fids_by_label[HOLE].append(row["fid"])
                counts[f"{row['status']} {row['class']}"] += 1
                box_count += row["shape"] == "box"
            elif is_loss:
                fids_by_label[EXCLUDED].append(row["fid"])
            elif is_match:
                skipped_classes.add(row["class"] or "NULL")
        if skipped_classes:
            message = localize(
                "These classes are not filled on {survey}: {classes}. To fill a class other than "
                "cracks, scratches and losses, name it.",
                survey=survey.label,
                classes=", ".join(sorted(skipped_classes)),
            )
            log_note(logger, "classes_not_filled", message)
        if box_count:
            message = localize(
                "{count} findings of {survey} are boxes, so their whole rectangles are filled.",
                count=box_count,
                survey=survey.label,
            )
            log_note(logger, "boxes_filled", message)
        return fids_by_label, counts


def _read_downsample_factor(db: sqlite3.Connection, survey: Survey) -> float:
    """Return the factor of the latest run on `survey` that recorded one, or 1."""
    factor = "json_extract(settings, '$.reduction')"
    query = f"SELECT {factor} FROM runs WHERE {SURVEY_CONDITION} AND {factor} ORDER BY fid DESC"
    return next(iter(db.execute(query, survey.key)), [1])[0]


def read_uid_file(path: Path) -> frozenset[str]:
    """Read uids from UTF-8 or UTF-16 text, as Notepad, PowerShell or a spreadsheet saves it.

    Raises:
        MuralError: The file contains no uid.
    """
    content = path.read_bytes()
    is_utf16 = content[:2] in (b"\xff\xfe", b"\xfe\xff")
    text = content.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
    if not (uids := frozenset(re.findall(r"[^\s\"',;]+", text)) - {"uid"}):
        raise MuralError(
            "empty_uid_file",
            localize("{path} contains no uid. Write one uid per line.", path=path),
        )
    return uids
