"""The layer files of the sheets: a snapshot of each wall in planar coordinates, in metres.

The snapshot keeps a sheet's map consistent with its legend after later edits to the catalog.
"""

import warnings
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from mural_core.base.progress import ProgressCallback
from mural_core.geometry.operations import convert_to_multipolygons
from mural_core.raster.georeferencing import WALL_FRAME
from mural_core.raster.mosaic import Mosaic

STRIP_HEIGHT_PX = 256
MIN_SIZE_FOR_OVERVIEWS_PX = 8000
_GEOTIFF_PROFILE = {
    "count": 4,
    "dtype": "uint8",
    "crs": WALL_FRAME,
    "tiled": True,
    "compress": "deflate",
    "zlevel": 1,
    "predictor": 2,
    "photometric": "RGB",
    "alpha": "YES",
    "bigtiff": "IF_SAFER",
}


class LayerWriter:
    """Writes layer files into a directory, and collects what the plugin needs to style them.

    Attributes:
        sources: The properties of each layer by key, which is its file name.
        symbols: The definition of each value of the vector layers' field `symbol`.
    """

    def __init__(self, output_directory: Path, progress: ProgressCallback) -> None:
        self._output_directory, self._progress = output_directory, progress
        self.sources: dict[str, dict[str, Any]] = {}
        self.symbols: dict[str, dict[str, Any]] = {}

    def add_symbol(self, kind: str, label: str, **properties: Any) -> str:
        """Return the key of a symbol, reusing an equal one. The plugin draws it by its `kind`."""
        symbol = {"kind": kind, "label": label, **properties}
        existing_keys = (key for key, existing in self.symbols.items() if existing == symbol)
        key = next(existing_keys, f"s{len(self.symbols) + 1}")
        self.symbols[key] = symbol
        return key

    def write_vector_layer(
        self, title: str, geometries: np.ndarray, symbol_keys: list[str], **columns: Any
    ) -> str:
        """Write polygons or lines with one symbol each, and return the layer's key."""
        # Clipping leaves degenerate points and lines, and a layer has a single geometry type.
        if shapely.area(geometries).any():
            geometries = convert_to_multipolygons(geometries)
        else:
            geometries = shapely.line_merge(geometries)
        attributes = {"symbol": np.array(symbol_keys, object), **columns}
        frame = geopandas.GeoDataFrame(attributes, geometry=list(geometries), crs=WALL_FRAME)
        key = self._add_source("fgb", {"name": title, "symbols": sorted(set(symbol_keys))})
        # Large features come first, so small ones are drawn on top. An index would reorder them.
        frame = frame.iloc[np.argsort(-shapely.area(geometries), kind="stable")]
        frame.to_file(self._output_directory / key, promote_to_multi=True, SPATIAL_INDEX="NO")
        return key

    def write_raster_layer(
        self,
        title: str,
        mosaic: Mosaic,
        pixel_to_plane: Affine,
        printed_pixel_size: float,
        is_fade_enabled: bool,
    ) -> str:
        """Write `mosaic` at about print resolution, and return the layer's key.

        QGIS would stop responding if it had to render a gigapixel original.

        Args:
            printed_pixel_size: The size of one printed dot, in planar units.
            is_fade_enabled: Whether the plugin's FADE parameter applies to the layer.
        """
        downsample_factor = max(int(printed_pixel_size / abs(pixel_to_plane.determinant) ** 0.5), 1)
        width, height = (
            max(round(size / downsample_factor), 1) for size in (mosaic.width, mosaic.height)
        )
        transform = pixel_to_plane @ Affine.scale(mosaic.width / width, mosaic.height / height)
        key = self._add_source("tif", {"name": title, "fades": is_fade_enabled})
        path = self._output_directory / key
        # The transform of an unscaled wall equals the default for an image with no georeferencing.
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            dataset = rasterio.open(
                path, "w", "GTiff", width, height, transform=transform, **_GEOTIFF_PROFILE
            )
        with dataset:
            for top in range(0, height, STRIP_HEIGHT_PX):
                bottom = min(top + STRIP_HEIGHT_PX, height)
                start, end = (round(row * mosaic.height / height) for row in (top, bottom))
                shape = (bottom - top, width) if downsample_factor > 1 else None
                strip = mosaic.read_window(Window(0, start, mosaic.width, end - start), shape)
                rgba = np.dstack([strip.rgb, strip.valid_mask * np.uint8(255)])
                dataset.write(rgba.transpose(2, 0, 1), window=Window(0, top, width, bottom - top))
                self._progress(bottom, height)
            if max(width, height) > MIN_SIZE_FOR_OVERVIEWS_PX:  # for the key plan of a split wall
                dataset.build_overviews([4, 16], Resampling.average)
        return key

    def _add_source(self, extension: str, properties: dict[str, Any]) -> str:
        key = f"{len(self.sources) + 1}.{extension}"
        self.sources[key] = properties
        return key
