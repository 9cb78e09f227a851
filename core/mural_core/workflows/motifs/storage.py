"""Reading the motifs of a catalog."""

import logging
import sqlite3
from dataclasses import dataclass
from pathlib import Path

import shapely

from mural_core.base.errors import log_note
from mural_core.base.i18n import LocalizedText, localize, localize_class_name
from mural_core.catalog import connection
from mural_core.catalog.schema.tables import ACTIVE_CONDITION
from mural_core.catalog.surveys import Survey, read_outlines
from mural_core.workflows.motifs.classes import read_motif_classes

logger = logging.getLogger(__name__)

_MODEL_LABEL_SQL = (
    "(SELECT model || ' (' || substr(model_sha256, 1, 8) || ')' "
    "FROM motif_runs WHERE motif_runs.fid = run)"
)


@dataclass(frozen=True)
class Motif:
    """A proposed or accepted motif, with the name, colour and weight of its class.

    Attributes:
        model: The name and checksum prefix of the model that proposed it, if any.
    """

    uid: str
    class_key: str
    name: LocalizedText
    colour: str | None
    weight: float
    status: str
    confidence: float | None
    model: str | None
    box_px: shapely.Geometry


def read_motifs(db: sqlite3.Connection, survey: Survey) -> list[Motif]:
    """Return the proposed and accepted motifs of `survey` that have a nonzero area."""
    columns = f"class, status, confidence, {_MODEL_LABEL_SQL} AS model"
    rows, boxes_px = read_outlines(db, survey, columns, ACTIVE_CONDITION, "motifs")
    classes = read_motif_classes(db) if rows else {}
    return [
        Motif(
            uid=row["uid"],
            class_key=(class_key := row["class"] or "unclassified"),
            name=localize_class_name(class_key, classes),
            colour=classes[class_key]["colour"],
            weight=classes[class_key]["weight"],
            status=row["status"],
            confidence=row["confidence"],
            model=row["model"],
            box_px=box_px,
        )
        for row, box_px in zip(rows, boxes_px, strict=True)
        if box_px.area
    ]


def log_orphan_motifs(catalog: Path) -> None:
    """Log a note if any motif's wall and survey are not in the `surveys` table."""
    with connection.read_transaction(catalog) as db:
        orphans = db.execute(
            f"SELECT fid FROM motifs WHERE {ACTIVE_CONDITION} AND NOT EXISTS "
            "(SELECT 1 FROM surveys WHERE wall = motifs.wall AND survey = motifs.survey)"
        ).fetchall()
    if orphans:
        note = localize(
            "{count} motif(s) in {catalog} have no known wall or survey and are excluded (the "
            "first is fid {fid}). Set their wall.",
            count=len(orphans),
            catalog=catalog.name,
            fid=orphans[0]["fid"],
        )
        log_note(logger, "orphan_motifs", note)
