"""A signature of a mosaic's pixels, which does not depend on its file format or metadata."""

import hashlib
from base64 import b64decode, b64encode
from dataclasses import dataclass
from itertools import pairwise, product
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from rasterio.windows import Window

from mural_core.raster.identity.files import SOURCES_SEPARATOR
from mural_core.raster.mosaic import Mosaic

GRID_SIZE, WINDOW_SIZE_PX, POINTS_PER_WINDOW_SIDE = 8, 128, 4
# Recompression and colour correction stay above this. A shift of a few pixels falls below it.
MIN_ALIGNED_CORRELATION = 0.95


@dataclass(frozen=True)
class PixelSignature:
    """A summary of a grid of windows of a mosaic.

    Attributes:
        digest: The SHA-256 of the mosaic's size and of the windows' pixels.
        grey_levels: The grey level at fixed points of each window.
    """

    digest: str
    grey_levels: bytes

    @classmethod
    def from_text(cls, text: str) -> "PixelSignature":
        digest, _, grey_levels = text.partition(" ")
        return cls(digest, b64decode(grey_levels))

    def to_text(self) -> str:
        return f"{self.digest} {b64encode(self.grey_levels).decode()}"

    def is_aligned_with(self, other: "PixelSignature") -> bool:
        """Return whether two mosaics of one size show the same detail at the same pixels."""
        first, second = (
            np.frombuffer(signature.grey_levels, np.uint8) for signature in (self, other)
        )
        return self == other or compute_correlation(first, second) >= MIN_ALIGNED_CORRELATION


# A run needs the signature both before inference and inside its write transaction.
_signature_cache: WeakKeyDictionary[Mosaic, PixelSignature] = WeakKeyDictionary()


def compute_correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Return Pearson's correlation coefficient, or 0 if either array is constant."""
    return float(np.corrcoef(first, second)[0, 1]) if first.std() and second.std() else 0.0


def compute_signature(mosaic: Mosaic) -> PixelSignature:
    """Return the signature of `mosaic`, from at most one megapixel of it."""
    if mosaic not in _signature_cache:
        digest, grey_levels = hashlib.sha256(f"{mosaic.width} {mosaic.height}".encode()), b""
        spans = product(_list_spans(mosaic.height), _list_spans(mosaic.width))
        for (top, height), (left, width) in spans:
            rgb = mosaic.read_window(Window(left, top, width, height)).rgb
            digest.update(rgb.tobytes())
            grey = cv2.blur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (3, 3))
            grey_levels += cv2.resize(grey, (POINTS_PER_WINDOW_SIDE,) * 2).tobytes()
        _signature_cache[mosaic] = PixelSignature(digest.hexdigest(), grey_levels)
    return _signature_cache[mosaic]


def _list_spans(size_px: int) -> list[tuple[int, int]]:
    """Return the offset and length, along one axis, of the window centred in each grid cell."""
    edges = sorted({size_px * index // GRID_SIZE for index in range(GRID_SIZE + 1)})
    lengths = [(start, end, min(end - start, WINDOW_SIZE_PX)) for start, end in pairwise(edges)]
    return [((start + end - length) // 2, length) for start, end, length in lengths]


def is_same_image(
    mosaic: Mosaic, fingerprint: str, stored_fingerprint: str, signature: PixelSignature | None
) -> bool:
    """Return whether `mosaic`, whose fingerprint is `fingerprint`, has the pixels that were stored.

    A file whose bytes have changed qualifies only if no changed pixel can lie between the windows
    of `signature`: they cover the mosaic, or it is a VRT whose sources are unchanged.
    """
    file_digest, _, sources_digest = fingerprint.partition(SOURCES_SEPARATOR)
    # Catalog format 1 stored only the digest of a VRT's XML.
    if stored_fingerprint in (fingerprint, file_digest):
        return True
    has_same_sources = sources_digest and stored_fingerprint.endswith(sources_digest)
    is_covered = max(mosaic.width, mosaic.height) <= GRID_SIZE * WINDOW_SIZE_PX
    if not (signature and (has_same_sources or is_covered)):
        return False
    return compute_signature(mosaic).digest == signature.digest
