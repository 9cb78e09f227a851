"""The sources of a VRT: GDAL neither checks that they exist nor passes on their colour profile."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import rasterio
import shapely
from rasterio.io import DatasetReader

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.raster.decoding.datasets import RasterHeader, open_dataset
from mural_core.raster.decoding.profiles import needs_conversion

# A virtual file system, a URL or a driver's connection string, but not a Windows drive.
NON_FILE_PATTERN = re.compile(r"/vsi|\w{2,}:")
ICC_HEADER_BYTES = 128  # includes the creation time, which does not affect colours


def read_vrt_header(
    path: Path, dataset: DatasetReader, parents: tuple[Path, ...] = ()
) -> RasterHeader:
    """Return the header of a VRT, with the colour profile of its sources.

    Args:
        parents: The VRTs through which this one was reached.

    Raises:
        MuralError: A source is missing or unreadable, or the sources' colours cannot be read.
    """
    root = ElementTree.fromstring(dataset.tags(ns="xml:VRT")["xml:VRT"])
    headers = []
    # Otherwise each of N sources lists their directory, which takes time proportional to N².
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"):
        for source in _list_source_files(path, root):
            if source not in parents:
                headers.append(_read_source_header(path, source, parents))
    header = RasterHeader(source_bounds_px=_find_source_bounds(root, dataset))
    if any(root.find(f".//{tag}") is not None for tag in ("LUT", "PixelFunctionType")):
        return header  # the VRT converts the colours itself
    profiles = [item.icc_profile for item in headers]
    if any(item.colour_model for item in headers) or _have_different_colours(profiles):
        raise MuralError(
            "vrt_colours_unsupported",
            localize(
                "The source files of {path} have different colour profiles, or are neither RGB nor "
                "grey. Convert them all to sRGB.",
                path=path,
            ),
        )
    return replace(header, icc_profile=next(iter(profiles), None))


def _have_different_colours(profiles: list[bytes | None]) -> bool:
    converted = [item if item and needs_conversion(item) else None for item in set(profiles)]
    return len({profile and profile[ICC_HEADER_BYTES:] for profile in converted}) > 1


def _list_source_files(path: Path, root: Element) -> list[Path]:
    """Return the raster files that a VRT reads, except its overviews."""
    elements = [
        element
        for parent in root.iter()
        if parent.tag.endswith(("Source", "WarpOptions"))
        for element in (*parent.findall("SourceFilename"), *parent.findall("SourceDataset"))
    ]
    names = {(element.text or "", element.get("relativeToVRT") == "1") for element in elements}
    directory = path.resolve().parent
    return sorted(
        (directory / name if is_relative else Path(name)).resolve()
        for name, is_relative in names
        if not NON_FILE_PATTERN.match(name)
    )


def _read_source_header(path: Path, source: Path, parents: tuple[Path, ...]) -> RasterHeader:
    if not source.exists():
        raise MuralError(
            "vrt_source_missing",
            localize(
                "{source}, a source file of {path}, does not exist. Restore it, or build the VRT "
                "again.",
                source=source,
                path=path,
            ),
        )
    dataset, header = open_dataset(source)
    with dataset:
        if dataset.driver == "VRT":
            return read_vrt_header(source, dataset, (*parents, path.resolve()))
    return header


def _find_source_bounds(root: Element, dataset: DatasetReader) -> np.ndarray | None:
    """Return the (N, 4) pixel bounds of the sources, or None if they cover the whole VRT."""
    sources = [item for item in root.findall("VRTRasterBand/*") if item.tag.endswith("Source")]
    rectangles = root.findall("VRTRasterBand/*/DstRect")
    if not sources or len(rectangles) < len(sources):
        return None
    keys = "xOff", "yOff", "xSize", "ySize"
    windows = np.array([[item.get(key) for key in keys] for item in rectangles], float)
    bounds = np.unique(np.rint(np.c_[windows[:, :2], windows[:, :2] + windows[:, 2:]]), axis=0)
    covered = shapely.union_all(shapely.box(*bounds.T))
    return None if covered.covers(shapely.box(0, 0, dataset.width, dataset.height)) else bounds
