"""MobileNetV4-Conv-S (Qin et al. 2024) as a YOLO backbone that can start from ImageNet weights."""

from typing import Any

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from ultralytics.nn.modules import Conv

from mural_training.networks.pretrained import MOBILENET_NAME


class EqualizedBlock(nn.Module):
    """A residual block with a per-channel gain on its skip connection. Preserves (B, C, H, W).

    With the pretrained weights, channel magnitudes at the end of a stage differ by a factor of
    100. The largest channels would dominate both the neck's input and the int8 range.

    Args:
        block: The timm block to wrap. Its weights are rescaled in place.
        input_scale: The per-channel divisor that has been applied to the input.
        output_scale: The per-channel divisor to apply to the output.
    """

    def __init__(self, block: Any, input_scale: Tensor, output_scale: Tensor) -> None:
        super().__init__()
        channels = len(input_scale)
        self.block, block.has_skip = block, False
        self.skip = nn.Conv2d(channels, channels, 1, groups=channels, bias=False)
        self.skip.weight.copy_((input_scale / output_scale).view(-1, 1, 1, 1))
        _scale_input(block, input_scale)
        block.pw_proj.bn.weight /= output_scale
        block.pw_proj.bn.bias /= output_scale

    def forward(self, x: Tensor) -> Tensor:
        return self.skip(x) + self.block(x)


def _scale_input(block: Any, gain: Tensor) -> None:
    if isinstance(block.dw_start, nn.Identity):
        block.pw_exp.conv.weight *= gain.view(1, -1, 1, 1)
    else:
        block.dw_start.conv.weight *= gain.view(-1, 1, 1, 1)


def _equalize_stage(stage: Any, block_count: int) -> Tensor:
    """Scale the last `block_count` blocks to about unit variance, and return the final divisor."""
    stds = torch.stack([block.pw_proj.bn.weight for block in stage]).square().cumsum(0).sqrt()
    divisor = torch.ones_like(stds[0])
    for index in range(len(stage) - block_count, len(stage)):
        stage[index], divisor = EqualizedBlock(stage[index], divisor, stds[index]), stds[index]
    return divisor


@torch.no_grad()
def build_mobilenet_layers(pretrained: bool) -> list[nn.Module]:
    """Return YOLO layers 0 to 8. They take RGB in [0, 1]: the stem includes the normalization."""
    source: Any = timm.create_model(MOBILENET_NAME, pretrained=pretrained)
    stem = Conv(3, 32, 3, 2)
    stem.conv = source.conv_stem
    stem.bn.load_state_dict(source.bn1.state_dict())
    stem.conv.weight /= torch.tensor(IMAGENET_DEFAULT_STD)[:, None, None]
    stem.bn.running_mean += stem.conv.weight.sum((2, 3)) @ torch.tensor(IMAGENET_DEFAULT_MEAN)
    _scale_input(source.blocks[3][0], _equalize_stage(source.blocks[2], 2))
    _equalize_stage(source.blocks[3], 1)
    return [stem, *(layer for stage in source.blocks[:4] for layer in (stage[:1], stage[1:]))]
