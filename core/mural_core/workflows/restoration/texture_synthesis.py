"""Exemplar-based texture synthesis over an inpainted region.

The network predicts structure but not fine texture, and its output tends to the mean of the
surrounding colours as a hole gets deeper. No real paint looks like that mean. Samples of intact
paint are therefore matched iteratively to the prediction and to each other (Kwatra et al. 2005),
and their weight rises with the depth in the hole.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from mural_core.workflows.restoration.masked_raster import MaskedPatch

CELL_SIZE_PX = 8
SAMPLE_SIZE_PX = 2 * CELL_SIZE_PX
TEXTURE_SIGMA_PX = 1.5  # of the Gaussian blur that separates texture from structure
MAX_SAMPLE_COUNT = 3000
ITERATION_COUNT = 2
# Depths over which synthesized texture and structure replace those of the network.
TEXTURE_RAMP_PX, STRUCTURE_RAMP_PX = 3.0, 8.0
DESCRIPTOR_SIZE = 4  # a sample is compared as a thumbnail of this width and height
# Matching costs are in 8-bit colour levels. Besides colour they include spatial distance, and
# random noise, without which the best sample would repeat visibly.
DISTANCE_LEVELS_PER_PX, MAX_DISTANCE_PX, NOISE_LEVELS = 0.03, 1000, 5.0
NOISE_PERIOD_CELLS = 4  # only cells this far apart share their noise
# Reusing a nearby cell's sample costs this multiple of its texture amplitude, which prevents
# periodic patterns.
REUSE_COST_FACTOR, MAX_REUSE_LEVELS = 3.0, 20.0
# A smooth prediction is nearest to the smoothest sample, so this fraction of a sample's variance
# is subtracted from its cost.
VARIANCE_DISCOUNT = 0.6

# Signed distance of each row or column of a sample to the edge of its central cell.
_CELL_EDGE_DISTANCE_PX = CELL_SIZE_PX / 2 - np.abs(
    np.arange(SAMPLE_SIZE_PX, dtype=np.float32) + 0.5 - CELL_SIZE_PX
)


def _build_blend_weights(ramp_px: int) -> np.ndarray:
    """Return a sample's (S, S, 1) weights, whose squares sum to 1 where samples overlap."""
    ramp = np.sin(np.pi / 2 * np.clip(0.5 + _CELL_EDGE_DISTANCE_PX / ramp_px, 0, 1))
    return np.outer(ramp, ramp)[..., None]


@dataclass(frozen=True)
class TextureSamples:
    """Square samples of intact paint: (N, S, S, 3) RGB, and their (N, 2) rows and columns."""

    rgb: np.ndarray
    positions_px: np.ndarray

    def __len__(self) -> int:
        return len(self.rgb)

    def __add__(self, other: "TextureSamples") -> "TextureSamples":
        return TextureSamples(
            np.r_[self.rgb, other.rgb], np.r_[self.positions_px, other.positions_px]
        )

    def select_random(self, rng: Generator, count: int) -> "TextureSamples":
        indices = rng.permutation(len(self))[:count]
        return TextureSamples(self.rgb[indices], self.positions_px[indices])


EMPTY_SAMPLES = TextureSamples(
    np.empty((0, SAMPLE_SIZE_PX, SAMPLE_SIZE_PX, 3), np.float32), np.empty((0, 2), int)
)


def _crop_squares(rgb: np.ndarray, corners: np.ndarray) -> np.ndarray:
    return sliding_window_view(rgb, (SAMPLE_SIZE_PX, SAMPLE_SIZE_PX, 3))[
        corners[:, 0], corners[:, 1], 0
    ]


