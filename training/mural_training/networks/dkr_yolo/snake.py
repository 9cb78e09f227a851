"""Dynamic snake convolution (Qi et al. 2023): a deformable line kernel for thin strokes."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.modules import Conv

TAP_COUNT = 9


def _build_accumulation_matrix(tap_count: int) -> Tensor:
    """Return the (taps, taps - 1) matrix that sums the increments from the centre to each tap."""
    positions = torch.arange(tap_count) - tap_count // 2
    off_centre = positions[positions != 0]
    is_same_side = positions[:, None] * off_centre > 0
    return (is_same_side & (off_centre.abs() <= positions[:, None].abs())).float()


class SnakeConv(nn.Module):
    """A horizontal or vertical snake convolution. (B, C, H, W) -> (B, C, H, W)."""

    accumulation_matrix: Tensor

    def __init__(self, channels: int, *, vertical: bool) -> None:
        super().__init__()
        self.vertical = vertical
        self.increment_conv = Conv(channels, TAP_COUNT - 1, 3, act=nn.Tanh())
        nn.init.zeros_(self.increment_conv.bn.weight)  # The kernel starts as a straight line.
        self.mix = Conv(channels * TAP_COUNT, channels)
        self.accumulation_matrix = nn.Buffer(
            _build_accumulation_matrix(TAP_COUNT), persistent=False
        )

    def accumulate_offsets(self, increments: Tensor) -> Tensor:
        """(B, taps - 1, H, W) -> (B, taps, H, W): the lateral offset of each tap, in float32."""
        with torch.autocast(increments.device.type, enabled=False):
            return functional.conv2d(increments.float(), self.accumulation_matrix[..., None, None])

    def sample_taps(self, x: Tensor, offsets: Tensor) -> Tensor:
        """Return `x` sampled at every tap, as (B, C * taps, H, W)."""
        batch_size, channels, height, width = map(int, x.shape)
        tap_positions = torch.arange(TAP_COUNT, device=x.device).view(-1, 1, 1) - TAP_COUNT // 2
        rows = torch.arange(height, device=x.device).view(-1, 1)
        columns = torch.arange(width, device=x.device)
        dy, dx = (tap_positions, offsets) if self.vertical else (offsets, tap_positions)
        shape = batch_size, TAP_COUNT, height, width
        coordinates = [
            ((position + shift) * (2 / max(length - 1, 1)) - 1).expand(shape)
            for position, shift, length in ((columns, dx, width), (rows, dy, height))
        ]
        grid = torch.stack(coordinates, -1).reshape(batch_size, TAP_COUNT * height, width, 2)
        taps = functional.grid_sample(x.float(), grid, "bilinear", "border", align_corners=True)
        return taps.reshape(batch_size, channels * TAP_COUNT, height, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.mix(self.sample_taps(x, self.accumulate_offsets(self.increment_conv(x))))


class DySnake(nn.Module):
    """A 3 x 3 convolution and two snake convolutions in parallel. Preserves (B, C, H, W)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            [
                Conv(channels, channels, 3),
                SnakeConv(channels, vertical=False),
                SnakeConv(channels, vertical=True),
            ]
        )
        self.mix = Conv(3 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.mix(torch.cat([branch(x) for branch in self.branches], 1))
