"""The state that all sheets of one wall share: its layout, base layers and title block."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from mural_core.base.i18n import LocalizedText, localize
from mural_core.catalog.planar_transform import PlanarTransform, compute_planar_transform
from mural_core.catalog.surveys import open_surveyed_mosaic
from mural_core.raster.mosaic import Mosaic
from mural_core.reports.labels import HEADINGS, NOT_TO_SCALE_WARNING
from mural_core.reports.report_data import ReportData, WallData
from mural_core.reports.sheets.layers import LayerWriter
from mural_core.reports.sheets.map_scale import (
    Bounds,
    FrameSize,
    MapLayout,
    choose_map_layout,
    format_scale,
    round_up_to_step,
)
from mural_core.reports.sheets.pages import Page, PageMap

# Lengths on paper.
MIN_GRID_INTERVAL_MM = 35
SIMPLIFY_TOLERANCE_MM = 0.02
PRINTED_PIXEL_MM = 25.4 / 300


@dataclass(frozen=True)
class WallContext:
    """Builds the pages of one wall. Each shared layer is written once, on first use."""

    report: ReportData
    wall: WallData
    layer_writer: LayerWriter
    frame_sizes: list[FrameSize]
    requested_denominator: float | None

    @cached_property
    def transform(self) -> PlanarTransform:
        return compute_planar_transform(self.wall.survey)

    @cached_property
    def region(self) -> shapely.Geometry:
        """The surveyed area in planar coordinates, or the mosaic's extent if that area is empty."""
        region_px = self.wall.findings.region or shapely.box(0, 0, *self.wall.survey.size_px)
        return self.transform.project_geometries(np.array([region_px]))[0]

    @cached_property
    def detail_layout(self) -> MapLayout:
        """The layout at the requested scale, which may have several sheets."""
        return choose_map_layout(
            self.region, self.frame_sizes, self.requested_denominator, self.transform.is_true_scale
        )

    @cached_property
    def overview_layout(self) -> MapLayout:
        """The layout of the wall on one sheet."""
        if len(self.detail_layout.tiles) == 1:
            return self.detail_layout
        return choose_map_layout(self.region, self.frame_sizes, None, self.transform.is_true_scale)

    def render_text(self, text: LocalizedText, separator: str = " ") -> str:
        return text.render(self.report.language, separator)

    def format_layer_title(self, text: LocalizedText) -> str:
        return f"{self.wall.survey.wall}: {self.render_text(text)}"

    def transform_for_print(self, geometries_px: np.ndarray) -> np.ndarray:
        """Transform to planar coordinates, and remove detail that is too small to print."""
        tolerance = self.detail_layout.convert_paper_mm(SIMPLIFY_TOLERANCE_MM)
        return shapely.simplify(self.transform.project_geometries(geometries_px), tolerance)

    def write_mosaic_layer(
        self, title: LocalizedText, mosaic: Mosaic, layout: MapLayout, is_fade_enabled: bool
    ) -> str:
        return self.layer_writer.write_raster_layer(
            self.format_layer_title(title),
            mosaic,
            self.transform.pixel_to_plane,
            layout.convert_paper_mm(PRINTED_PIXEL_MM),
            is_fade_enabled,
        )

    def write_base_layers(self, region: shapely.Geometry | None = None) -> list[str]:
        """Return a mask over everything outside `region` (the surveyed area), and the mosaic."""
        mask_key = self._surveyed_area_key if region is None else self._write_mask_layer(region)
        return [mask_key, self._mosaic_key]

    def create_page(
        self,
        title: LocalizedText,
        layout: MapLayout,
        warnings: list[LocalizedText],
        notes: list[LocalizedText],
    ) -> Page:
        """Return a page with this wall's title block and warnings, but no maps or legends."""
        survey, warnings = self.wall.survey, list(warnings)
        if self.transform.is_true_scale:
            scale, grid_interval_m = format_scale(layout.denominator), _choose_grid_interval(layout)
        else:
            scale, grid_interval_m = self.render_text(localize("Not to scale")), None
            warnings.append(NOT_TO_SCALE_WARNING)
        models = ", ".join(self.wall.model_labels)
        model = models or self.render_text(localize("None (mapped manually)"))
        return Page(
            title,
            fields={"wall": survey.wall, "survey": survey.survey, "model": model, "scale": scale},
            frame_index=layout.frame_index,
            warnings=warnings,
            notes=notes,
            denominator=layout.denominator,
            grid_interval_m=grid_interval_m,
        )

    def iter_map_pages(
        self, page: Page, layer_keys: list[str], allow_split: bool = True
    ) -> Iterator[Page]:
        """Yield `page` with a map of the whole wall, then one page per tile if it is split."""
        (extent,) = self.overview_layout.tiles.values()
        notes = [*page.notes, localize("The dash-dot line bounds the surveyed area.")]
        if self.transform.is_true_scale:
            notes.append(localize("Grid in metres."))
        layout = self.detail_layout
        if layout is self.overview_layout or not allow_split:
            yield replace(page, notes=notes, maps=[PageMap(layer_keys, extent)])
            return
        index_key, index_extent = self._sheet_index
        yield replace(page, notes=notes, maps=[PageMap([index_key, *layer_keys], extent)])
        split_note = localize("Quantities refer to the whole wall. Neighbouring sheets overlap.")
        for tile_name, bounds in layout.tiles.items():
            yield replace(
                page,
                frame_index=layout.frame_index,
                fields=page.fields | {"scale": format_scale(layout.denominator), "part": tile_name},
                notes=[*notes, split_note],
                denominator=layout.denominator,
                grid_interval_m=_choose_grid_interval(layout),
                maps=[PageMap(layer_keys, bounds)],
                key_plan=PageMap([index_key, self._mosaic_key], index_extent),
            )

    @cached_property
    def _mosaic_key(self) -> str:
        with open_surveyed_mosaic(self.report.catalog, self.wall.survey) as mosaic:
            return self.write_mosaic_layer(
                HEADINGS["mosaic"], mosaic, self.detail_layout, is_fade_enabled=True
            )

    @cached_property
    def _surveyed_area_key(self) -> str:
        return self._write_mask_layer(self.region)

    @cached_property
    def _sheet_index(self) -> tuple[str, Bounds]:
        """The key and the extent of the layer with the outline and name of each sheet."""
        tiles, title = self.detail_layout.tiles, HEADINGS["key_plan"]
        boxes = shapely.box(*np.transpose(list(tiles.values())))
        symbol_keys = [self.layer_writer.add_symbol("tile", self.render_text(title))] * len(tiles)
        key = self.layer_writer.write_vector_layer(
            self.format_layer_title(title), boxes, symbol_keys, name=list(tiles)
        )
        return key, tuple(shapely.total_bounds(boxes).tolist())

    def _write_mask_layer(self, region: shapely.Geometry) -> str:
        title = localize("Surveyed area")
        symbol_key = self.layer_writer.add_symbol("area", self.render_text(title))
        return self.layer_writer.write_vector_layer(
            self.format_layer_title(title), np.array([region]), [symbol_key]
        )


def _choose_grid_interval(layout: MapLayout) -> float:
    return round_up_to_step(layout.convert_paper_mm(MIN_GRID_INTERVAL_MM))
