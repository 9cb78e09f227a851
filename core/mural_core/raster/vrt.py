"""VRT files that align a mosaic with its findings and show its true colours, without copying it."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import rasterio.shutil
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import MemoryFile

from mural_core.base.paths import get_relative_path
from mural_core.raster.decoding.colour import ColourEncoding, ColourModel
from mural_core.raster.decoding.datasets import RAW_TIFF_PREFIX, TIFF_PAGE_PREFIX
from mural_core.raster.georeferencing import Georeference
from mural_core.raster.mosaic import Mosaic

TONE_CURVE_POINT_COUNT = 64
LIBTIFF_LAB_GAINS = (0.925, 1, 1.13)  # libtiff does not adapt Lab's white point, D50, to sRGB's
# The derivatives of red, green and blue with respect to a* and b*, at middle grey.
SRGB_PER_CHROMA = ((1.74, 0.55), (-0.62, -0.07), (0.05, -1.72))


def needs_vrt(mosaic: Mosaic, georeference: Georeference) -> bool:
    """Return whether a GIS would show the original file misplaced or in false colours."""
    return _needs_rgb_conversion(mosaic) or not georeference.has_real_crs


def build_vrt(mosaic: Mosaic, georeference: Georeference, directory: Path) -> bytes:
    """Return the XML of a VRT for `mosaic`, with source paths relative to `directory`."""
    root = _build_rgb_dataset(mosaic) if _needs_rgb_conversion(mosaic) else _copy_dataset(mosaic)
    SubElement(root, "SRS").text = georeference.crs
    coefficients = ", ".join(map(repr, georeference.pixel_to_crs.to_gdal()))
    SubElement(root, "GeoTransform").text = coefficients
    for element in iter_source_elements(root):
        # Before version 3.8, GDAL resolves a TIFF page's name only if its path is absolute.
        if not (element.text or "").startswith(TIFF_PAGE_PREFIX):
            source = mosaic.path.resolve().parent / (element.text or "")
            set_source_path(element, directory, source)
    return ElementTree.tostring(root, "utf-8")


def iter_source_elements(root: Element) -> Iterator[Element]:
    """Yield the elements of a VRT that contain a file path."""
    yield from (*root.iter("SourceFilename"), *root.iter("SourceDataset"))


def set_source_path(element: Element, directory: Path, target: Path) -> None:
    """Point a source element of a VRT in `directory` to `target`, relatively if possible."""
    element.text = get_relative_path(directory, target)
    element.set("relativeToVRT", str(int(not Path(element.text).is_absolute())))


def _needs_rgb_conversion(mosaic: Mosaic) -> bool:
    """A GIS contrast-stretches each band of a grey or 16-bit image, and ignores colour profiles."""
    encoding = mosaic.reader.encoding
    is_8_bit = mosaic.dataset.dtypes[0] == "uint8" and encoding.white_level == 255
    is_plain_rgb = is_8_bit and encoding.model == ColourModel.RGB and not encoding.profile
    return not (is_plain_rgb or encoding.palette is not None) or _is_later_page(mosaic)


def _is_later_page(mosaic: Mosaic) -> bool:
    return TIFF_PAGE_PREFIX in mosaic.dataset.name


def _copy_dataset(mosaic: Mosaic) -> Element:
    """Return a VRT of the unchanged bands, without georeferencing."""
    with MemoryFile(ext=".vrt") as memory_file:
        rasterio.shutil.copy(mosaic.dataset, memory_file.name, driver="VRT")
        root = ElementTree.fromstring(memory_file.read())
    for tag in ("SRS", "GeoTransform", "GCPList", "Metadata[@domain='RPC']"):
        for element in root.findall(tag):
            root.remove(element)
    return root


def _build_rgb_dataset(mosaic: Mosaic) -> Element:
    """Return a VRT of 8-bit RGB, with alpha if pixels can be invalid.

    A VRT cannot apply an ICC profile. It reproduces the greys, and approximates other colours.
    """
    root = Element("VRTDataset", rasterXSize=str(mosaic.width), rasterYSize=str(mosaic.height))
    encoding = mosaic.reader.encoding
    has_rgb_bands = encoding.model != ColourModel.CMYK and not encoding.model.is_lab
    is_converted_by_gdal = not has_rgb_bands and mosaic.dataset.dtypes[0] == "uint8"
    is_converted_by_gdal &= encoding.model != ColourModel.UNSIGNED_LAB
    source_name = mosaic.dataset.name.removeprefix(RAW_TIFF_PREFIX)

    def add_band(role: str, sources: list[dict], function: str | None = None) -> None:
        band = SubElement(root, "VRTRasterBand", dataType="Byte", band=str(len(root) + 1))
        SubElement(band, "ColorInterp").text = role
        if function:
            band.set("subClass", "VRTDerivedRasterBand")
            SubElement(band, "PixelFunctionType").text = function
            SubElement(band, "SourceTransferType").text = "Float32"
        for settings in sources:
            source = SubElement(band, "ComplexSource")
            for tag, value in {"SourceFilename": source_name, **settings}.items():
                SubElement(source, tag).text = str(value)

    for channel, role in enumerate(("Red", "Green", "Blue")):
        if is_converted_by_gdal:
            gain = LIBTIFF_LAB_GAINS[channel] if encoding.model.is_lab else 1
            add_band(role, [{"SourceBand": channel + 1, "LUT": f"0:0,255:{255 * gain}"}])
        elif has_rgb_bands:
            add_band(role, [_build_tone_source(mosaic, channel)])
        elif encoding.model.is_lab:
            add_band(role, _build_lab_sources(encoding, channel), "sum")
        else:
            inks = ((channel, 255), (3, 1))  # R = 255 (1 - C)(1 - K)
            luts = [(ink + 1, f"0:{top},{encoding.white_level}:0") for ink, top in inks]
            add_band(role, [{"SourceBand": index, "LUT": lut} for index, lut in luts], "mul")
    if not is_converted_by_gdal and (alpha_sources := _build_alpha_sources(mosaic)):
        add_band("Alpha", alpha_sources)
    return root


def _build_tone_source(mosaic: Mosaic, channel: int) -> dict:
    encoding = mosaic.reader.encoding
    source = {"SourceBand": (encoding.band_indices * 3)[channel]}
    if encoding.palette is not None:
        return source | {"ColorTableComponent": channel + 1}
    if not (encoding.profile or encoding.is_inverted):
        return source | {"ScaleRatio": 255 / encoding.white_level}
    # Denser in the shadows, where a linear encoding's curve is steep.
    values = np.linspace(0, 1, TONE_CURVE_POINT_COUNT) ** 2 * encoding.white_level
    greys = encoding.decode_samples(np.tile(values, (len(encoding.band_indices), 1, 1)))
    points = zip(values.tolist(), greys[0, :, channel].tolist(), strict=True)
    return source | {"LUT": ",".join(f"{value}:{grey}" for value, grey in points)}


def _build_lab_sources(encoding: ColourEncoding, channel: int) -> list[dict]:
    top = encoding.white_level
    luts = [f"0:0,{top / 2}:119,{top}:255"]  # L* = 50 is 119 in sRGB
    for slope in SRGB_PER_CHROMA[channel]:
        limit = 128 * slope
        if encoding.model == ColourModel.SIGNED_LAB:
            luts.append(f"0:0,{top // 2}:{limit},{top // 2 + 1}:{-limit},{top + 1}:0")
        else:
            luts.append(f"0:{-limit},{top + 1}:{limit}")
    return [{"SourceBand": index, "LUT": lut} for index, lut in enumerate(luts, 1)]


def _build_alpha_sources(mosaic: Mosaic) -> list[dict]:
    dataset = mosaic.dataset
    if ColorInterp.alpha in dataset.colorinterp:
        return [{"SourceBand": dataset.colorinterp.index(ColorInterp.alpha) + 1, "ScaleRatio": 255}]
    if MaskFlags.per_dataset in dataset.mask_flag_enums[0]:
        return [{"SourceBand": "mask,1"}]
    if dataset.nodata is None:
        return []
    # A pixel is opaque if any band is not nodata, so pure red remains visible.
    settings = {"NODATA": dataset.nodata, "LUT": "0:255,1:255"}
    return [{"SourceBand": index, **settings} for index in mosaic.reader.encoding.band_indices]
