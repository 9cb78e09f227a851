"""The CPU-sized generator: AOT blocks that predict a residual on a smooth interpolation."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mural_training.networks.aot_gan.generator import AotBlock

DILATIONS = (1, 2, 3, 4)
PYRAMID_DEPTH = 5
CONTEXT_STRIDE_PX = 8
MIN_CONTRAST = 0.03
EPSILON = 1e-6


def _upsample(x: Tensor, factor: int = 2) -> Tensor:
    return functional.interpolate(x, scale_factor=factor, mode="bilinear")


def _apply_box_blur(x: Tensor) -> Tensor:
    return functional.avg_pool2d(x, 3, 1, 1, count_include_pad=False)


def _compute_local_mean(x: Tensor) -> Tensor:
    return _apply_box_blur(functional.avg_pool2d(x, CONTEXT_STRIDE_PX))


def interpolate_holes(image: Tensor, hole_mask: Tensor) -> Tensor:
    """Fill holes by pull-push interpolation (Gortler et al. 1996), with one relaxation per level.

    (B, 3, H, W) and (B, 1, H, W) -> (B, 3, H, W). H and W are multiples of 32.
    """
    masked_image = image * (1 - hole_mask)
    levels = [(masked_image, 1 - hole_mask)]
    for _ in range(PYRAMID_DEPTH):
        sums, weights = levels[-1]
        levels.append((functional.avg_pool2d(sums, 2), functional.avg_pool2d(weights, 2)))
    sums, weights = levels.pop()
    estimate = _apply_box_blur(sums) / (_apply_box_blur(weights) + EPSILON)
    for sums, weights in reversed(levels[1:]):
        confidence = (2 * weights).clamp(max=1)
        data_term, prior_weight = sums * (confidence / (weights + EPSILON)), 1 - confidence
        relaxed = _apply_box_blur(data_term + prior_weight * _upsample(estimate))
        estimate = data_term + prior_weight * relaxed
    return masked_image + hole_mask * _upsample(estimate)


class LaptopGenerator(nn.Module):
    """Light AOT blocks (Zeng et al. 2022) at strides 4 and 8, with skip connections.

    (B, 3, H, W) and (B, 1, H, W) -> (B, 3, H, W). H and W are multiples of 32.

    The input is normalized by its local mean and contrast, so what the network learns about a
    line transfers between paint colours. Untrained, it returns `interpolate_holes`.
    """

    def __init__(self, channels: int = 64, block_count: int = 6) -> None:
        super().__init__()
        fine_channels, coarse_channels = channels // 2, 2 * channels
        stage_depth = block_count // 3

        def build_stage(stage_channels: int, depth: int) -> nn.Sequential:
            blocks = (AotBlock(stage_channels, DILATIONS, light=True) for _ in range(depth))
            return nn.Sequential(*blocks)

        self.stem = nn.Conv2d(16, fine_channels, 3, padding=1)
        self.fine_conv = nn.Conv2d(fine_channels, fine_channels, 3, padding=1)
        self.down = nn.Conv2d(fine_channels, channels, 3, 2, 1)
        self.encoder_blocks = build_stage(channels, stage_depth)
        self.coarse_down = nn.Conv2d(channels, coarse_channels, 2, 2)
        self.context_projection = nn.Conv2d(5, coarse_channels, 1)
        self.coarse_blocks = build_stage(coarse_channels, stage_depth)
        self.coarse_projection = nn.Conv2d(coarse_channels, channels, 1)
        self.decoder_blocks = build_stage(channels, block_count - 2 * stage_depth)
        self.up = nn.Conv2d(channels, 4 * fine_channels, 1)
        self.merge = nn.Conv2d(fine_channels, fine_channels, 3, padding=1)
        self.correction = nn.Conv2d(fine_channels, 12, 3, padding=1)
        for layer in (self.stem, self.fine_conv, self.down, self.coarse_down, self.merge):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        for parameter in self.correction.parameters():
            nn.init.zeros_(parameter)

    def forward(self, image: Tensor, hole_mask: Tensor) -> Tensor:
        smooth = interpolate_holes(image, hole_mask)
        colour, valid_fraction = _compute_local_mean(smooth), _compute_local_mean(1 - hole_mask)
        detail = smooth - _upsample(colour, CONTEXT_STRIDE_PX)
        variance = _apply_box_blur(_compute_local_mean(detail * detail).mean(1, keepdim=True))
        contrast = (variance + MIN_CONTRAST**2).sqrt()
        context = torch.cat([colour, valid_fraction, 4 * contrast], 1)
        contrast = _upsample(contrast, CONTEXT_STRIDE_PX)
        # Holes are encoded as 0, so the zero padding around a window is treated as a hole.
        x = functional.pixel_unshuffle(torch.cat([detail / contrast, 1 - hole_mask], 1), 2)
        x = self.stem(x.contiguous(memory_format=torch.channels_last))
        fine = x + self.fine_conv(x.relu())
        middle = self.encoder_blocks(self.down(fine.relu()))
        coarse = self.coarse_blocks(self.coarse_down(middle) + self.context_projection(context))
        upsampled = functional.interpolate(self.coarse_projection(coarse), scale_factor=2)
        x = fine + functional.pixel_shuffle(self.up(self.decoder_blocks(middle + upsampled)), 2)
        x = x + self.merge(x.relu())
        return smooth + hole_mask * contrast * functional.pixel_shuffle(self.correction(x), 2)
