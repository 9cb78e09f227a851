"""Opening, creating and verifying the tiled TIFF files of a restoration."""

import os
import struct
import warnings
from pathlib import Path
from typing import Any

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.io import DatasetWriter

from mural_core.workflows.restoration.masks import BLOCK_SIZE_PX

ORIENTATION_TAG, TIFF_SHORT = 274, 3
TILED_PROFILE = {
    "driver": "GTiff",
    "tiled": True,
    "blockxsize": BLOCK_SIZE_PX,
    "blockysize": BLOCK_SIZE_PX,
}
TEMPORARY_COMPRESSION: dict[str, Any] = {"compress": "zstd", "zstd_level": 1}


def open_tiff(path: Path, mode: str = "r", **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(path.resolve(), mode, **options)


def create_tiff(path: Path, width: int, height: int, **profile: Any) -> DatasetWriter:
    """Open a new tiled TIFF, with one uint8 band unless `profile` overrides `count` or `dtype`."""
    profile = TILED_PROFILE | {"bigtiff": "if_safer", "count": 1, "dtype": "uint8"} | profile
    return open_tiff(path, "w", width=width, height=height, **profile)


def add_orientation_tag(path: Path, exif_value: int) -> None:
    """Add the TIFF tag Orientation, which GDAL cannot write, to a closed file that lacks it.

    The first directory is appended again with the new entry, and the header pointed to it.
    """
    with path.open("r+b") as file:
        signature = file.read(4)
        order = "<" if signature[:2] == b"II" else ">"
        is_big = b"+" in signature
        count_format, offset_format = (order + "Q",) * 2 if is_big else (order + "H", order + "I")
        offset_size = struct.calcsize(offset_format)

        def read_number(number_format: str) -> int:
            return struct.unpack(number_format, file.read(struct.calcsize(number_format)))[0]

        file.seek(offset_size)
        file.seek(read_number(offset_format))
        entries = [file.read(4 + 2 * offset_size) for _ in range(read_number(count_format))]
        next_offset = file.read(offset_size)
        entry_format = f"{order}HH{offset_format[1]}H{offset_size - 2}x"
        entries.append(struct.pack(entry_format, ORIENTATION_TAG, TIFF_SHORT, 1, exif_value))
        entries.sort(key=lambda entry: struct.unpack_from(order + "H", entry))
        end = file.seek(0, os.SEEK_END)
        padding = bytes(end % 2)  # a directory starts on a word boundary
        file.writelines([padding, struct.pack(count_format, len(entries)), *entries, next_offset])
        file.seek(offset_size)
        file.write(struct.pack(offset_format, end + len(padding)))


def verify_tiff_blocks(path: Path) -> None:
    """Verify that the file has overviews and contains every block.

    GDAL can close a file on a full disk without reporting an error.

    Raises:
        RasterioIOError: The file is incomplete.
    """
    with open_tiff(path) as dataset:
        overviews = [{"overview_level": level} for level in range(len(dataset.overviews(1)))]
    file_size = path.stat().st_size
    for open_options in ({}, *overviews):
        with open_tiff(path, "r", **open_options) as dataset:
            for (row, column), _ in dataset.block_windows(1):
                offset, size = (
                    int(dataset.get_tag_item(f"BLOCK_{field}_{column}_{row}", "TIFF", 1) or 0)
                    for field in ("OFFSET", "SIZE")
                )
                if not (overviews and size and offset + size <= file_size):
                    raise RasterioIOError(
                        f"{path.name} ends at {file_size} bytes, and lacks its overviews or the "
                        f"block at row {row}, column {column}"
                    )
