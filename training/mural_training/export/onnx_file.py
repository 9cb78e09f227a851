"""Tracing a module to ONNX, and writing the file with its metadata."""

import io
import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from mural_core.base.paths import write_atomically

OPSET_VERSION = 17


def trace_to_onnx(
    module: nn.Module,
    inputs: dict[str, Tensor],
    output_names: Sequence[str] | None = None,
    dynamic_axes: dict[str, dict[int, str]] | None = None,
) -> onnx.ModelProto:
    """Trace `module` on the example `inputs`, which are given by name in positional order."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=output_names,
            dynamic_axes=dynamic_axes,
            opset_version=OPSET_VERSION,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


def write_onnx(
    model: onnx.ModelProto, path: Path, metadata_key: str, metadata: dict[str, Any]
) -> None:
    """Write `model` atomically, with `metadata` as JSON under `metadata_key`."""
    onnx.helper.set_model_props(model, {metadata_key: json.dumps(metadata)})
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(model.SerializeToString())
