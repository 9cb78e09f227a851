"""A frozen DINOv2 (Oquab et al. 2023) with low-rank adapters, applied to fixed-size windows."""

from typing import Any

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional

from mural_training import PADDING_LEVEL
from mural_training.networks.pretrained import ENCODER_NAMES

WINDOW_PX = 512
PATCH_PX = 16
OUTPUT_BLOCKS = (5, 8, 11)


class LowRankAdapter(nn.Module):
    """A frozen linear layer plus a trainable low-rank update (Hu et al. 2021)."""

    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.base = base
        self.down = nn.Linear(base.in_features, rank, bias=False)
        self.up = nn.Linear(rank, base.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + self.up(self.down(x))

    @torch.no_grad()
    def merge_weights(self) -> nn.Linear:
        """Add the update to the base layer in place, and return that layer."""
        self.base.weight.add_(self.up.weight @ self.down.weight)
        return self.base


def _freeze_parameters(network: nn.Module) -> None:
    """Turn parameters into non-persistent buffers, which weight files and optimizers omit."""
    for module in network.modules():
        for name, parameter in list(module.named_parameters(recurse=False)):
            delattr(module, name)
            module.register_buffer(name, parameter.data, persistent=False)


class TokenEncoder(nn.Module):
    """(B, 3, H, W) RGB in [0, white_level] -> (B, channel_count, H / token_px, W / token_px).

    Attention is limited to windows of `WINDOW_PX`, so the cost is linear in the area, and the
    tile size does not change the statistics that the network saw in training.
    """

    def __init__(self, name: str, token_px: int, adapter_rank: int) -> None:
        super().__init__()
        self.token_px, self.window_tokens = token_px, WINDOW_PX // token_px
        self.transformer: Any = timm.create_model(
            ENCODER_NAMES[name],
            pretrained=True,
            patch_size=PATCH_PX,
            img_size=self.window_tokens * PATCH_PX,
        )
        self.channel_count = self.transformer.embed_dim * len(OUTPUT_BLOCKS)
        self.mean = nn.Buffer(torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1), persistent=False)
        self.std = nn.Buffer(torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1), persistent=False)
        _freeze_parameters(self.transformer)
        blocks = self.transformer.blocks
        for layer_name, layer in list(blocks.named_modules()):
            if adapter_rank and isinstance(layer, nn.Linear):
                blocks.set_submodule(layer_name, LowRankAdapter(layer, adapter_rank))

    def merge_adapters(self) -> None:
        """Replace each adapter by one linear layer with the same output."""
        for name, layer in list(self.named_modules()):
            if isinstance(layer, LowRankAdapter):
                self.set_submodule(name, layer.merge_weights())

    def forward(self, images: Tensor, white_level: float = 1) -> Tensor:
        batch_size, _, height, width = images.shape
        reduction, side = self.token_px // PATCH_PX, self.window_tokens
        row_count, column_count = ((size + WINDOW_PX - 1) // WINDOW_PX for size in (height, width))
        reduced = functional.avg_pool2d(images, reduction) if reduction > 1 else images
        right = (column_count * WINDOW_PX - width) // reduction
        bottom = (row_count * WINDOW_PX - height) // reduction
        padded = functional.pad(reduced, (0, right, 0, bottom), value=PADDING_LEVEL * white_level)
        size = side * PATCH_PX
        windows = padded.reshape(batch_size, 3, row_count, size, column_count, size)
        windows = windows.permute(0, 2, 4, 1, 3, 5).reshape(-1, 3, size, size)
        outputs = self.transformer.forward_intermediates(
            (windows - self.mean * white_level) / (self.std * white_level),
            OUTPUT_BLOCKS,
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        shape = batch_size, row_count, column_count, side, side, self.channel_count
        tokens = torch.cat(outputs, 2).reshape(shape).permute(0, 1, 3, 2, 4, 5)
        tokens = tokens.reshape(batch_size, row_count * side, -1, self.channel_count)
        return tokens[:, : height // self.token_px, : width // self.token_px].permute(0, 3, 1, 2)
