"""Detection, ranking and search of painted motifs."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from mural_core.api.arguments import (
    AnyPath,
    Date,
    Filters,
    Language,
    build_filter,
    to_date_text,
    to_path,
)
from mural_core.api.batch import BatchJob, BatchObserver, BatchResult, check_single_wall, run_batch
from mural_core.api.reports import TableResult
from mural_core.base.errors import log_note
from mural_core.base.i18n import localize
from mural_core.base.parsing import check_language
from mural_core.base.progress import ProgressCallback
from mural_core.base.table_format import build_table, format_number

if TYPE_CHECKING:
    from mural_core.workflows.motifs.detection import MotifDetectionResult

logger = logging.getLogger(__name__)

DEFAULT_MAX_THUMBNAIL_COUNT = 500
_SEARCH_DISPLAY_COLUMNS = [
    "site",
    "cave",
    "wall",
    "survey",
    "motif",
    "status",
    "confidence",
    "x",
    "y",
]


def detect_motifs(
    *images: AnyPath,
    catalog: AnyPath,
    site: str | None = None,
    cave: str | None = None,
    wall: str | None = None,
    survey: Date = None,
    pixel_size: str | None = None,
    units: str | None = None,
    model: AnyPath | None = None,
    confidence: float | None = None,
    resolution: str | None = None,
    observer: BatchObserver[MotifDetectionResult] | None = None,
) -> BatchResult[MotifDetectionResult]:
    """Detect motifs and store their boxes in a catalog.

    `site`, `cave`, `wall`, `survey`, `pixel_size` and `units` have the same meaning as in `detect`.

    Args:
        *images: One mosaic per wall. With none, the catalog's own mosaics are used.
        catalog: The cave's GeoPackage. It is created if it does not exist.
        model: An ONNX motif model. The default is the bundled DKR-YOLO.
        confidence: The minimum confidence of a proposal. The default is the model's.
        resolution: The pixel size of the finest pyramid level: a length, `2px` or `native`.
        observer: Receives the progress, result or failure of each mosaic as it occurs.

    Returns:
        A result or a failure for each mosaic. A failure does not stop the other mosaics.

    Raises:
        MuralError: `model` is not a motif model, or a wall or scale is given for several mosaics.
    """
    from mural_core.catalog.survey_assignment import SurveyRequest
    from mural_core.inference.options import DetectionOptions
    from mural_core.workflows.motifs.detection import (
        list_survey_mosaics,
        load_motif_model,
        run_motif_detection,
    )

    check_single_wall(wall, len(images))
    catalog_path = Path(catalog)
    request = SurveyRequest(site, cave, wall, to_date_text(survey), pixel_size, units)
    options = DetectionOptions(confidence=confidence, resolution=resolution)
    motif_model = load_motif_model(to_path(model))
    if images:
        inputs = [(Path(image), request) for image in images]
    else:
        inputs = list_survey_mosaics(catalog_path, request)
    jobs = [
        BatchJob(
            image.name,
            partial(run_motif_detection, image, catalog_path, image_request, motif_model, options),
        )
        for image, image_request in inputs
    ]
    return run_batch(jobs, observer, skip_reconstructions=len(jobs) > 1)


def prioritize_motifs(
    catalog: AnyPath,
    *,
    weights: Sequence[str] = (),
    language: Language = "en",
    **filters: Unpack[Filters],
) -> TableResult:
    """Rank a cave's motifs by the damage within them, highest priority first.

    Args:
        catalog: The cave's GeoPackage.
        weights: Class weights to store in the catalog first, each written as `face=12`.
        language: The language of names and notes.
        **filters: Which damage to include. `status="accepted"` also excludes unreviewed motifs.

    Raises:
        MuralError: A weight or a filter is invalid, or the cave has no complete survey.
    """
    from mural_core.reports.motifs.priority_table import (
        build_priority_table,
        select_display_columns,
    )
    from mural_core.reports.report_data import read_report_data
    from mural_core.workflows.motifs.classes import store_weights
    from mural_core.workflows.motifs.storage import log_orphan_motifs

    catalog_path, finding_filter = Path(catalog), build_filter(filters)
    if weights:
        store_weights(catalog_path, weights)
    priorities = build_priority_table(read_report_data(catalog_path, finding_filter, language))
    log_orphan_motifs(catalog_path)
    table = build_table(select_display_columns(priorities.rows), priorities.rows, format_number)
    notes = [note.render(language) for note in priorities.notes]
    return TableResult(priorities.columns, priorities.rows, replace(table, notes=notes))


def search_motifs(
    motif: str,
    *catalogs: AnyPath,
    site: str | None = None,
    accepted_only: bool = False,
    out: AnyPath | None = None,
    max_thumbnail_count: int = DEFAULT_MAX_THUMBNAIL_COUNT,
    include_thumbnails: bool = False,
    language: Language = "en",
    progress: ProgressCallback | None = None,
) -> TableResult:
    """List the motifs of one class: accepted ones first, then by descending confidence.

    Args:
        motif: A class key, or a class name in either language.
        *catalogs: Catalogs, or directories to search for catalogs.
        site: Include only the caves of this site.
        accepted_only: Exclude unreviewed proposals.
        out: Also write a gallery to this .html file.
        max_thumbnail_count: The number of leading matches that get a thumbnail.
        include_thumbnails: Add the key `thumbnail`, a base64 JPEG, to those rows.
        language: The language of names.
        progress: Called with the completed and the total number of thumbnails.

    Raises:
        MuralError: No catalog has the class or the site, or `out` must not be overwritten.
    """
    from mural_core.reports.motifs import gallery
    from mural_core.workflows.motifs.search import MATCH_COLUMNS, find_motif_matches

    check_language(language)
    if out:
        gallery.check_gallery_path(Path(out))
    matches = find_motif_matches(motif, [Path(path) for path in catalogs], site, accepted_only)
    rows = [match.to_row(language) for match in matches]
    if out or include_thumbnails:
        leading_matches = matches[:max_thumbnail_count]
        if len(leading_matches) < len(matches):
            _log_thumbnail_limit(max_thumbnail_count, len(matches))
        thumbnails = gallery.create_thumbnails(leading_matches, progress)
        if include_thumbnails:
            for row, thumbnail in zip(rows, thumbnails, strict=False):
                row["thumbnail"] = thumbnail
        if out:
            title = f"{' / '.join(filter(None, (motif, site)))}: {len(thumbnails)} / {len(matches)}"
            gallery.write_gallery(Path(out), title, leading_matches, thumbnails, language)
    table = build_table(_SEARCH_DISPLAY_COLUMNS, rows, "{:.10g}".format)
    return TableResult(list(MATCH_COLUMNS), rows, table)


def _log_thumbnail_limit(limit: int, match_count: int) -> None:
    log_note(
        logger,
        "thumbnail_limit",
        localize(
            "Only the first {limit} of {match_count} motifs have a thumbnail.",
            limit=limit,
            match_count=match_count,
        ),
        option_hint=localize("Set --most to raise the limit."),
    )
