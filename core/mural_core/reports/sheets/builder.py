"""Assembly of the sheet specification: which pages a cave has, and in which order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mural_core.base.constants import SOFTWARE_NAME
from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize, localize_site_name
from mural_core.base.progress import ProgressCallback
from mural_core.raster.georeferencing import WALL_FRAME
from mural_core.reports.labels import HEADINGS
from mural_core.reports.report_data import ReportData
from mural_core.reports.sheets.change import build_change_pages
from mural_core.reports.sheets.condition import build_condition_pages
from mural_core.reports.sheets.density import build_density_pages
from mural_core.reports.sheets.layers import LayerWriter
from mural_core.reports.sheets.map_scale import FrameSize
from mural_core.reports.sheets.motif_priorities import build_priority_pages
from mural_core.reports.sheets.pages import Page
from mural_core.reports.sheets.restoration import build_restoration_pages
from mural_core.reports.sheets.summary import build_contents_table, build_summary_pages
from mural_core.reports.sheets.wall_context import WallContext

# The kinds of sheet that a wall can have, in page order.
PAGE_BUILDERS: dict[str, Callable[[WallContext], Iterator[Page]]] = {
    "condition": build_condition_pages,
    "density": build_density_pages,
    "change": build_change_pages,
    "plate": build_restoration_pages,
    "motifs": build_priority_pages,
}
TITLE_BLOCK_CAPTIONS = (
    "site", "cave", "wall", "survey", "model", "scale", "sheet", "issued",
    "drawn", "checked", "approved", "person", "signature", "date", "key_plan",
)  # fmt: skip
MAX_LISTED_WALL_COUNT = 4


@dataclass(frozen=True)
class SheetSpecification:
    """Everything that the plugin needs to lay out a cave's sheets.

    Attributes:
        name: The site and the cave.
        layer_sources: See `LayerWriter.sources`.
        symbols: See `LayerWriter.symbols`.
    """

    name: str
    language: str
    layer_sources: dict[str, dict[str, Any]]
    symbols: dict[str, dict[str, Any]]
    pages: list[Page]

    def to_json(self) -> dict[str, Any]:
        """Serialize for the plugin, which reads these keys."""
        return {
            "name": self.name,
            "software": f"{SOFTWARE_NAME} {version('mural-survey')}",
            "crs": WALL_FRAME,
            "captions": {key: HEADINGS[key].render(self.language) for key in TITLE_BLOCK_CAPTIONS},
            "layers": self.layer_sources,
            "symbols": self.symbols,
            "pages": [page.to_json(self.language) for page in self.pages],
        }


def build_sheet_specification(
    report: ReportData,
    output_directory: Path,
    frame_sizes: list[FrameSize],
    kinds: Sequence[str],
    denominator: float | None,
    progress: ProgressCallback | None = None,
) -> SheetSpecification:
    """Write the layer files into the empty `output_directory`, and return the pages that use them.

    Args:
        frame_sizes: The available map frames. Each wall uses the one that fits it best.
        kinds: Keys of `PAGE_BUILDERS`, and `summary`.
        denominator: The N of the scale 1:N, or None to fit each wall on one sheet.

    Raises:
        MuralError: The scale needs too many sheets, or `kinds` yields no page.
    """
    completed_wall_count = 0

    def report_wall_progress(completed_count: int, total_count: int) -> None:
        if progress:
            percent = 100 * completed_count // total_count
            progress(100 * completed_wall_count + percent, 100 * len(report.walls))

    layer_writer = LayerWriter(output_directory, report_wall_progress)
    contexts = [
        WallContext(report, wall, layer_writer, frame_sizes, denominator) for wall in report.walls
    ]
    for context in contexts:
        _ = context.detail_layout  # raises for too many sheets before any layer is written
    pages = build_summary_pages(report, layer_writer) if "summary" in kinds else []
    for context in contexts:
        for kind, build_pages in PAGE_BUILDERS.items():
            if kind in kinds:
                pages.extend(build_pages(context))
        completed_wall_count += 1
    if not pages:
        raise MuralError(
            "no_sheets",
            localize(
                "None of the requested sheets can be created. A change sheet needs a current "
                "comparison, a before-and-after sheet a restored mosaic, and a priority sheet "
                "motifs."
            ),
        )
    if "summary" in kinds and (contents := build_contents_table(pages, report.language)).cells:
        pages[0] = replace(pages[0], legends=[contents])
    return SheetSpecification(
        name=" ".join(filter(None, (report.site, report.cave))),
        language=report.language,
        layer_sources=layer_writer.sources,
        symbols=layer_writer.symbols,
        pages=[
            replace(page, fields=_build_title_block(report, page, f"{number} / {len(pages)}"))
            for number, page in enumerate(pages, 1)
        ],
    )


def _build_title_block(report: ReportData, page: Page, sheet_number: str) -> dict[str, str]:
    """Return the cave's title block, overridden by the fields of `page`."""
    dates = sorted({wall.survey.survey for wall in report.walls})
    wall_names = [wall.survey.wall for wall in report.walls]
    if len(wall_names) > MAX_LISTED_WALL_COUNT:
        wall_names = [*wall_names[: MAX_LISTED_WALL_COUNT - 1], f"… ({len(wall_names)})"]
    models = dict.fromkeys(label for wall in report.walls for label in wall.model_labels)
    tile_name = page.fields.get("part")
    cave_fields = {
        "site": localize_site_name(report.site).render(report.language),
        "cave": report.cave,
        "wall": ", ".join(wall_names),
        "survey": " – ".join(dict.fromkeys((dates[0], dates[-1]))),
        "model": ", ".join(models),
        "scale": "",
        "sheet": f"{sheet_number} ({tile_name})" if tile_name else sheet_number,
        "issued": date.today().isoformat(),
    }
    return cave_fields | page.fields
