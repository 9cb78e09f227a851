"""Static int8 quantization with error-compensating weight rounding."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn
from torch.nn import functional

from mural_core.inference.onnx_graph import MAX_QUANTIZED_WEIGHT

SAMPLES_PER_AXIS = 40
InputFeed = dict[str, np.ndarray]
"""A graph's inputs by name, in the positional order of the module's `forward`."""


def _is_rounded(layer: nn.Module) -> bool:
    return isinstance(layer, nn.Linear) or (isinstance(layer, nn.Conv2d) and layer.bias is not None)


@torch.no_grad()
def round_weights(network: nn.Module, feeds: Iterable[InputFeed]) -> None:
    """Round each kernel in place to the grid of `quantize_graph`, by GPTQ (Frantar et al. 2023).

    Each weight's rounding error is compensated by the remaining weights, and finally by the bias.
    Rounding to nearest changes an image's damaged area by up to 20%.
    """
    second_moments: dict[Any, Tensor] = {}

    def accumulate_moment(layer: Any, inputs: tuple[Tensor]) -> None:
        (x,) = inputs
        if isinstance(layer, nn.Linear):
            patches = x.flatten(0, -2).T[None]
        else:
            stride = max(x.shape[2] // SAMPLES_PER_AXIS, 1)
            patches = functional.unfold(x, layer.kernel_size, layer.dilation, layer.padding, stride)
            patches = patches[0].unflatten(0, (layer.groups, -1))
        patches = functional.pad(patches, (0, 0, 0, 1), value=layer.bias is not None)
        second_moments[layer] = second_moments.get(layer, 0) + (patches @ patches.mT).double()

    layers = [x for x in network.modules() if _is_rounded(x)]
    hooks = [layer.register_forward_pre_hook(accumulate_moment) for layer in layers]
    for feed in feeds:
        network(*map(torch.from_numpy, feed.values()))
    for hook in hooks:
        hook.remove()
    for layer, second_moment in second_moments.items():
        _round_layer(layer, second_moment)


def _round_layer(layer: Any, second_moment: Tensor) -> None:
    bias = layer.weight.new_zeros(len(layer.weight)) if layer.bias is None else layer.bias
    rows = torch.cat([layer.weight.flatten(1), bias[:, None]], 1).double()
    rows = rows.unflatten(0, (len(second_moment), -1))
    max_magnitude, max_index = rows[..., :-1].abs().max(2)
    scale, signs = max_magnitude.clamp(min=1e-12) / MAX_QUANTIZED_WEIGHT, rows.sign()
    diagonal = second_moment.diagonal(0, 1, 2)
    damping = torch.diag_embed(1e-3 * diagonal + 1e-6 * diagonal.mean(1, keepdim=True))
    cholesky = torch.linalg.cholesky(torch.linalg.inv(second_moment + damping), upper=True)
    for index in range(rows.shape[2] - 1):
        levels = rows[..., index] / scale
        levels = levels.round().clamp(-MAX_QUANTIZED_WEIGHT, MAX_QUANTIZED_WEIGHT)
        # The largest weight defines the scale, so it must keep its value.
        levels = torch.where(max_index == index, signs[..., index] * MAX_QUANTIZED_WEIGHT, levels)
        error = (rows[..., index] - levels * scale) / cholesky[:, index, index, None]
        rows[..., index:] -= error[..., None] * cholesky[:, None, index, index:]
    layer.weight.copy_(rows[..., :-1].reshape(layer.weight.shape))
    bias.copy_(rows[..., -1].flatten())


class _CalibrationReader(quantization.CalibrationDataReader):
    def __init__(self, feeds: Iterable[InputFeed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> InputFeed | None:
        return next(self._feeds, None)


def quantize_graph(
    model: onnx.ModelProto,
    feeds: Iterable[InputFeed],
    op_types: Sequence[str],
    node_names: list[str],
    uint8_tensors: Iterable[str] = (),
) -> onnx.ModelProto:
    """Return `model` with the selected nodes quantized to int8.

    Args:
        model: The float32 model.
        feeds: The inputs on which activation ranges are calibrated.
        op_types: The operator types to quantize.
        node_names: The nodes to quantize, if they are of those types.
        uint8_tensors: Tensors that hold integers from 0 to 255, and so need no calibration.
    """
    uint8_range = [{"rmin": np.float32(0), "rmax": np.float32(255)}]
    with TemporaryDirectory() as directory:
        output_path = Path(directory) / "int8.onnx"
        quantization.quantize_static(
            model,
            output_path,
            _CalibrationReader(feeds),
            op_types_to_quantize=list(op_types),
            nodes_to_quantize=node_names,
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,
            extra_options={
                "CalibMovingAverage": True,
                "CalibMovingAverageConstant": 0.2,
                "TensorQuantOverrides": dict.fromkeys(uint8_tensors, uint8_range),
            },
        )
        return onnx.load(output_path)
