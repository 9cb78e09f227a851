"""QGIS layers and symbols for the `layers` and `symbols` of a sheet specification."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsBilinearRasterResampler,
    QgsCategorizedSymbolRenderer,
    QgsMapLayer,
    QgsPalLayerSettings,
    QgsRasterLayer,
    QgsRendererCategory,
    QgsSymbol,
    QgsTextBufferSettings,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)

from ....layers.renderers import create_area_renderer
from ....layers.symbols import create_centreline_symbol, create_finding_symbol
from .page_items import TRANSPARENT, create_fill_symbol
from .text_metrics import TextStyle

Spec = dict[str, Any]  # a JSON object from `mural draft`


def create_change_symbol(change: str) -> QgsSymbol:
    """Return the symbol for `change`. New and grown damage are distinguishable in greyscale."""
    if change == "new":
        return create_fill_symbol("#a80018", "#a80018", 0.45)
    if change == "grown":
        return create_fill_symbol("#f58200", "black", 0.35)
    if change == "no_longer_seen":
        return create_finding_symbol({"colour": "#0055c8", "symbol": "diagonal"}, "accepted")
    if change == "missed":
        return create_finding_symbol({"colour": "#505050"}, "proposed")
    return create_fill_symbol("255,255,255,90", "#606060", 0.15)


def create_symbol(symbol_spec: Spec) -> QgsSymbol:
    """Return a specification's symbol. Maps and legends both use this, so they always agree."""
    kind = symbol_spec["kind"]
    if kind == "change":
        return create_change_symbol(symbol_spec["change"])
    if kind == "tint":
        return create_fill_symbol(f"#d8{symbol_spec['colour'][1:]}", "#606060", 0.08)
    if kind == "filled":  # a dark outline over a white one is visible on any background
        symbol = create_fill_symbol(TRANSPARENT, "white", 0.25)
        dark_outline = create_fill_symbol(TRANSPARENT, "#b00020", 0.1)
        symbol.appendSymbolLayer(dark_outline.takeSymbolLayer(0))
        return symbol
    if kind == "tile":
        return create_fill_symbol(TRANSPARENT, "black", 0.3)
    if kind == "centreline":
        return create_centreline_symbol(symbol_spec, symbol_spec["status"])
    return create_finding_symbol(symbol_spec, symbol_spec["status"])


def open_sheet_layers(
    sheet_spec: Spec, directory: Path, fade_fraction: float
) -> dict[str, QgsMapLayer]:
    """Open the layer files in `directory`, keyed by file name.

    Args:
        fade_fraction: How much the mosaic under the findings is lightened, from 0 to 1.
    """
    return {
        name: _open_vector_layer(directory / name, layer_spec, sheet_spec["symbols"])
        if "symbols" in layer_spec
        else _open_raster_layer(directory / name, layer_spec, fade_fraction)
        for name, layer_spec in sheet_spec["layers"].items()
    }


def _open_raster_layer(path: Path, layer_spec: Spec, fade_fraction: float) -> QgsRasterLayer:
    layer = QgsRasterLayer(str(path), layer_spec["name"], "gdal")
    if layer_spec["fades"]:
        # Use brightness and contrast: layer opacity causes seam artefacts in PDF output.
        layer.brightnessFilter().setContrast(round(100 * ((1 - fade_fraction) ** 0.5 - 1)))
        layer.brightnessFilter().setBrightness(round(127.5 * fade_fraction))
    layer.resampleFilter().setZoomedInResampler(QgsBilinearRasterResampler())
    layer.resampleFilter().setZoomedOutResampler(QgsBilinearRasterResampler())
    return layer


def _open_vector_layer(path: Path, layer_spec: Spec, all_symbols: Spec) -> QgsVectorLayer:
    layer = QgsVectorLayer(str(path), layer_spec["name"], "ogr")
    symbol_specs = {key: all_symbols[key] for key in layer_spec["symbols"]}
    kinds = {spec["kind"] for spec in symbol_specs.values()}
    if "area" in kinds:
        layer.setRenderer(create_area_renderer())
    else:
        categories = [
            QgsRendererCategory(key, create_symbol(spec), spec["label"])
            for key, spec in symbol_specs.items()
        ]
        layer.setRenderer(QgsCategorizedSymbolRenderer("symbol", categories))
    if "tile" in kinds:
        layer.setLabeling(_create_tile_labeling())
        layer.setLabelsEnabled(True)
    layer.setReadOnly(True)
    return layer


def _create_tile_labeling() -> QgsVectorLayerSimpleLabeling:
    text_buffer = QgsTextBufferSettings()
    text_buffer.setEnabled(True)
    text_buffer.setSize(0.7)
    text_format = TextStyle(9, is_bold=True).create_text_format()
    text_format.setBuffer(text_buffer)
    settings = QgsPalLayerSettings()
    settings.fieldName, settings.placement = "name", QgsPalLayerSettings.Placement.OverPoint
    settings.setFormat(text_format)
    return QgsVectorLayerSimpleLabeling(settings)
