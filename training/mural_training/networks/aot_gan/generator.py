"""The generator of Zeng et al. 2022, Aggregated Contextual Transformations for High-Resolution
Image Inpainting.

Images are (B, 3, H, W) in [-1, 1]. Hole masks are (B, 1, H, W), and 1 at unknown pixels.
"""

import torch
from torch import Tensor, nn

PAPER_DILATIONS = (1, 2, 4, 8)


def composite_images(image: Tensor, inpainted: Tensor, hole_mask: Tensor) -> Tensor:
    """Return `inpainted` inside `hole_mask`, and exactly `image` elsewhere."""
    return image * (1 - hole_mask) + inpainted * hole_mask


def initialize_convolutions(network: nn.Module) -> None:
    """Draw the weights from N(0, 0.02²) and zero the biases, as the paper does."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.normal_(layer.weight, 0, 0.02)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def compute_standardized_gate(logits: Tensor) -> Tensor:
    """Return the paper's gate: a sigmoid of (B, C, H, W) `logits`, standardized per channel."""
    logits = logits.float()
    mean, std = logits.mean((2, 3), keepdim=True), logits.std((2, 3), keepdim=True)
    return torch.sigmoid(10 * (logits - mean) / (std + 1e-9) - 5)


class AotBlock(nn.Module):
    """Dilated branches, fused and gated into the input (Zeng et al. 2022, section 3.1).

    (B, C, H, W) -> (B, C, H, W). A `light` block fuses and gates with 1 x 1 kernels, pads with
    zeros and computes no spatial statistics, so training on small crops transfers to any window
    size. It also adds to its input instead of replacing it, which a short training run needs.
    """

    def __init__(
        self, channels: int, dilations: tuple[int, ...] = PAPER_DILATIONS, light: bool = False
    ) -> None:
        super().__init__()

        def build_conv(out_channels: int, kernel_size: int, dilation: int = 1) -> nn.Conv2d:
            return nn.Conv2d(
                channels,
                out_channels,
                kernel_size,
                padding=dilation * (kernel_size // 2),
                dilation=dilation,
                padding_mode="zeros" if light else "reflect",
            )

        self.branches = nn.ModuleList(
            build_conv(channels // len(dilations), 3, dilation) for dilation in dilations
        )
        self.fuse, self.gate = (build_conv(channels, 1 if light else 3) for _ in range(2))
        self.light = light

    def forward(self, x: Tensor) -> Tensor:
        fused = self.fuse(torch.cat([branch(x) for branch in self.branches], 1).relu())
        if self.light:
            return x + fused * self.gate(x).sigmoid()
        return x + (fused - x) * compute_standardized_gate(self.gate(x))


class PaperGenerator(nn.Module):
    """The paper's encoder, AOT blocks and decoder (Zeng et al. 2022, section 3.1).

    (B, 3, H, W) and (B, 1, H, W) -> (B, 3, H, W). H and W are multiples of 4, and at least 36.
    """

    def __init__(self, channels: int = 256, block_count: int = 8) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv2d(4, channels // 4, 7, padding=3, padding_mode="reflect"),
            nn.ReLU(),
            nn.Conv2d(channels // 4, channels // 2, 4, 2, 1),
            nn.ReLU(),
            nn.Conv2d(channels // 2, channels, 4, 2, 1),
            nn.ReLU(),
        )
        self.blocks = nn.Sequential(*(AotBlock(channels) for _ in range(block_count)))
        self.decoder = nn.Sequential(
            nn.UpsamplingBilinear2d(scale_factor=2),
            nn.Conv2d(channels, channels // 2, 3, padding=1),
            nn.ReLU(),
            nn.UpsamplingBilinear2d(scale_factor=2),
            nn.Conv2d(channels // 2, channels // 4, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(channels // 4, 3, 3, padding=1),
            nn.Tanh(),
        )
        initialize_convolutions(self)

    def forward(self, image: Tensor, hole_mask: Tensor) -> Tensor:
        masked_image = image * (1 - hole_mask) + hole_mask
        return self.decoder(self.blocks(self.encoder(torch.cat([masked_image, hole_mask], 1))))
