"""One sRGB image in other colour encodings, computed from the standards' formulas."""

from base64 import b64encode

import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin

from support.factories import write_raster

# From linear RGB to XYZ with the white point D50.
SRGB_TO_XYZ = np.array(
    [
        [0.4360747, 0.3850649, 0.1430804],
        [0.2225045, 0.7168786, 0.0606169],
        [0.0139322, 0.0971045, 0.7141733],
    ]
)
PROPHOTO_TO_XYZ = np.array(
    [[0.7976749, 0.1351917, 0.0313534], [0.2880402, 0.7118741, 0.0000857], [0, 0, 0.82521]]
)
ADOBE_TO_XYZ = np.array(
    [
        [0.6097559, 0.2052401, 0.149224],
        [0.3111242, 0.625656, 0.0632197],
        [0.0194811, 0.0608902, 0.7448387],
    ]
)
COLOUR_SPACES = {
    "prophoto": (PROPHOTO_TO_XYZ, 1.8),
    "adobe": (ADOBE_TO_XYZ, 563 / 256),
    "linear": (SRGB_TO_XYZ, 1.0),
}


def linearize_srgb(rgb):
    values = rgb / 255
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def create_profile(space):
    rgb_to_xyz, gamma = COLOUR_SPACES[space]
    white, *primaries = ([*xyz[:2] / xyz.sum(), 1.0] for xyz in (rgb_to_xyz.sum(1), *rgb_to_xyz.T))
    primaries = np.ravel(primaries).tolist()
    return imagecodecs.cms_profile("rgb", whitepoint=white, primaries=primaries, gamma=gamma)


def convert_from_srgb(rgb, space):
    """Convert (H, W, 3) uint8 sRGB to fractions in a key of `COLOUR_SPACES`."""
    rgb_to_xyz, gamma = COLOUR_SPACES[space]
    linear = linearize_srgb(rgb) @ SRGB_TO_XYZ.T @ np.linalg.inv(rgb_to_xyz).T
    return linear.clip(0, 1) ** (1 / gamma)


def quantize_fractions(fractions, dtype):
    return np.rint(fractions * np.iinfo(dtype).max).astype(dtype)


def write_profiled_raster(path, rgb, space, dtype=np.uint16, **options):
    samples = quantize_fractions(convert_from_srgb(rgb, space), dtype)
    options |= {"source_icc_profile": b64encode(create_profile(space)).decode()}
    if path.suffix == ".tif":
        options |= {"photometric": "RGB"}
    return write_raster(path, samples.transpose(2, 0, 1), **options)


def write_lab_tiff(path, rgb, dtype, photometric="CIELAB"):
    xyz = linearize_srgb(rgb) @ SRGB_TO_XYZ.T / SRGB_TO_XYZ.sum(1)
    x, y, z = np.where(xyz > 216 / 24389, np.cbrt(xyz), xyz * 841 / 108 + 4 / 29).transpose(2, 0, 1)
    chroma = np.array([500 * (x - y), 200 * (y - z)]) + 128 * (photometric == "ICCLAB")
    chroma = np.rint(chroma * (np.iinfo(dtype).max + 1) / 256).astype(int).astype(dtype)
    bands = np.r_[quantize_fractions(1.16 * y - 0.16, dtype)[None], chroma]
    return write_raster(path, bands, photometric=photometric)


def write_cmyk_tiff(path, rgb, dtype):
    brightest = rgb.max(2, keepdims=True)
    inks = quantize_fractions(1 - np.dstack([rgb / brightest, brightest / 255]), dtype)
    return write_raster(path, inks.transpose(2, 0, 1), photometric="CMYK")


def write_cmyk_jpeg(path, rgb):
    Image.fromarray(rgb).convert("CMYK").save(path, quality=100)
    return path


def write_exif_adobe_jpeg(path, rgb):
    exif = Image.Exif()
    exif.get_ifd(0x8769).update({0xA001: 0xFFFF, 0xA005: {1: "R03"}})
    samples = quantize_fractions(convert_from_srgb(rgb, "adobe"), np.uint8)
    Image.fromarray(samples).save(path, exif=exif, quality=100, subsampling=0)
    return path


def write_gamma_png(path, rgb):
    (chunks := PngImagePlugin.PngInfo()).add(b"gAMA", round(100_000 / 1.5).to_bytes(4))
    samples = quantize_fractions(linearize_srgb(rgb) ** (1 / 1.5), np.uint8)
    Image.fromarray(samples).save(path, pnginfo=chunks)
    return path


def write_float_tiff(path, rgb):
    profile = create_profile("linear")
    samples = convert_from_srgb(rgb, "linear").astype(np.float32)
    path.write_bytes(imagecodecs.tiff_encode(samples, photometric="rgb", iccprofile=profile))
    return path


# File name: (a function of the path and the sRGB image, the error of the encoding in 8-bit levels)
ENCODING_WRITERS = {
    "prophoto.tif": (lambda path, rgb: write_profiled_raster(path, rgb, "prophoto"), 1),
    "linear.tif": (lambda path, rgb: write_profiled_raster(path, rgb, "linear", tiled=True), 1),
    "linear.png": (lambda path, rgb: write_profiled_raster(path, rgb, "linear"), 1),
    "adobe.png": (lambda path, rgb: write_profiled_raster(path, rgb, "adobe", np.uint8), 3),
    "linear float.tif": (write_float_tiff, 1),
    "exif adobe.jpg": (write_exif_adobe_jpeg, 6),
    "gamma.png": (write_gamma_png, 2),
    "lab8.tif": (lambda path, rgb: write_lab_tiff(path, rgb, np.uint8), 5),
    "lab16.tif": (lambda path, rgb: write_lab_tiff(path, rgb, np.uint16), 1),
    "icclab8.tif": (lambda path, rgb: write_lab_tiff(path, rgb, np.uint8, "ICCLAB"), 5),
    "cmyk8.tif": (lambda path, rgb: write_cmyk_tiff(path, rgb, np.uint8), 1),
    "cmyk16.tif": (lambda path, rgb: write_cmyk_tiff(path, rgb, np.uint16), 1),
    "cmyk.jpg": (write_cmyk_jpeg, 2),
}
