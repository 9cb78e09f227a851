"""Random parameters and noise fields for a batch of crops, generated on the batch's device."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

OCTAVE_CELLS_PX = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)


@cache
def _build_interpolation_matrix(count: int, size_px: int, device: torch.device) -> Tensor:
    """Return (size_px, count) bicubic weights. Two products are faster than a 2-D resize."""
    identity = torch.eye(count, device=device)[None, None]
    size = size_px, count
    return functional.interpolate(identity, size, mode="bicubic", align_corners=True)[0, 0]


class BatchRandom:
    """A seeded source of per-crop values. Scalars have the shape (count, 1, 1, 1)."""

    def __init__(self, generator: torch.Generator, count: int, size_px: int) -> None:
        self.generator, self.count, self.size_px = generator, count, size_px
        self.device = generator.device

    def draw_uniform(self, low: float = 0, high: float = 1, channel_count: int = 1) -> Tensor:
        shape = self.count, channel_count, 1, 1
        return low + (high - low) * torch.rand(shape, generator=self.generator, device=self.device)

    def draw_log_uniform(self, low: float, high: float) -> Tensor:
        return self.draw_uniform(math.log(low), math.log(high)).exp()

    def draw_normal(self, std: float, channel_count: int = 1, size: int = 1) -> Tensor:
        shape = self.count, channel_count, size, size
        return std * torch.randn(shape, generator=self.generator, device=self.device)

    def draw_flags(self, probability: float) -> Tensor:
        return self.draw_uniform() < probability

    def draw_rows(self, table: Tensor) -> Tensor:
        """Return `count` rows of `table`, with replacement."""
        size = (self.count,)
        return table[torch.randint(len(table), size, generator=self.generator, device=self.device)]

    def draw_noise(self, cell_px: int, channel_count: int = 1) -> Tensor:
        """Return (count, channels, S, S) smooth noise of about unit variance."""
        cell_count = self.size_px // cell_px + 2
        cells = self.draw_normal(1.15, channel_count, cell_count)
        if cell_px <= 4:
            return functional.interpolate(cells, self.size_px, mode="bilinear")
        matrix = _build_interpolation_matrix(cell_count, self.size_px, self.device)
        return matrix @ cells @ matrix.T

    def draw_fractal(self, feature_px: Tensor, roughness: Tensor) -> Tensor:
        """Return unit-variance noise whose spectrum peaks at `feature_px`.

        Each finer octave has `roughness` times the amplitude of the one before.
        """
        cells = torch.tensor(OCTAVE_CELLS_PX, device=self.device).view(1, -1, 1, 1)
        octaves = torch.log2(feature_px / cells)
        amplitudes = torch.where(octaves > 0, roughness, 0.5) ** octaves.abs()
        amplitudes = functional.normalize(amplitudes, dim=1).split(1, 1)
        layers = zip(amplitudes, OCTAVE_CELLS_PX, strict=True)
        return torch.stack([scale * self.draw_noise(cell) for scale, cell in layers]).sum(0)

    def draw_coordinates(self) -> tuple[Tensor, Tensor]:
        """Return x and y in pixels from the crop's centre, in randomly rotated axes."""
        axis = torch.arange(self.size_px, device=self.device) - self.size_px / 2
        angle = self.draw_uniform(0, 2 * math.pi)
        x, y = axis.view(1, 1, 1, -1), axis.view(1, 1, -1, 1)
        return x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()

    def warp_sources(
        self, sources: Tensor, zoom: Tensor, jitter_px: float = 0, padding: str = "reflection"
    ) -> Tensor:
        """Rotate, shift and enlarge one square source per crop. `jitter_px` hides repetition."""
        x, y = self.draw_coordinates()
        grid = torch.cat([x, y], 1) / zoom + self.draw_uniform(-0.4, 0.4, 2) * self.size_px / zoom
        if jitter_px:
            grid = grid + jitter_px * self.draw_noise(64, 2)
        grid = (grid * 2 / sources.shape[-1]).permute(0, 2, 3, 1)
        return functional.grid_sample(sources, grid, padding_mode=padding, align_corners=False)


def blur_planes(planes: Tensor, sigma_px: float) -> Tensor:
    """Apply a Gaussian filter to (B, C, H, W) planes."""
    radius = math.ceil(2.5 * sigma_px)
    taps = [math.exp(-((offset / sigma_px) ** 2) / 2) for offset in range(-radius, radius + 1)]
    planes = functional.pad(planes, (radius,) * 4, mode="replicate")
    # Shifted sums, because a depthwise convolution of so few channels is slow on a CPU.
    for axis in (2, 3):
        length = planes.shape[axis] - 2 * radius
        total = torch.zeros_like(planes.narrow(axis, 0, length))
        for start, tap in enumerate(taps):
            total.add_(planes.narrow(axis, start, length), alpha=tap / sum(taps))
        planes = total
    return planes


def compute_signed_distance(field: Tensor) -> Tensor:
    """Approximate each pixel's signed distance, in pixels, to the zero level of a smooth field."""
    dy, dx = torch.gradient(field, dim=(2, 3))
    return field / (dx.hypot(dy) + 1e-6)
