"""The soft-mask discriminator of Zeng et al. 2022, section 3.2."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from mural_training.networks.aot_gan.generator import initialize_convolutions


class Discriminator(nn.Module):
    """(B, 3, H, W) -> (B, 1, H, W) scores: 1 for a real pixel, and 0 for an inpainted one."""

    def __init__(self, channels: int = 64) -> None:
        super().__init__()
        channel_pairs = pairwise((3, channels, 2 * channels, 4 * channels, 8 * channels))
        self.layers = nn.Sequential()
        for (in_channels, out_channels), stride in zip(channel_pairs, (2, 2, 2, 1), strict=True):
            self.layers.append(nn.Conv2d(in_channels, out_channels, 4, stride, 1, bias=False))
            self.layers.append(nn.LeakyReLU(0.2))
        self.layers.append(nn.Conv2d(8 * channels, 1, 4, 1, 1))
        initialize_convolutions(self)
        for layer in list(self.layers)[:-1:2]:
            nn.utils.parametrizations.spectral_norm(layer)

    def forward(self, image: Tensor) -> Tensor:
        scores = self.layers(image.contiguous(memory_format=torch.channels_last)).float()
        return functional.interpolate(scores, image.shape[2:], mode="bilinear")
