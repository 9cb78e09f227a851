"""The mosaic reader: converts any supported raster to windows of sRGB with a validity mask."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine
from rasterio.io import DatasetReader
from rasterio.windows import Window, subdivide

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.paths import check_path_encoding
from mural_core.geometry.operations import apply_affine
from mural_core.raster.decoding.datasets import GDAL_OPTIONS, RasterHeader, open_dataset
from mural_core.raster.decoding.profiles import InvalidProfileError
from mural_core.raster.decoding.reader import RasterReader
from mural_core.raster.decoding.vrt_sources import read_vrt_header
from mural_core.raster.identity.files import compute_file_fingerprint
from mural_core.raster.image import FILL_VALUE as FILL_VALUE
from mural_core.raster.image import (
    SPOOL_TILE_PX,
    ImageSpool,
    compute_downsampled_length,
    create_image,
    downsample_image,
    resample_image,
)
from mural_core.raster.image import ImageData as ImageData
from mural_core.raster.orientation import UPRIGHT
from mural_core.raster.surround import Surround

MAX_DIMENSION_PX = 500_000
MAX_PIXEL_COUNT = 100 * 10**9
MAX_BAND_COUNT = 16
# Identifies a restored raster or its mask, neither of which may be surveyed.
RECONSTRUCTION_TAG, RECONSTRUCTION_TAG_VALUE = "MURAL_SURVEY_CONTENT", "virtual reconstruction"
ROWS_PER_READ = 256


class Mosaic:
    """An open mosaic, or a view of one.

    A mosaic's pixels are those that the file stores, as in a GIS, and findings refer to them. A
    view applies, in this order: a crop, the removal of the surround, the file's orientation, and
    downsampling.

    Attributes:
        width: The width of the view in pixels; likewise `height`.
        downsample_factor: The number of file pixels per pixel, along each axis.
        orientation: What makes the file's pixels upright.
        surround: Shared by all views, so that it is searched for only once.
    """

    def __init__(
        self, path: Path, dataset: DatasetReader, header: RasterHeader | None = None
    ) -> None:
        _check_dimensions(path, dataset)
        self.path, self.dataset = path, dataset
        self.reader = RasterReader(path, dataset, header or RasterHeader())
        self.orientation = self.reader.header.orientation
        self.width, self.height = dataset.width, dataset.height
        self.downsample_factor: float = 1
        self._file_extent = Window(0, 0, self.width, self.height)
        self._applied_orientation = UPRIGHT
        self.surround, self._is_surround_removed = Surround(self.reader), False
        self._spool: ImageSpool | None = None

    @property
    def is_reconstruction(self) -> bool:
        return self.dataset.tags().get(RECONSTRUCTION_TAG, "").startswith(RECONSTRUCTION_TAG_VALUE)

    def read_window(self, window: Window, shape: tuple[int, int] | None = None) -> ImageData:
        """Read a window that lies within the view, resampled to `shape` (H, W) if given.

        Raises:
            MuralError: The file is truncated or corrupt.
        """
        factor = self.downsample_factor
        if factor == 1 and not shape:
            return self._read_full_resolution(window)
        width, height = self._applied_orientation.orient_size(self._extent_size_px)
        left, top = window.col_off * factor, window.row_off * factor
        right = min((window.col_off + window.width) * factor, width)
        bottom = min((window.row_off + window.height) * factor, height)
        if not shape:
            rows = np.arange(window.row_off, window.row_off + window.height + 1) * factor
            columns = np.arange(window.col_off, window.col_off + window.width + 1) * factor
            return self._read_cells(rows.clip(0, height), columns.clip(0, width), factor % 1 == 0)
        is_plain = self._applied_orientation == UPRIGHT and not self._is_surround_removed
        if is_plain and not self.reader.encoding.model.is_lab:  # GDAL can use the overviews
            file_window = Window(left, top, right - left, bottom - top)
            return self.reader.read_window(self._to_file_window(file_window), shape)
        rows, columns = (
            np.linspace(top, bottom, shape[0] + 1),
            np.linspace(left, right, shape[1] + 1),
        )
        return self._read_cells(rows, columns)

    def read_full_extent(self) -> ImageData:
        return self.read_window(Window(0, 0, self.width, self.height))

    def crop_to_window(self, window: Window) -> "Mosaic":
        """Return a view of `window`, with its origin at the window's top-left corner.

        This must precede the orientation and the downsampling.
        """
        assert self.downsample_factor == 1 and self._applied_orientation == UPRIGHT
        view = copy(self)
        view.width, view.height = int(window.width), int(window.height)
        view._file_extent = self._to_file_window(Window(*map(int, window.flatten())))
        return view

    def remove_surround(self) -> "Mosaic":
        """Return a view in which a uniform white or black surround is invalid."""
        view = copy(self)
        view._is_surround_removed = True
        return view

    def set_surround_runs(self, runs: np.ndarray) -> None:
        """Set the surround, which saves a pass over the file in order to read a part of it."""
        self.surround = Surround(self.reader, runs)

    def apply_orientation(self) -> "Mosaic":
        """Return an upright view. This must precede the downsampling."""
        view = copy(self)
        view._applied_orientation = self.orientation
        view.width, view.height = self.orientation.orient_size(self._extent_size_px)
        return view

    def downsample(self, factor: float) -> "Mosaic":
        """Return a view in which each pixel is the mean of a square of side `factor` >= 1."""
        view = copy(self)
        view.downsample_factor *= factor
        view.width, view.height = (
            compute_downsampled_length(length_px, view.downsample_factor)
            for length_px in self._applied_orientation.orient_size(self._extent_size_px)
        )
        return view

    def create_working_view(self, factor: float = 1) -> "Mosaic":
        """Return the input of a model: without the surround, upright, and downsampled."""
        return self.remove_surround().apply_orientation().downsample(factor)

    def transform_to_mosaic(self, geometries: np.ndarray, snap: bool = False) -> np.ndarray:
        """Transform from this view's pixels to those before its orientation and downsampling.

        Args:
            snap: Round to pixel corners, which measurement needs in order to be fast. Distinct
                integer coordinates remain distinct, so an outline along pixel edges stays valid.
        """
        orientation, factor = self._applied_orientation, self.downsample_factor
        if factor != 1:
            size_px = orientation.orient_size(self._extent_size_px)

            def scale_coordinates(xy: np.ndarray) -> np.ndarray:
                # The mosaic can end inside a downsampled pixel.
                return np.minimum(np.floor(xy * factor + 0.5) if snap else xy * factor, size_px)

            geometries = shapely.transform(geometries, scale_coordinates)
        if orientation != UPRIGHT:
            geometries = apply_affine(geometries, ~orientation.get_transform(self._extent_size_px))
        return geometries

    def transform_from_mosaic(self, geometries: np.ndarray) -> np.ndarray:
        """Invert `transform_to_mosaic`."""
        to_upright = self._applied_orientation.get_transform(self._extent_size_px)
        return apply_affine(geometries, Affine.scale(1 / self.downsample_factor) @ to_upright)

    def compute_fingerprint(self) -> str:
        """Return a digest of the file size and sampled content, which survives a move or copy."""
        return compute_file_fingerprint(self.path, is_vrt=self.dataset.driver == "VRT")

    @property
    def _extent_size_px(self) -> tuple[int, int]:
        return self._file_extent.width, self._file_extent.height

    def _to_file_window(self, window: Window) -> Window:
        left, top, width, height = window.flatten()
        extent = self._file_extent
        width, height = min(width, extent.width - left), min(height, extent.height - top)
        return Window(extent.col_off + left, extent.row_off + top, width, height)

    def _read_cells(
        self, row_edges: np.ndarray, column_edges: np.ndarray, is_integer_grid: bool = False
    ) -> ImageData:
        """Average a grid's cells, a few rows at a time: the full-resolution window can be huge."""
        left, right = math.floor(column_edges[0]), math.ceil(column_edges[-1])
        row_count = max(int(ROWS_PER_READ / np.diff(row_edges).max()), 1)
        chunks = []
        for start in range(0, len(row_edges) - 1, row_count):
            edges = row_edges[start : start + row_count + 1]
            top, bottom = math.floor(edges[0]), math.ceil(edges[-1])
            image = self._read_full_resolution(Window(left, top, right - left, bottom - top))
            if is_integer_grid:
                chunks.append(downsample_image(image, int(self.downsample_factor)))
            else:
                chunks.append(resample_image(image, edges - top, column_edges - left))
        return ImageData(
            np.vstack([chunk.rgb for chunk in chunks]),
            np.vstack([chunk.valid_mask for chunk in chunks]),
        )

    def _read_full_resolution(self, window: Window) -> ImageData:
        orientation = self._applied_orientation
        if orientation == UPRIGHT:
            return self._read_stored_pixels(window)
        upright_size_px = orientation.orient_size(self._extent_size_px)
        stored_window = orientation.invert().orient_window(window, upright_size_px)
        if self.reader.is_tiled:
            image = self._read_stored_pixels(stored_window)
        else:  # each upright row would decode the file again
            if self._spool is None:
                width, height = self._extent_size_px
                strips = subdivide(Window(0, 0, width, height), SPOOL_TILE_PX, width)
                self._spool = ImageSpool(map(self._read_stored_pixels, strips))
            image = self._spool.read_window(stored_window)
        return ImageData(*map(orientation.orient_array, (image.rgb, image.valid_mask)))

    def _read_stored_pixels(self, window: Window) -> ImageData:
        file_window = self._to_file_window(window)
        image = self.reader.read_window(file_window)
        if self._is_surround_removed:
            surround_mask = self.surround.compute_mask(image, file_window)
            if surround_mask is not None:
                return create_image(image.rgb, image.valid_mask & ~surround_mask)
        return image


