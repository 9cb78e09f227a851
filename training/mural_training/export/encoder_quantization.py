"""Dynamic int8 quantization of the transformer encoder."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn
from torch.nn import functional

from mural_training.networks.token_encoder import TokenEncoder


class TokenScaledLinear(nn.Module):
    """A linear layer whose input is scaled per channel and per token to suit one int8 range.

    A few tokens of a transformer have activations hundreds of times larger than the others.
    """

    def __init__(self, linear: nn.Linear, channel_scales: Tensor) -> None:
        super().__init__()
        self.linear, self.channel_scales = linear, nn.Buffer(channel_scales)
        self.bias = nn.Buffer(linear.bias.clone())
        linear.bias = None  # type: ignore[assignment]

    def forward(self, x: Tensor) -> Tensor:
        x = x * self.channel_scales
        # The input is the output of a GELU, so its large values are positive.
        peak = x.amax(-1, keepdim=True).clamp(min=1e-3)
        return self.linear(x / peak) * peak + self.bias


@torch.no_grad()
def smooth_encoder(encoder: TokenEncoder, run_examples: Callable[[], None]) -> None:
    """Move outlier channels' magnitude from activations into weights (Xiao et al. 2023).

    The output is unchanged. `run_examples` must run `encoder` on representative images.
    """
    encoder.merge_adapters()
    blocks, peaks = encoder.transformer.blocks, dict[nn.Module, Tensor]()

    def record_peaks(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        peak = functional.normalize(inputs[0].flatten(0, -2)).abs().amax(0)
        peaks[layer] = peak.maximum(peaks.get(layer, peak))

    def absorb_gains(layer: Any) -> Tensor:
        gains = (peaks[layer] / layer.weight.abs().amax(0)).sqrt().clamp(min=1e-4)
        layer.weight.mul_(gains)
        return 1 / gains

    layers = [x for block in blocks for x in (block.attn.qkv, block.mlp.fc1, block.mlp.fc2)]
    hooks = [layer.register_forward_pre_hook(record_peaks) for layer in layers]
    run_examples()
    for hook in hooks:
        hook.remove()
    for block in blocks:
        for norm, layer in ((block.norm1, block.attn.qkv), (block.norm2, block.mlp.fc1)):
            scales = absorb_gains(layer)
            norm.weight.mul_(scales)
            norm.bias.mul_(scales)
        block.mlp.fc2 = TokenScaledLinear(block.mlp.fc2, absorb_gains(block.mlp.fc2))


def quantize_matrix_products(model: onnx.ModelProto) -> onnx.ModelProto:
    """Quantize each MatMul that has constant weights. Seven bits avoid overflow without VNNI."""
    with TemporaryDirectory() as directory:
        path = Path(directory) / "int8.onnx"
        quantization.quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True)
        return onnx.load(path)
