"""Export of a detector as a fused, quantized ONNX file with its inference settings."""

import warnings
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxslim
import torch
from torch import Tensor, nn
from torch.nn import functional

from mural_core.inference.metadata import METADATA_KEY
from mural_core.inference.onnx_graph import add_score_output
from mural_training.export.encoder_quantization import quantize_matrix_products, smooth_encoder
from mural_training.export.onnx_file import trace_to_onnx, write_onnx
from mural_training.export.quantization import InputFeed, quantize_graph, round_weights
from mural_training.networks.registry import get_context_branch
from mural_training.networks.yolo_mural import STAGE_END_INDEX, YoloMural
from mural_training.recipes.detection import ModelSettings

LOGITS_TENSOR = "logits"
FEATURE_TENSORS = ["features_4", "cells_4", "features_16"]
CONTEXT_TENSOR = "features_context"
ENCODER_SCOPE, STEM_SCOPE = "/encoder/", "/model.0/"
# The dynamic range of SimAM's squares and of PSA's softmax is too wide for int8.
FLOAT_NODE_PATTERNS = ("/attention/", "/attn/Mul", "/attn/Add", "/attn/Split", "/dfl/")
QUANTIZED_OP_TYPES = (
    "Conv", "Add", "Mul", "Concat", "Relu", "Clip", "MaxPool", "Resize", "Split", "Reshape",
    "Transpose",
)  # fmt: skip


def supports_dynamic_input(network: nn.Module) -> bool:
    """Return whether any tile size works. Networks with global attention need a fixed one."""
    return isinstance(network, YoloMural) and network.variant.laptop


class PackedStem(nn.Module):
    """The first convolution, on groups of 4 adjacent pixels. int8 kernels are slow on 3 channels.

    (1, H, W, 3) in [0, 255] -> (1, C, H / 2, W / 2). In the runtime's channels-last layout,
    neither reshape copies data.
    """

    def __init__(self, conv: Any, activation: nn.Module) -> None:
        super().__init__()
        # Two adjacent groups span 8 pixels, of which each output reads 3.
        padded = [functional.pad(conv.weight.detach(), (left, 5 - left)) for left in (3, 5)]
        weight = torch.cat(padded).view(-1, 3, 3, 2, 4).permute(0, 4, 1, 2, 3).flatten(1, 2)
        self.conv = nn.Conv2d(12, len(weight), (3, 2), (2, 1))
        self.conv.weight = nn.Parameter(weight / 255)
        self.conv.bias = nn.Parameter(conv.bias.detach().repeat(2))
        self.activation = activation

    def forward(self, rgb: Tensor) -> Tensor:
        height = rgb.shape[1]
        groups = rgb.reshape(1, height, -1, 12).permute(0, 3, 1, 2).float()
        pairs = self.activation(self.conv(functional.pad(groups, (1, 0, 1, 0))))
        shape = 1, height // 2, -1, self.conv.out_channels // 2
        return pairs.permute(0, 2, 3, 1).reshape(shape).permute(0, 3, 1, 2)


class FrozenStandardization(nn.Module):
    """A batch norm without affine terms, as plain arithmetic, which exports at any input size."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        self.mean = nn.Buffer(norm.running_mean[:, None, None])
        self.std = nn.Buffer((norm.running_var + norm.eps).sqrt()[:, None, None])

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.std


class BinExpectation(nn.Module):
    """Ultralytics' DFL decoding without a Softmax node, which is slow on many short rows.

    (1, 4 x bin_count, N) -> (1, 4, N).
    """

    def __init__(self, bin_count: int) -> None:
        super().__init__()
        self.moments = nn.Parameter(torch.stack([torch.arange(bin_count), torch.ones(bin_count)]))

    def forward(self, x: Tensor) -> Tensor:
        sums = self.moments @ x.clamp(-60, 60).exp().view(4, self.moments.shape[1], -1)
        return (sums[:, 0] / sums[:, 1])[None]


class ExportedDetector(nn.Module):
    """A fused copy of a detector for tracing.

    (1, H, W, 3) uint8 RGB -> the boxes and, with outlines, `LOGITS_TENSOR` and `FEATURE_TENSORS`.
    """

    def __init__(self, network: Any, settings: ModelSettings) -> None:
        super().__init__()
        self.network, self.settings = deepcopy(network).float().eval(), settings
        # The one-to-many head converges much sooner than the NMS-free head.
        self.network.end2end = False
        self.network.fuse(verbose=False)
        stem, head = self.network.model[0], self.network.model[-1]
        stem.conv, stem.act = PackedStem(stem.conv, stem.act), nn.Identity()
        if branch := get_context_branch(self.network):
            branch.set_submodule("norm", FrozenStandardization(branch.norm))
        if settings.outlines:
            bias = torch.tensor([settings.logit_bias.get(key, 0.0) for key in network.classes])
            self.network.pixel_head.logits.bias.data.view(len(bias), -1).add_(bias[:, None])
        head.export, head.format, head.dfl = True, "onnx", BinExpectation(head.reg_max)
        head.dynamic = supports_dynamic_input(network)

    def compute_tokens(self, rgb: Tensor) -> Tensor:
        """Return the output of the network's encoder."""
        return self.network.context_branch.encoder(rgb.permute(0, 3, 1, 2).float(), 255)

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        network, context, context_features = self.network, [], []
        if branch := get_context_branch(network):
            context_features = [branch.compute_features(self.compute_tokens(rgb))]
            context = [branch.project_features(*context_features)]
        feature_maps = network.compute_feature_maps(rgb, *context)
        if not self.settings.outlines:
            return (feature_maps[-1],)
        cells = network.compute_cell_features(feature_maps)
        stride_4, stride_16 = (
            feature_maps[i] for i in (STAGE_END_INDEX[4], network.stride_16_index)
        )
        logits = network.compute_cell_logits(feature_maps, cells)
        return feature_maps[-1], logits, stride_4, cells, stride_16, *context_features