def extract_samples(
    rng: Generator,
    rgb: np.ndarray,
    intact_mask: np.ndarray,
    origin: tuple[int, int],
    max_count: int,
) -> TextureSamples:
    """Return up to `max_count` random samples of float32 `rgb` that lie within `intact_mask`.

    `origin` is the (row, column) of the image's top left corner in the mosaic.
    """
    kernel = np.ones((SAMPLE_SIZE_PX, SAMPLE_SIZE_PX), np.uint8)
    valid_corners = cv2.erode(
        intact_mask.view(np.uint8), kernel, None, (0, 0), 1, cv2.BORDER_CONSTANT, 0
    )
    if not len(corners := np.argwhere(valid_corners[::3, ::3]) * 3):
        return EMPTY_SAMPLES
    corners = rng.choice(corners, min(max_count, len(corners)), replace=False)
    squares = _crop_squares(rgb, corners)
    squares[::2] = squares[::2, ::-1, ::-1]
    return TextureSamples(squares, corners + origin)


def _compute_descriptors(squares: np.ndarray) -> np.ndarray:
    """Return each square as (DESCRIPTOR_SIZE², 3) mean colours."""
    size = DESCRIPTOR_SIZE, DESCRIPTOR_SIZE * len(squares)
    thumbnails = cv2.resize(
        squares.reshape(-1, SAMPLE_SIZE_PX, 3), size, interpolation=cv2.INTER_AREA
    )
    return thumbnails.reshape(len(squares), -1, 3)


def _build_features(descriptors: np.ndarray, positions_px: np.ndarray) -> np.ndarray:
    """Return vectors whose Euclidean distance combines RMS colour and spatial distance."""
    colours = descriptors.reshape(len(descriptors), -1) / np.float32(np.sqrt(descriptors[0].size))
    positions = np.clip(positions_px, -MAX_DISTANCE_PX / 2, MAX_DISTANCE_PX * 1.5)
    return np.c_[colours, (positions * DISTANCE_LEVELS_PER_PX).astype(np.float32)]


