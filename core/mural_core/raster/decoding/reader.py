"""Reading windows of a file's stored pixels as 8-bit sRGB with a validity mask."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.raster.decoding.colour import ColourEncoding, ColourModel
from mural_core.raster.decoding.datasets import RasterHeader, format_root_cause
from mural_core.raster.decoding.profiles import get_colour_space, needs_conversion
from mural_core.raster.decoding.white_level import estimate_white_level
from mural_core.raster.image import ImageData, create_image

SAMPLE_SIZE_PX = 128
RGB_ROLES = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
# Written to copies, because a dark crop of a 16-bit image would be estimated to have fewer bits.
WHITE_LEVEL_TAG = "MURAL_SURVEY_WHITE_LEVEL"


class RasterReader:
    """Resolves the bands, bit depth, colour and validity of `dataset`.

    Attributes:
        icc_profile: The file's profile if it applies to the colour bands, even if it is sRGB.

    Raises:
        MuralError: The samples are not colours.
        InvalidProfileError: The colour profile is corrupt.
    """

    def __init__(self, path: Path, dataset: DatasetReader, header: RasterHeader) -> None:
        self.path, self.dataset, self.header = path, dataset, header
        roles = dataset.colorinterp
        alpha_indices = [index for index, role in enumerate(roles, 1) if role == ColorInterp.alpha]
        self._alpha_indices = alpha_indices[:1]
        self.encoding = self._resolve_bands()
        self.icc_profile, is_converted = self._resolve_profile()
        self.encoding = replace(
            self.encoding,
            white_level=self._resolve_white_level(is_converted),
            profile=self.icc_profile if is_converted else None,
        )

    @property
    def has_stored_mask(self) -> bool:
        flags = self.dataset.mask_flag_enums[self.encoding.band_indices[0] - 1]
        return MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags

    @property
    def is_tiled(self) -> bool:
        """Whether a window can be read without decoding the whole width of the rows above it."""
        return self.dataset.driver != "VRT" and self.dataset.block_shapes[0][1] < self.dataset.width

    def read_window(self, window: Window, shape: tuple[int, int] | None = None) -> ImageData:
        """Read `window`, resampled by GDAL to `shape` (H, W) if given.

        Raises:
            MuralError: The file is truncated or corrupt, or cannot be decoded in bounded memory.
        """
        bands, valid_mask = self._read_bands(window, shape)
        if self.encoding.palette is not None:
            valid_mask &= self.encoding.palette[bands[0], 3] > 0
        return create_image(self.encoding.decode_samples(bands), valid_mask)

    def _read_bands(
        self, window: Window, shape: tuple[int, int] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the raw colour bands of `window`, and their validity mask."""
        dataset, band_indices = self.dataset, self.encoding.band_indices
        can_average = shape is not None and self.encoding.palette is None
        try:
            all_bands = dataset.read(
                band_indices + self._alpha_indices,
                window=window,
                out_shape=shape,
                resampling=Resampling.average if can_average else Resampling.nearest,
            )
            bands = all_bands[: len(band_indices)]
            # GDAL's mask reflects only one of alpha, nodata and a stored mask, but files have
            # combinations of them.
            valid_mask = (
                all_bands[-1] > 0 if self._alpha_indices else np.ones(bands.shape[1:], bool)
            )
            if self.has_stored_mask:
                masks = dataset.read_masks(band_indices[0], window=window, out_shape=shape)
                valid_mask &= masks > 0
        except RasterioError as error:
            raise _build_read_error(self.path, format_root_cause(error)) from error
        if dataset.nodata is not None:
            # A pixel is nodata only if every band is: pure red has two zero bands and is valid.
            valid_mask &= (bands != dataset.nodata).any(0)
        if bands.dtype.kind == "f":
            valid_mask &= np.isfinite(bands).all(0)
        if (bounds_px := self.header.source_bounds_px) is not None:
            valid_mask &= _rasterize_bounds(bounds_px, window, valid_mask.shape)
        return bands, valid_mask

    def _resolve_bands(self) -> ColourEncoding:
        dataset, model = self.dataset, self.header.colour_model
        roles = dataset.colorinterp
        indices = [index for index in dataset.indexes if index not in self._alpha_indices] or [1]
        if roles[0] == ColorInterp.palette:
            palette, entries = np.zeros((65536, 4), np.uint8), dataset.colormap(1)
            palette[list(entries)] = list(entries.values())
            return ColourEncoding(ColourModel.RGB, [1], palette=palette)
        if model == ColourModel.CMYK:  # JPEG stores the complement of each ink
            return ColourEncoding(model, indices[:4], is_inverted=dataset.driver == "JPEG")
        if model == ColourModel.WHITE_IS_ZERO:
            return ColourEncoding(model, indices[:1], is_inverted=True)
        if set(RGB_ROLES) <= set(roles):
            return ColourEncoding(ColourModel.RGB, [roles.index(role) + 1 for role in RGB_ROLES])
        if len(indices) >= 3:
            return ColourEncoding(model or ColourModel.RGB, indices[:3])
        return ColourEncoding(ColourModel.GREY, indices[:1])

    def _resolve_profile(self) -> tuple[bytes | None, bool]:
        """Return the applicable profile, and whether it differs from sRGB."""
        profile, model = self.header.icc_profile, self.encoding.model
        # Viewers also ignore a profile of another colour space, which a conversion left behind.
        if not profile or model.is_lab or get_colour_space(profile) != model.colour_space:
            return None, False
        return profile, needs_conversion(profile)

    def _resolve_white_level(self, has_profile: bool) -> float:
        dataset, encoding = self.dataset, self.encoding
        dtype = dataset.dtypes[encoding.band_indices[0] - 1]
        if dtype.startswith("complex"):
            raise MuralError(
                "mosaic_complex_values",
                localize(
                    "{path} contains complex numbers, so it is not a photograph.", path=self.path
                ),
            )
        if encoding.palette is not None:
            return 255
        bit_depth = dataset.tags(encoding.band_indices[0], "IMAGE_STRUCTURE").get("NBITS")
        if bit_depth and dtype.startswith("uint"):
            return 2 ** int(bit_depth) - 1
        is_camera_model = encoding.model == ColourModel.RGB or encoding.model.colour_space == "gray"
        if dtype == "uint8" or (dtype == "uint16" and not is_camera_model):
            return np.iinfo(dtype).max
        if WHITE_LEVEL_TAG in dataset.tags():
            return float(dataset.tags()[WHITE_LEVEL_TAG])
        return estimate_white_level(self.path, self._sample_valid_values(), has_profile)

    def _sample_valid_values(self) -> np.ndarray:
        height, width = self.dataset.shape
        tops, lefts = (range(0, size, max(size // 12, SAMPLE_SIZE_PX)) for size in (height, width))
        samples = []
        for top, left in product(tops, lefts):
            window = Window(left, top, SAMPLE_SIZE_PX, SAMPLE_SIZE_PX).crop(height, width)
            bands, valid_mask = self._read_bands(window)
            samples.append(bands[:, valid_mask])
        return np.concatenate(samples, 1)


def _rasterize_bounds(bounds_px: np.ndarray, window: Window, shape: tuple[int, ...]) -> np.ndarray:
    """Return the mask of the pixels of `window`, resampled to `shape`, within any of the bounds."""
    size = np.tile(shape[::-1], 2)
    relative = (bounds_px - (window.col_off, window.row_off) * 2) / (
        (window.width, window.height) * 2
    )
    bounds = np.rint(relative * size).clip(0, size).astype(int)
    mask = np.zeros(shape, bool)
    for left, top, right, bottom in bounds[(bounds[:, 2:] > bounds[:, :2]).all(1)]:
        mask[top:bottom, left:right] = True
    return mask


def _build_read_error(path: Path, cause: str) -> MuralError:
    # QGIS has the same limit of 500 MB, so it could not display the file either.
    if "JPEGMEM" in cause or "Backing store" in cause:
        return MuralError(
            "progressive_jpeg_too_large",
            localize(
                "{path} is a progressive JPEG, which needs over 500 MB to decode at its size. Save "
                "it as a baseline JPEG or a TIFF.",
                path=path,
            ),
        )
    return MuralError(
        "mosaic_corrupt",
        localize(
            "{path} is truncated or corrupt ({cause}). Copy or export it again.",
            path=path,
            cause=cause,
        ),
    )
