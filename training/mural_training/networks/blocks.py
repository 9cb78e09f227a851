"""The blocks that YOLO Mural adds to YOLOv10."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.modules import C2f, Conv, RepConv, v10Detect

from mural_core.inference.onnx_graph import CELL_PX


class SimAM(nn.Module):
    """Parameter-free attention (Yang et al. 2021). (B, C, H, W) -> (B, C, H, W)."""

    def forward(self, x: Tensor) -> Tensor:
        degrees_of_freedom = max(int(x.shape[2]) * int(x.shape[3]) - 1, 1)
        mean = x.mean((2, 3), keepdim=True, dtype=torch.float32)
        offset = x - mean.to(x.dtype)
        squared = offset * offset
        variance = squared.sum((2, 3), keepdim=True, dtype=torch.float32) / degrees_of_freedom
        return x * torch.sigmoid(squared * (0.25 / (variance + 1e-4)).to(x.dtype) + 0.5)


class StarBlock(nn.Module):
    """StarNet's block (Ma et al. 2024) with SimAM on its branch. (B, C, H, W) -> (B, C, H, W)."""

    def __init__(self, channels: int, expansion: int = 3) -> None:
        super().__init__()
        hidden_channels = channels * expansion
        self.input_depthwise = nn.Sequential(_build_depthwise(channels), nn.BatchNorm2d(channels))
        self.gate = nn.Conv2d(channels, hidden_channels, 1)
        self.value = nn.Conv2d(channels, hidden_channels, 1)
        self.star_projection = nn.Sequential(
            nn.Conv2d(hidden_channels, channels, 1), nn.BatchNorm2d(channels)
        )
        self.output_depthwise = _build_depthwise(channels)
        self.attention = SimAM()

    def forward(self, x: Tensor) -> Tensor:
        features = self.input_depthwise(x)
        product = functional.relu6(self.gate(features)) * self.value(features)
        return x + self.attention(self.output_depthwise(self.star_projection(product)))


def _build_depthwise(channels: int) -> nn.Conv2d:
    return nn.Conv2d(channels, channels, 7, padding=3, groups=channels)


def insert_star_blocks(stage: C2f) -> None:
    """Replace the bottlenecks of `stage` with StarBlocks, in place.

    A subclass of C2f would not work, because ultralytics' exporter overwrites its `forward`.
    """
    stage.m = nn.ModuleList(StarBlock(stage.c) for _ in stage.m)


class FusionBlock(nn.Module):
    """A node of Efficient-RepGFPN (Xu et al. 2022).

    Feature maps of equal size with `in_channels` channels in total -> (B, out_channels, H, W).
    """

    def __init__(self, in_channels: int, out_channels: int, depth: int = 1) -> None:
        super().__init__()
        hidden_channels = out_channels // 2
        self.bypass = Conv(in_channels, hidden_channels)
        self.input_conv = Conv(in_channels, hidden_channels)
        self.units = nn.ModuleList(
            nn.Sequential(
                RepConv(hidden_channels, hidden_channels), Conv(hidden_channels, hidden_channels, 3)
            )
            for _ in range(depth)
        )
        self.output_conv = Conv(hidden_channels * (depth + 1), out_channels)

    def forward(self, feature_maps: list[Tensor]) -> Tensor:
        concatenated = torch.cat(feature_maps, 1)
        branches, hidden = [self.bypass(concatenated)], self.input_conv(concatenated)
        for unit in self.units:
            hidden = hidden + unit(hidden)
            branches.append(hidden)
        return self.output_conv(torch.cat(branches, 1))


def build_antialias_filter(channels: int) -> nn.Conv2d:
    """Return a fixed low-pass filter (Zhang 2019). (B, channels, H, W) -> the same shape.

    Before a strided layer, it makes the output less dependent on the phase of the sampling grid.
    """
    layer = nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False)
    taps = torch.tensor([0.25, 0.5, 0.25])
    layer.weight = nn.Parameter(torch.outer(taps, taps).repeat(channels, 1, 1, 1), False)
    return layer


class PixelHead(nn.Module):
    """Per-pixel class logits. Feature maps at strides 4 and 8 -> (B, class_count, H, W).

    Each stride-4 cell predicts its own 4 x 4 pixels, which keeps a hairline crack thin at the
    cost of a 1 x 1 convolution.
    """

    def __init__(
        self, stride_4_channels: int, stride_8_channels: int, class_count: int, channels: int = 32
    ) -> None:
        super().__init__()
        self.context = Conv(stride_8_channels, channels)
        self.detail = Conv(stride_4_channels, channels)
        self.mix = nn.Sequential(Conv(channels, channels, 3), Conv(channels, channels, 3))
        self.logits = nn.Conv2d(channels, class_count * CELL_PX**2, 1)
        # The pixels of a cell start with equal weights. Otherwise the outlines show checkerboard
        # artefacts for much of the training.
        self.logits.weight.data = self.logits.weight.data[:: CELL_PX**2].repeat_interleave(
            CELL_PX**2, 0
        )
        self.logits.bias = nn.Parameter(torch.full((class_count * CELL_PX**2,), -3.0))

    def compute_cell_features(self, stride_4: Tensor, stride_8: Tensor) -> Tensor:
        """Return the (B, channels, H / 4, W / 4) input of the `logits` layer."""
        context = functional.interpolate(self.context(stride_8), scale_factor=2.0, mode="bilinear")
        return self.mix(context + self.detail(stride_4))


def build_light_box_head(
    class_count: int, level_channels: tuple[int, ...], channels: int = 32
) -> v10Detect:
    """Return YOLOv10's head with narrow branches, for a network that also has a pixel head."""

    def build_branches(out_channels: int) -> nn.ModuleList:
        return nn.ModuleList(
            nn.Sequential(
                Conv(in_channels, channels),
                Conv(channels, channels, 3),
                nn.Conv2d(channels, out_channels, 1),
            )
            for in_channels in level_channels
        )

    head = v10Detect(class_count, ch=level_channels)
    head.cv2, head.cv3 = build_branches(4 * head.reg_max), build_branches(class_count)
    head.one2one_cv2, head.one2one_cv3 = deepcopy(head.cv2), deepcopy(head.cv3)
    return head


def replace_silu_with_relu(network: nn.Module) -> None:
    """Switch the activations of `network` to ReLU, which int8 kernels fuse into a convolution."""
    for module in network.modules():
        if isinstance(getattr(module, "act", None), nn.SiLU):
            module.act = nn.ReLU()
