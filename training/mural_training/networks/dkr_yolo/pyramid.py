"""RE-FPN, DKR-YOLO's neck: a feature pyramid with residual context and channel attention."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.modules import Conv, DWConv

POOLING_PERCENTAGES = (10, 20, 30)


class ECA(nn.Module):
    """Efficient channel attention (Wang et al. 2020). (B, C, H, W) -> (B, C, H, W)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        kernel_size = int((math.log2(channels) + 1) / 2) | 1
        self.channel_conv = nn.Conv1d(1, 1, kernel_size, padding=kernel_size // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.channel_conv(x.mean((2, 3))[:, None]).sigmoid().transpose(1, 2)[..., None]


def apply_adaptive_pooling(x: Tensor, size_percent: int) -> Tensor:
    """Average-pool (B, C, H, W) to `size_percent` of H and W.

    It multiplies by two constant matrices, which export to ONNX at any size.
    """

    def build_matrix(length: int) -> Tensor:
        count = max(length * size_percent // 100, 1)
        spans = [range(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]
        return torch.tensor([[(i in span) / len(span) for i in range(length)] for span in spans])

    return build_matrix(int(x.shape[2])).to(x) @ x @ build_matrix(int(x.shape[3])).T.to(x)


class RFA(nn.Module):
    """Residual feature augmentation (Guo et al. 2020).

    (B, in_channels, H, W) -> (B, channels, H, W).
    """

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        scale_count = len(POOLING_PERCENTAGES)
        self.branches = nn.ModuleList(
            nn.Conv2d(in_channels, channels, 1) for _ in POOLING_PERCENTAGES
        )
        self.attention = nn.Sequential(
            nn.Conv2d(scale_count * channels, channels, 1),
            nn.ReLU(),
            nn.Conv2d(channels, scale_count, 3, padding=1),
        )
        for name, parameter in self.named_parameters():
            (nn.init.zeros_ if name.endswith("bias") else nn.init.xavier_uniform_)(parameter)

    def compute_contexts(self, x: Tensor) -> list[Tensor]:
        """Return one context map for each pooling scale, upsampled to the size of `x`."""
        size = [int(length) for length in x.shape[2:]]
        return [
            functional.interpolate(
                branch(apply_adaptive_pooling(x, percent)), size, None, "bilinear", True
            )
            for branch, percent in zip(self.branches, POOLING_PERCENTAGES, strict=True)
        ]

    def forward(self, x: Tensor) -> Tensor:
        contexts = self.compute_contexts(x)
        weights = self.attention(torch.cat(contexts, 1)).sigmoid().split(1, 1)
        terms = [weight * context for weight, context in zip(weights, contexts, strict=True)]
        return sum(terms[1:], terms[0])


class REFPN(nn.Module):
    """Maps with `level_channels` channels, finest first -> as many maps with `channels` each."""

    def __init__(
        self, level_channels: Sequence[int], channels: int, *, rfa: bool, eca: bool
    ) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(
            nn.Sequential(Conv(in_channels, channels), *([ECA(channels)] if eca else []))
            for in_channels in level_channels
        )
        self.context = RFA(level_channels[-1], channels) if rfa else None
        self.outputs = nn.ModuleList(
            nn.Sequential(DWConv(channels, channels, 3), Conv(channels, channels))
            for _ in level_channels
        )

    def forward(self, feature_maps: list[Tensor]) -> list[Tensor]:
        merged = [lateral(x) for lateral, x in zip(self.laterals, feature_maps, strict=True)]
        if self.context:
            merged[-1] = merged[-1] + self.context(feature_maps[-1])
        for level in reversed(range(len(merged) - 1)):
            upsampled = functional.interpolate(merged[level + 1], scale_factor=2.0)
            merged[level] = merged[level] + upsampled
        return [output(x) for output, x in zip(self.outputs, merged, strict=True)]