def _quantize_detector(model: onnx.ModelProto, feeds: list[InputFeed]) -> onnx.ModelProto:
    names = [node.name for node in model.graph.node]
    # The nodes directly in the box head's scope decode coordinates, which int8 cannot represent.
    head_scope = next(name for name in names if "/dfl/" in name).split("/dfl/")[0]
    input_cast = next(x for x in model.graph.node if x.op_type == "Cast" and STEM_SCOPE in x.name)
    selected_names = [
        name
        for name in names
        if name.rpartition("/")[0] != head_scope
        and not name.startswith(ENCODER_SCOPE)
        and (STEM_SCOPE not in name or name in names[names.index(input_cast.name) :])
        and not any(pattern in name for pattern in FLOAT_NODE_PATTERNS)
    ]
    model = quantize_graph(model, feeds, QUANTIZED_OP_TYPES, selected_names, input_cast.output)
    _remove_input_requantization(model, input_cast)
    return model


def _remove_input_requantization(model: onnx.ModelProto, cast: onnx.NodeProto) -> None:
    """Remove the conversion of the uint8 input to float and back to uint8."""
    nodes = model.graph.node
    (quantize,) = (node for node in nodes if cast.output[0] in node.input)
    for node in nodes:
        node.input[:] = [cast.input[0] if x == quantize.output[0] else x for x in node.input]
    nodes.remove(quantize)
    nodes.remove(cast)


def _run_encoder(detector: ExportedDetector, feeds: list[InputFeed]) -> None:
    for feed in feeds:
        detector.compute_tokens(torch.from_numpy(feed["rgb"]))


def export_detector(
    network: Any,
    path: Path,
    settings: ModelSettings,
    provenance: dict[str, Any],
    calibration_tiles: Iterable[np.ndarray] = (),
) -> None:
    """Write `network` as an ONNX file that the engine can run.

    Args:
        network: A damage or motif detector. It is not modified.
        path: The output file.
        settings: The inference settings, which are stored in the metadata.
        provenance: Further metadata entries, such as the recipe text.
        calibration_tiles: Representative (H, W, 3) uint8 tiles. Required if `settings.int8` is set.
    """
    example = torch.zeros(1, settings.tile_px, settings.tile_px, 3, dtype=torch.uint8)
    detector = ExportedDetector(network, settings)
    feeds = [{"rgb": tile[None]} for tile in calibration_tiles] if settings.int8 else []
    feature_tensors = FEATURE_TENSORS
    if branch := get_context_branch(detector.network):
        feature_tensors = [*FEATURE_TENSORS, CONTEXT_TENSOR]
        if feeds:
            smooth_encoder(branch.encoder, lambda: _run_encoder(detector, feeds))
    round_weights(detector, feeds)
    model = trace_to_onnx(
        detector,
        {"rgb": example},
        ["boxes", LOGITS_TENSOR, *feature_tensors] if settings.outlines else ["boxes"],
        {"rgb": {1: "height", 2: "width"} if supports_dynamic_input(network) else {}},
    )
    with warnings.catch_warnings(action="ignore"):
        model = onnxslim.slim(model)
    if settings.int8:
        model = _quantize_detector(model, feeds)
        model = quantize_matrix_products(model) if branch else model
    metadata = {"classes": network.classes} | settings.to_table() | provenance
    if settings.outlines:
        add_score_output(model, LOGITS_TENSOR, len(network.classes))
        metadata |= {"logits": LOGITS_TENSOR, "features": feature_tensors}
    write_onnx(model, path, METADATA_KEY, metadata)