class _SampleMatcher:
    """Nearest-neighbour search among `samples` for the cells of a tile at `origin`."""

    def __init__(
        self,
        rng: Generator,
        samples: TextureSamples,
        origin: tuple[int, int],
        variance_discount: float,
    ) -> None:
        descriptors = _compute_descriptors(samples.rgb)
        self._rgb = samples.rgb
        self._features = _build_features(descriptors, samples.positions_px - origin)
        variance = descriptors.var(1).mean(1)
        noise = rng.standard_exponential((NOISE_PERIOD_CELLS**2, len(samples)), np.float32)
        noise *= min(NOISE_LEVELS**2, np.median(variance))  # more would mottle uniform paint
        texture_energy = np.square(samples.rgb[:, 1::4] - samples.rgb[:, 2::4]).mean((1, 2, 3))
        self._reuse_costs = np.minimum(REUSE_COST_FACTOR**2 * texture_energy, MAX_REUSE_LEVELS**2)
        self._base_costs = np.square(self._features).sum(1) - variance_discount * variance + noise

    def match_cells(self, rgb: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Return the (N, S, S, 3) sample of least cost for each of the (N, 2) `cells` of `rgb`."""
        period, corners = NOISE_PERIOD_CELLS, cells * CELL_SIZE_PX
        queries = -2 * _build_features(_compute_descriptors(_crop_squares(rgb, corners)), corners)
        assignments = np.full(cells.max(0) + 2 * period - 1, -1)
        neighbourhoods = sliding_window_view(assignments, (2 * period - 1,) * 2)
        phases = cells % period @ (period, 1)
        for phase, base_costs in enumerate(self._base_costs):
            phase_cells = cells[phases == phase]
            costs = queries[phases == phase] @ self._features.T
            costs += base_costs
            neighbours = neighbourhoods[*phase_cells.T]
            cell_indices, used_samples = np.nonzero(neighbours >= 0)[0], neighbours[neighbours >= 0]
            costs[cell_indices, used_samples] += self._reuse_costs[used_samples]
            assignments[*(phase_cells + period - 1).T] = costs.argmin(1)
        return self._rgb[assignments[*(cells + period - 1).T]]


def _blur_squares(squares: np.ndarray) -> np.ndarray:
    """Blur each square in isolation, so that adjacent damage does not leak into it."""
    identity = np.eye(SAMPLE_SIZE_PX, dtype=np.float32)
    blur_matrix = cv2.GaussianBlur(identity, (1, 0), 0, sigmaY=TEXTURE_SIGMA_PX)
    return np.einsum("ij,njkc,lk->nilc", blur_matrix, squares, blur_matrix, optimize=True)


def _accumulate_squares(squares: np.ndarray, cells: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Return the sum of `squares` at their `cells`, in an array of the shape of `like`."""
    total = np.zeros_like(like)
    view = sliding_window_view(total, (SAMPLE_SIZE_PX, SAMPLE_SIZE_PX, 3), writeable=True)
    for parity in range(4):  # squares of equal row and column parity do not overlap
        selected = cells % 2 @ (2, 1) == parity
        view[cells[selected, 0] * CELL_SIZE_PX, cells[selected, 1] * CELL_SIZE_PX, 0] += squares[
            selected
        ]
    return total


def synthesize_texture(
    inpainted: np.ndarray,
    patch: MaskedPatch,
    origin: tuple[int, int],
    fallback_samples: TextureSamples,
    strength: float,
) -> None:
    """Add texture to the holes of `inpainted`, in place.

    Args:
        inpainted: The network's (H, W, 3) float32 output for `patch`.
        patch: The tile, whose intact pixels are sampled.
        origin: The tile's (row, column) in the mosaic, which also seeds the random numbers.
        fallback_samples: Samples from outside the tile, which may have no intact pixels.
        strength: The amplitude of the texture, from 0 to 1.
    """
    rng = np.random.default_rng(origin)
    samples = extract_samples(rng, inpainted, patch.intact_mask, origin, MAX_SAMPLE_COUNT)
    samples += fallback_samples
    if not len(samples):
        return
    margins = (CELL_SIZE_PX, SAMPLE_SIZE_PX) * 2
    padded = cv2.copyMakeBorder(inpainted, *margins, cv2.BORDER_REFLECT)
    hole_mask = cv2.copyMakeBorder(patch.hole_mask.view(np.uint8), *margins, cv2.BORDER_CONSTANT)
    overlaps_hole = cv2.dilate(
        hole_mask, np.ones((SAMPLE_SIZE_PX, SAMPLE_SIZE_PX), np.uint8), anchor=(0, 0)
    )
    cells = np.argwhere(overlaps_hole[::CELL_SIZE_PX, ::CELL_SIZE_PX])
    rows, columns = np.nonzero(patch.hole_mask)
    hole_indices = rows + CELL_SIZE_PX, columns + CELL_SIZE_PX
    depth_px = patch.compute_depth_px()[rows, columns, None] - 0.5
    matcher = _SampleMatcher(rng, samples, origin, strength * VARIANCE_DISCOUNT)
    predicted = padded[hole_indices]
    for _ in range(ITERATION_COUNT):
        matched = matcher.match_cells(padded, cells)
        blurred = _blur_squares(matched)
        weighted = blurred * _build_blend_weights(CELL_SIZE_PX) ** 2
        structure = _accumulate_squares(weighted, cells, padded)[hole_indices]
        network_weight = np.exp(-depth_px / STRUCTURE_RAMP_PX)
        padded[hole_indices] = structure + (predicted - structure) * network_weight
    # Texture uses a narrow overlap, since the mean of many samples looks like white noise.
    weighted = (matched - blurred) * _build_blend_weights(CELL_SIZE_PX // 2)
    texture = _accumulate_squares(weighted, cells, padded)[hole_indices]
    texture *= strength * (1 - np.exp(-depth_px / TEXTURE_RAMP_PX))
    inpainted[rows, columns] = np.clip(padded[hole_indices] + texture, 0, 255)
