"""Search for the motifs of one class in several catalogs."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mural_core.base.errors import MuralError, log_note
from mural_core.base.i18n import localize
from mural_core.base.parsing import normalize_site_name
from mural_core.base.table_format import Row
from mural_core.catalog import connection
from mural_core.catalog.portable.names import normalize_name
from mural_core.catalog.surveys import Survey, read_surveys
from mural_core.workflows.motifs.classes import (
    MotifClasses,
    create_unknown_class_error,
    find_class_keys,
    read_motif_classes,
)
from mural_core.workflows.motifs.storage import Motif, log_orphan_motifs, read_motifs

logger = logging.getLogger(__name__)

MATCH_COLUMNS = (
    "site", "cave", "wall", "survey", "class", "motif", "status", "confidence", "x", "y", "uid",
    "catalog",
)  # fmt: skip


@dataclass(frozen=True)
class MotifMatch:
    """A motif and its location."""

    catalog: Path
    site: str | None
    cave: str
    survey: Survey
    motif: Motif

    def to_row(self, language: str) -> Row:
        """Return `MATCH_COLUMNS`. `x` and `y` are the box centre in catalog coordinates."""
        motif = self.motif
        (centre,) = self.survey.georeference.transform_to_catalog(np.array([motif.box_px.centroid]))
        return {
            "site": self.site,
            "cave": self.cave,
            "wall": self.survey.wall,
            "survey": self.survey.survey,
            "class": motif.class_key,
            "motif": motif.name.render(language),
            "status": motif.status,
            "confidence": motif.confidence,
            "x": centre.x,
            "y": centre.y,
            "uid": motif.uid,
            "catalog": str(self.catalog),
        }


@dataclass(frozen=True)
class _CaveMotifs:
    site: str | None
    classes: MotifClasses
    motifs: list[MotifMatch]


def find_motif_matches(
    query: str, paths: list[Path], site: str | None = None, accepted_only: bool = False
) -> list[MotifMatch]:
    """Return the motifs of a class: accepted ones first, then by descending confidence.

    Args:
        query: A class key, or a class name in either language.
        paths: Catalogs, or directories to search for catalogs.

    Raises:
        MuralError: There is no catalog, or no catalog has `site` or the class.
    """
    caves = connection.map_catalogs(lambda path: _read_cave_motifs(path.resolve()), paths)
    if site:
        caves = _filter_by_site(caves, site)
    keys_by_cave = [find_class_keys(query, cave.classes) for cave in caves]
    if not any(keys_by_cave):
        raise create_unknown_class_error(query, caves[0].classes if caves else {})
    if empty_count := sum(not cave.motifs for cave in caves):
        log_note(
            logger,
            "no_motifs_in_caves",
            localize(
                "{empty_count} of {cave_count} cave(s) have no motifs yet.",
                empty_count=empty_count,
                cave_count=len(caves),
            ),
            option_hint=localize("Run mural motifs to detect them."),
        )
    matches = [
        match
        for class_keys, cave in zip(keys_by_cave, caves, strict=True)
        for match in cave.motifs
        if match.motif.class_key in class_keys
        and (match.motif.status == "accepted" or not accepted_only)
    ]
    return sorted(
        matches,
        key=lambda match: (match.motif.status != "accepted", -(match.motif.confidence or 1)),
    )


def _read_cave_motifs(catalog: Path) -> _CaveMotifs:
    """Read each wall's motifs from the newest of its surveys that has any."""
    log_orphan_motifs(catalog)
    with connection.read_transaction(catalog) as db:
        site, cave = db.execute("SELECT site, cave FROM cave").fetchone()
        site = site and normalize_site_name(site)
        matches: list[MotifMatch] = []
        visited_walls = set()
        for survey in reversed(read_surveys(db)):
            if survey.wall not in visited_walls and (motifs := read_motifs(db, survey)):
                visited_walls.add(survey.wall)
                matches += [MotifMatch(catalog, site, cave, survey, motif) for motif in motifs]
        return _CaveMotifs(site, read_motif_classes(db), matches)


def _filter_by_site(caves: list[_CaveMotifs], site: str) -> list[_CaveMotifs]:
    requested_site = normalize_name(normalize_site_name(site))
    selected = [cave for cave in caves if normalize_name(cave.site or "") == requested_site]
    if not selected:
        raise MuralError(
            "site_not_found",
            localize(
                "No catalog has site '{site}'. Their sites are: {sites}.",
                site=site,
                sites=", ".join(sorted({cave.site or "-" for cave in caves})),
            ),
        )
    return selected
