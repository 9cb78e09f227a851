"""Assigning a site's mosaics to one catalog per cave, and rejecting duplicates."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mural_core.base.errors import MuralError
from mural_core.base.i18n import LocalizedText, localize
from mural_core.base.parsing import normalize_site_name, parse_date
from mural_core.catalog.connection import read_transaction
from mural_core.catalog.portable.names import normalize_name
from mural_core.catalog.survey_assignment import SurveyRequest
from mural_core.catalog.survey_writer import sanitize_file_stem
from mural_core.workflows.survey.manifest import ManifestEntry


class SiteLayout:
    """Assigns entries to catalogs in `directory`. `defaults` supplies the options they omit."""

    def __init__(self, directory: Path, defaults: SurveyRequest) -> None:
        self._directory, self._defaults = directory, defaults
        self._location_by_survey: dict[tuple, LocalizedText | str] = {}
        self._location_by_mosaic: dict[Path, LocalizedText | str] = {}
        self._catalog_by_cave: dict[tuple[str, str], tuple[Path, str]] = {}
        self._catalog_by_fingerprint: dict[str, Path] = {}
        for catalog in sorted(directory.glob("[!.]*.gpkg")):
            with suppress(MuralError):  # reported if an entry belongs to it
                self._index_catalog(catalog)

    def assign_entry(self, entry: ManifestEntry) -> tuple[Path, Path, SurveyRequest]:
        """Return the mosaic, the catalog and the complete request of `entry`.

        Raises:
            MuralError: It is incomplete or ambiguous, or duplicates an earlier entry.
        """
        if not entry.mosaic or not entry.request.cave:
            column = "cave" if entry.mosaic else "mosaic"
            text = localize("Column '{column}' is empty.", column=column)
            raise MuralError("manifest_cell_empty", text)
        if entry.ambiguous_fields:
            text = localize(
                "Columns 'cave' and '{column}' are empty, and the second may be a merged cell. "
                "Write its value in this row, or write the cave to use the default.",
                column=entry.ambiguous_fields[0].replace("_", " "),
            )
            raise MuralError("manifest_cell_ambiguous", text)
        catalog, cave = self.resolve_catalog(entry)
        request = replace(self._apply_defaults(entry.request), cave=cave)
        wall = normalize_name(request.wall or entry.mosaic.stem)
        survey_key = catalog, wall, request.survey and parse_date(request.survey)
        first_location = self._location_by_survey.setdefault(survey_key, entry.location)
        if first_location != entry.location:
            text = localize(
                "The wall and date duplicate those of {location}. Change or remove one.",
                location=first_location,
            )
            raise MuralError("manifest_duplicate_survey", text)
        first_location = self._location_by_mosaic.setdefault(entry.mosaic.resolve(), entry.location)
        if first_location != entry.location:
            text = localize(
                "The mosaic duplicates that of {location}. Change or remove one.",
                location=first_location,
            )
            raise MuralError("manifest_duplicate_mosaic", text)
        return entry.mosaic, catalog, request

    def resolve_catalog(self, entry: ManifestEntry) -> tuple[Path, str]:
        """Return the catalog of the entry's cave, and the cave's name as that catalog spells it."""
        site, cave = entry.request.site or self._defaults.site, entry.request.cave or ""
        default = self._get_default_path(site, cave), cave
        return self._catalog_by_cave.setdefault(_get_cave_key(site, cave), default)

    def check_unused_by_other_caves(self, mosaic: Path, fingerprint: str, catalog: Path) -> None:
        """Raise `MuralError` if a catalog other than `catalog` has a mosaic with `fingerprint`."""
        if (other := self._catalog_by_fingerprint.get(fingerprint, catalog)) != catalog:
            text = localize(
                "{path} is a copy of a mosaic in {catalog}, and would be counted twice. Remove the "
                "copy, or delete that survey from its catalog.",
                path=mosaic,
                catalog=other,
            )
            raise MuralError("mosaic_in_other_cave", text)

    def register_mosaic(self, fingerprint: str, catalog: Path) -> None:
        self._catalog_by_fingerprint[fingerprint] = catalog

    def _index_catalog(self, catalog: Path) -> None:
        with read_transaction(catalog) as db:
            site, cave = db.execute("SELECT site, cave FROM cave").fetchone()
            fingerprints = [row[0] for row in db.execute("SELECT fingerprint FROM surveys")]
        key = _get_cave_key(site, cave)
        # A backup under another name must not be selected as the cave's catalog.
        if catalog == self._get_default_path(site, cave) or key not in self._catalog_by_cave:
            self._catalog_by_cave[key] = catalog, cave
        self._catalog_by_fingerprint |= dict.fromkeys(fingerprints, catalog)

    def _get_default_path(self, site: str | None, cave: str) -> Path:
        name = "-".join(filter(None, (normalize_site_name(site or ""), cave)))
        return self._directory / f"{sanitize_file_stem(normalize_name(name))}.gpkg"

    def _apply_defaults(self, request: SurveyRequest) -> SurveyRequest:
        # An entry's scale, whether a pixel size or a unit, replaces both kinds of default scale.
        scale = request if request.pixel_size or request.units else self._defaults
        return replace(
            scale,
            site=request.site or self._defaults.site,
            wall=request.wall,
            survey=request.survey or self._defaults.survey,
            allow_overwritten=False,
        )


def _get_cave_key(site: str | None, cave: str) -> tuple[str, str]:
    """Return a key that is equal for 20, 020 and 20.0, which a spreadsheet does not distinguish."""
    cave_key = re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", normalize_name(cave))
    return normalize_name(normalize_site_name(site or "")), cave_key