def _check_dimensions(path: Path, dataset: DatasetReader) -> None:
    if not 0 < dataset.count <= MAX_BAND_COUNT:
        raise MuralError(
            "mosaic_band_count",
            localize(
                "{path} has {count} bands; a mosaic must have 1 to {max_count}. Export it as RGB.",
                path=path,
                count=dataset.count,
                max_count=MAX_BAND_COUNT,
            ),
        )
    if max(dataset.shape) > MAX_DIMENSION_PX or dataset.width * dataset.height > MAX_PIXEL_COUNT:
        raise MuralError(
            "mosaic_too_large",
            localize(
                "{path} is {width} x {height} pixels; the limits are {max_size} pixels per side "
                "and {max_gigapixels} gigapixels. Split it into several walls.",
                path=path,
                width=dataset.width,
                height=dataset.height,
                max_size=MAX_DIMENSION_PX,
                max_gigapixels=MAX_PIXEL_COUNT // 10**9,
            ),
        )


@contextmanager
def open_mosaic(path: Path) -> Iterator[Mosaic]:
    """Open a raster in any format that GDAL reads. Nothing is written to it or next to it.

    Raises:
        MuralError: The file or a source of it is missing, unreadable, too large, or not a colour
            or grey image.
    """
    check_path_encoding(path)
    if not path.is_file():
        raise MuralError(
            "mosaic_not_found",
            localize("The mosaic {path} does not exist. Check the path.", path=path),
        )
    with rasterio.Env(**GDAL_OPTIONS):
        dataset, header = open_dataset(path)
        with dataset:
            try:
                if dataset.driver == "VRT":
                    header = read_vrt_header(path, dataset)
                mosaic = Mosaic(path, dataset, header)
            except InvalidProfileError as error:
                raise MuralError(
                    "colour_profile_corrupt",
                    localize(
                        "The colour profile of {path} is corrupt. Assign the right profile in an "
                        "image editor, or export the mosaic as sRGB.",
                        path=path,
                    ),
                ) from error
            yield mosaic
