"""Writing rasters that keep the original's grid, bands and values outside the holes."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp, Resampling
from rasterio.io import DatasetReader, DatasetWriter
from rasterio.windows import Window, subdivide

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.raster.decoding.colour import ColourModel
from mural_core.raster.decoding.profiles import InvalidProfileError
from mural_core.raster.decoding.reader import RGB_ROLES, WHITE_LEVEL_TAG
from mural_core.raster.mosaic import Mosaic
from mural_core.workflows.restoration.inpainting import UINT16_PER_UINT8, InpaintedWindow
from mural_core.workflows.restoration.masks import BLOCK_SIZE_PX, get_relative_window
from mural_core.workflows.restoration.tiff_files import TEMPORARY_COMPRESSION, create_tiff

# Deflate, because every program reads it. Higher levels gain little on a photograph.
OUTPUT_COMPRESSION = {"compress": "deflate", "zlevel": 2, "num_threads": "all_cpus"}
ICC_NAMESPACE = "COLOR_PROFILE"


def _has_palette(dataset: DatasetReader) -> bool:
    return dataset.colorinterp[0] == ColorInterp.palette


def get_georeferencing_profile(dataset: DatasetReader, extent: Window) -> dict[str, Any]:
    """Return the creation options that georeference a copy of `extent` as `dataset` is."""
    points, crs = dataset.gcps
    if points and dataset.transform.is_identity:
        shifted_points = [
            GroundControlPoint(p.row - extent.row_off, p.col - extent.col_off, p.x, p.y, p.z)
            for p in points
        ]
        return {"gcps": shifted_points, "crs": crs}
    if dataset.transform.is_identity:
        return {"crs": dataset.crs}
    offset = Affine.translation(extent.col_off, extent.row_off)
    return {"crs": dataset.crs, "transform": dataset.transform @ offset}


def _get_band_layout(mosaic: Mosaic) -> tuple[tuple[ColorInterp, ...], dict[str, Any]]:
    """Return the colour interpretation and creation options of a copy's bands."""
    dataset = mosaic.dataset
    if _has_palette(dataset):
        is_opaque = (
            dataset.count == 1 and dataset.nodata is None and not mosaic.reader.has_stored_mask
        )
        is_opaque &= all(alpha == 255 for *_, alpha in dataset.colormap(1).values())
        return (RGB_ROLES if is_opaque else (*RGB_ROLES, ColorInterp.alpha)), {"dtype": "uint8"}
    dtype = np.result_type(*dataset.dtypes)
    profile = {"dtype": dtype.name, "nodata": dataset.nodata}
    if bit_depth := dataset.tags(1, "IMAGE_STRUCTURE").get("NBITS"):
        return dataset.colorinterp, profile | {"nbits": bit_depth, "predictor": 1}
    return dataset.colorinterp, profile | {"predictor": 3 if dtype.kind == "f" else 2}


def create_tiff_like(mosaic: Mosaic, extent: Window, path: Path, **options: Any) -> DatasetWriter:
    """Open a new TIFF for `extent`, with the bands, grid, tags and colour encoding of `mosaic`."""
    dataset, encoding = mosaic.dataset, mosaic.reader.encoding
    colorinterp, band_profile = _get_band_layout(mosaic)
    profile = {"predictor": 2, "count": len(colorinterp)} | band_profile
    profile |= get_georeferencing_profile(dataset, extent) | options
    is_reordered = encoding.model == ColourModel.RGB and colorinterp[:3] != RGB_ROLES
    profile["photometric"] = (ColourModel.GREY if is_reordered else encoding.model).value
    file = create_tiff(path, extent.width, extent.height, **profile)
    if encoding.model in (ColourModel.RGB, ColourModel.GREY) or ColorInterp.alpha in colorinterp:
        file.colorinterp = colorinterp
    file.update_tags(**{k: v for k, v in dataset.tags().items() if not k.startswith("EXIF_")})
    if profile["dtype"] != "uint8":
        file.update_tags(**{WHITE_LEVEL_TAG: encoding.white_level})
    if icc_profile := mosaic.reader.icc_profile:
        file.update_tags(ns=ICC_NAMESPACE, SOURCE_ICC_PROFILE=b64encode(icc_profile).decode())
    return file


