"""Conversion between a file's samples and sRGB, in both directions."""

from dataclasses import dataclass
from enum import Enum

import cv2
import numpy as np

from mural_core.raster.decoding.profiles import convert_colours, create_profile

UINT16_MAX = 65535


class ColourModel(Enum):
    """What the colour bands mean. The values are GDAL's names of TIFF photometrics."""

    RGB = "RGB"
    GREY = "MINISBLACK"
    WHITE_IS_ZERO = "MINISWHITE"
    CMYK = "CMYK"
    SIGNED_LAB = "CIELAB"
    UNSIGNED_LAB = "ICCLAB"

    @property
    def is_lab(self) -> bool:
        return self in (ColourModel.SIGNED_LAB, ColourModel.UNSIGNED_LAB)

    @property
    def colour_space(self) -> str:
        """The colour space of the ICC profiles that apply to this model."""
        return {"RGB": "rgb", "CMYK": "cmyk"}.get(self.value, "lab" if self.is_lab else "gray")


@dataclass(frozen=True, eq=False)
class ColourEncoding:
    """How the samples of a file represent colours.

    Attributes:
        band_indices: The 1-based indices of the colour bands, in the order of `model`.
        white_level: The top of the samples' range.
        profile: The ICC profile, or None for sRGB and for the model's default.
        is_inverted: Whether samples are stored as `white_level` minus their value.
        palette: The (65536, 4) RGBA table of a file with a single band of indices.
    """

    model: ColourModel
    band_indices: list[int]
    white_level: float = 255
    profile: bytes | None = None
    is_inverted: bool = False
    palette: np.ndarray | None = None

    def decode_samples(self, bands: np.ndarray) -> np.ndarray:
        """Convert the (bands, H, W) colour samples to (H, W, 3) uint8 sRGB."""
        if self.palette is not None:
            bands = self.palette[bands[0], :3].transpose(2, 0, 1)
        if self.profile or self.model.is_lab:
            samples = self._normalize_samples(bands).reshape(len(bands), -1).T
            profile = self.profile or create_profile("lab4")
            rgb = convert_colours(samples, profile, create_profile("srgb"), np.uint8)
            return rgb.reshape(*bands.shape[1:], 3)
        channels = [self._scale_to_uint8(band) for band in bands]
        if self.is_inverted != (self.model == ColourModel.CMYK):
            channels = [~channel for channel in channels]
        if self.model == ColourModel.CMYK:  # without a profile, R = (1 - C)(1 - K)
            channels = [cv2.multiply(ink, channels[3], scale=1 / 255) for ink in channels[:3]]
        return cv2.merge(channels * (3 // len(channels)))

    def encode_colours(self, rgb: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Convert (3, N) uint16 sRGB, N > 0, to (bands, N) samples. A palette is not supported.

        Raises:
            InvalidProfileError: The profile defines no conversion from sRGB.
        """
        if self.profile or self.model.is_lab:
            profile = self.profile or create_profile("lab4")
            values = convert_colours(rgb.T, create_profile("srgb"), profile, np.uint16).T
        elif self.model == ColourModel.CMYK:
            brightest = rgb.max(0, keepdims=True)
            values = UINT16_MAX - np.r_[rgb / np.maximum(brightest, 1) * UINT16_MAX, brightest]
        else:
            values = rgb if self.model == ColourModel.RGB else rgb.mean(0, keepdims=True)
        fractions = values / UINT16_MAX
        samples = (1 - fractions if self.is_inverted else fractions) * self.white_level
        if self.model == ColourModel.SIGNED_LAB:
            chroma = (values[1:] / 257 - 128) * (self.white_level + 1) / 256
            samples[1:] = chroma.round() % (self.white_level + 1)
        return (samples if dtype.kind == "f" else samples.round()).astype(dtype)

    def _scale_to_uint8(self, band: np.ndarray) -> np.ndarray:
        if band.dtype == np.uint8 and self.white_level == 255:
            return band
        if band.dtype != np.uint16:
            band = np.nan_to_num(band.astype(np.float32)).clip(0, self.white_level)
        return cv2.convertScaleAbs(band, alpha=255 / self.white_level)

    def _normalize_samples(self, bands: np.ndarray) -> np.ndarray:
        """Return the samples in ICC's encoding, on the full range of uint8 or uint16."""
        if self.model == ColourModel.SIGNED_LAB:
            chroma = bands[1:].view(f"i{bands.itemsize}") * np.float32(256 / (self.white_level + 1))
            lightness = bands[:1] * np.float32(255 / self.white_level)
            return _round_to_uint16(np.r_[lightness, chroma + 128] * 257)
        if bands.dtype not in (np.uint8, np.uint16) or (
            self.white_level != np.iinfo(bands.dtype).max
        ):
            fractions = np.nan_to_num(bands.astype(np.float32)).clip(0, self.white_level)
            bands = _round_to_uint16(fractions * (UINT16_MAX / self.white_level))
        return ~bands if self.is_inverted else bands


def _round_to_uint16(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(0, UINT16_MAX).astype(np.uint16)
