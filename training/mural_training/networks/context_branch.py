"""The branch that gives YOLO Mural the semantics of a foundation model."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.modules import Conv

from mural_core.inference.onnx_graph import CELL_PX, build_cell_kernel
from mural_training.networks.token_encoder import TokenEncoder

CONTEXT_STRIDE_PX = 16
CHANNEL_COUNT = 128
# With few labelled walls, a head on clean tokens identifies the wall instead of the damage.
CHANNEL_NOISE_STD, ELEMENT_NOISE_STD, DROPOUT = 0.6, 0.4, 0.1


class ContextBranch(nn.Module):
    """Maps an encoder's tokens to the context of the convolutional network.

    (B, C, H / token_px, W / token_px) -> (B, neck_channels + class_count, H / 16, W / 16). The
    first channels are added to the neck, and the others are coarse logits. All start at zero, so
    the branch can be added to a trained network.
    """

    def __init__(self, encoder: TokenEncoder, neck_channels: int, classes: tuple[str, ...]) -> None:
        super().__init__()
        self.encoder = encoder
        self.norm = nn.BatchNorm2d(encoder.channel_count, affine=False)
        self.projection = Conv(encoder.channel_count, CHANNEL_COUNT, act=nn.ReLU())
        self.spatial_mix = Conv(CHANNEL_COUNT, CHANNEL_COUNT, 3, act=nn.ReLU())
        self.output = nn.Conv2d(CHANNEL_COUNT, neck_channels + len(classes), 1)
        for parameter in self.output.parameters():
            nn.init.zeros_(parameter)
        # Cracks get no coarse logit, which would widen them.
        kernel = build_cell_kernel(np.diag([key != "crack" for key in classes]))
        self.cell_kernel = nn.Buffer(torch.from_numpy(kernel).float(), persistent=False)

    def compute_features(self, tokens: Tensor) -> Tensor:
        """Return the (B, CHANNEL_COUNT, h, w) input of the output layer."""
        tokens = self.norm(tokens)
        if self.training:
            tokens = tokens + CHANNEL_NOISE_STD * torch.randn_like(tokens[..., :1, :1])
            tokens = tokens + ELEMENT_NOISE_STD * torch.randn_like(tokens)
        features = self.projection(tokens)
        return features + self.spatial_mix(functional.dropout2d(features, DROPOUT, self.training))

    def project_features(self, features: Tensor) -> Tensor:
        """Return the context, at stride 16, for the result of `compute_features`."""
        factor = self.encoder.token_px / CONTEXT_STRIDE_PX
        return functional.interpolate(self.output(features), scale_factor=factor, mode="bilinear")

    def enlarge_logits(self, coarse_logits: Tensor) -> Tensor:
        """(B, classes, H / 16, W / 16) -> (B, classes x 16, H / 4, W / 4): one logit per pixel."""
        factor = CONTEXT_STRIDE_PX / CELL_PX
        cells = functional.interpolate(coarse_logits, scale_factor=factor, mode="bilinear")
        return functional.conv2d(functional.pad(cells, (1,) * 4, "replicate"), self.cell_kernel)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.project_features(self.compute_features(tokens))
