"""Opening a raster with GDAL, and reading the parts of its header that GDAL does not apply."""

import struct
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.raster.decoding.colour import ColourModel
from mural_core.raster.decoding.profiles import read_icc_profile
from mural_core.raster.orientation import UPRIGHT, Orientation

GDAL_OPTIONS = {
    "GDAL_CACHEMAX": 128 * 2**20,  # the default is a fraction of the physical memory
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # it reports no error for a truncated file
    "VRT_NUM_THREADS": 1,  # a multithreaded read reports no error for an unreadable source
}
CMYK_ROLES = (ColorInterp.cyan, ColorInterp.magenta, ColorInterp.yellow, ColorInterp.black)
MODEL_BY_PHOTOMETRIC = {
    0: ColourModel.WHITE_IS_ZERO,
    8: ColourModel.SIGNED_LAB,
    9: ColourModel.UNSIGNED_LAB,
}
RAW_TIFF_PREFIX, TIFF_PAGE_PREFIX = "GTIFF_RAW:", "GTIFF_DIR:"
MAX_THUMBNAIL_PAGE_COUNT = 16
THUMBNAIL_OR_MASK_FLAGS = 0b101  # of the TIFF tag NewSubfileType


@dataclass(frozen=True, eq=False)
class RasterHeader:
    """What a file declares about its image.

    Attributes:
        colour_model: None if the bands' colour interpretations determine it.
        source_bounds_px: The (N, 4) bounds of a VRT's sources, if they leave gaps.
    """

    orientation: Orientation = UPRIGHT
    colour_model: ColourModel | None = None
    icc_profile: bytes | None = None
    source_bounds_px: np.ndarray | None = None


def open_dataset(path: Path) -> tuple[DatasetReader, RasterHeader]:
    """Open the main image of a file with its stored samples. The caller closes the dataset.

    Raises:
        MuralError: The file is not a raster.
    """
    name = str(path.resolve())
    dataset = _open_by_name(path, name)
    page_number, tiff_tags = _find_main_tiff_page(path) if dataset.driver == "GTiff" else (1, {})
    if page_number > 1:
        dataset.close()
        dataset = _open_by_name(path, name := f"{TIFF_PAGE_PREFIX}{page_number}:{name}")
    # GDAL's own conversion to RGB ignores the ICC profile, and cannot be inverted for restoration.
    if dataset.tags(ns="IMAGE_STRUCTURE").get("SOURCE_COLOR_SPACE") in ("CMYK", "YCbCrK", "CIELAB"):
        prefix = RAW_TIFF_PREFIX if dataset.driver == "GTiff" else ""
        dataset.close()
        with rasterio.Env(GDAL_JPEG_TO_RGB="NO"):
            dataset = _open_by_name(path, prefix + name)
    orientation = tiff_tags.get(ExifTags.Base.Orientation) or _read_exif_orientation(path, dataset)
    model = MODEL_BY_PHOTOMETRIC.get(tiff_tags.get(ExifTags.Base.PhotometricInterpretation, 1))
    if dataset.colorinterp[:4] == CMYK_ROLES:
        model = ColourModel.CMYK
    return dataset, RasterHeader(
        Orientation.from_exif(orientation), model, read_icc_profile(dataset)
    )


def format_root_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return " ".join(str(error).split()).rstrip(".")


def _open_by_name(path: Path, gdal_name: str) -> DatasetReader:
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            return rasterio.open(gdal_name)
    except RasterioError as error:
        raise MuralError(
            "mosaic_unreadable",
            localize(
                "{path} cannot be opened as a raster ({cause}). Use a complete GeoTIFF, VRT, "
                "JPEG or PNG file.",
                path=path,
                cause=format_root_cause(error),
            ),
        ) from error


def _find_main_tiff_page(path: Path) -> tuple[int, Mapping[int, Any]]:
    """Return the 1-based number and the tags of the first page that is not a thumbnail."""
    pages: list[Mapping[int, Any]] = []
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        header = file.read(16)
        byte_order = header[:2]
        # Pillow recognizes BigTIFF only by its little-endian signature.
        header = b"II+\0" + header[4:] if b"+" in header[2:4] else header[:8]
        offset = TiffImagePlugin.ImageFileDirectory_v2(header, byte_order).next
        while offset and len(pages) < MAX_THUMBNAIL_PAGE_COUNT:
            pages.append(tags := TiffImagePlugin.ImageFileDirectory_v2(header, byte_order))
            file.seek(offset)
            tags.load(file)
            if not tags.get(ExifTags.Base.NewSubfileType, 0) & THUMBNAIL_OR_MASK_FLAGS:
                return len(pages), tags
            offset = tags.next
    return 1, pages[0]


def _read_exif_orientation(path: Path, dataset: DatasetReader) -> object:
    if dataset.driver == "PNG":
        # `getexif` would decode the whole image. Viewers also ignore EXIF after the pixel data.
        with (
            suppress(SyntaxError, ValueError, OSError, struct.error),
            PngImagePlugin.PngImageFile(path) as image,
        ):
            (exif := Image.Exif()).load(image.info.get("exif", b""))
            return exif.get(ExifTags.Base.Orientation)
    if dataset.driver in ("JPEG", "WEBP"):
        return (dataset.tags() | dataset.tags(ns="EXIF")).get("EXIF_Orientation")
    return None