def write_tiled_copy(mosaic: Mosaic, extent: Window, path: Path) -> None:
    """Copy `extent` to a tiled TIFF, which allows random access. A palette is expanded to RGB."""
    dataset = mosaic.dataset
    # JPEG stores the complement of each ink, and TIFF the ink.
    is_inverted = dataset.driver == "JPEG" and mosaic.reader.encoding.is_inverted
    palette = np.array([*dataset.colormap(1).values()] if _has_palette(dataset) else [], np.uint8)
    with create_tiff_like(mosaic, extent, path, **TEMPORARY_COMPRESSION) as file:
        for strip in subdivide(extent, BLOCK_SIZE_PX, extent.width):
            # Read through the mosaic first, which reports a corrupt file as a MuralError.
            pixels, target_window = mosaic.read_window(strip), get_relative_window(strip, extent)
            if _has_palette(dataset):
                rgba = palette.take(dataset.read(1, window=strip), 0, mode="clip")
                rgba[..., 3] *= pixels.valid_mask
                file.write(rgba.transpose(2, 0, 1)[: file.count], window=target_window)
            else:
                bands = dataset.read(window=strip)
                _write_bands(file, target_window, mosaic, strip, ~bands if is_inverted else bands)
                if mosaic.reader.header.source_bounds_px is not None:  # a VRT with gaps
                    file.write_mask(pixels.valid_mask, window=target_window)


def _write_bands(
    file: DatasetWriter,
    target_window: Window,
    source: Mosaic,
    source_window: Window,
    bands: np.ndarray,
) -> None:
    file.write(bands, window=target_window)
    if source.reader.has_stored_mask:
        file.write_mask(source.dataset.read_masks(1, window=source_window), window=target_window)


def write_inpainted_window(file: DatasetWriter, mosaic: Mosaic, result: InpaintedWindow) -> None:
    """Write the mosaic's own values, with `result` in the colour bands of the hole pixels."""
    bands = mosaic.dataset.read(window=result.window)
    if result.hole_mask.any():
        values = _encode_colours(mosaic, result.rgb[:, result.hole_mask], bands.dtype)
        for index, band_values in zip(mosaic.reader.encoding.band_indices, values, strict=True):
            bands[index - 1][result.hole_mask] = band_values
    _write_bands(file, result.window, mosaic, result.window, bands)


def _encode_colours(mosaic: Mosaic, rgb: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Convert (3, N) inpainted colours to the samples of the mosaic's colour bands."""
    encoding = mosaic.reader.encoding
    rgb = np.rint(rgb * (257 / UINT16_PER_UINT8)).clip(0, 65535).astype(np.uint16)
    try:
        values = encoding.encode_colours(rgb, dtype)
    except InvalidProfileError as error:
        raise MuralError(
            "colour_profile_not_invertible",
            localize(
                "The mosaic's colour profile converts only from the camera's colours and not to "
                "them, so no fill can be written. Convert the mosaic to Adobe RGB or sRGB."
            ),
        ) from error
    if (nodata := mosaic.dataset.nodata) is not None:
        # A GIS would render an inpainted value that equals nodata as transparent.
        step = 1 if dtype.kind != "f" else encoding.white_level / 65535
        values = np.where(values == nodata, nodata + (step if nodata <= 0 else -step), values)
    return values


def add_overviews(file: DatasetWriter, resampling: Resampling) -> None:
    """Build at least one overview level, and more until the smallest fits in one block."""
    level_count = max(((max(file.shape) - 1) // BLOCK_SIZE_PX).bit_length(), 1)
    file.build_overviews([2**level for level in range(1, level_count + 1)], resampling)
