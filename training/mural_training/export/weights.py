"""Trainable weights files: float16 tensors and a header of plain data, with no pickled code."""

from collections.abc import Callable
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.paths import write_atomically
from mural_training.networks.aot_gan.config import GeneratorConfig
from mural_training.networks.registry import Detector, build_detector, parse_variant

# Tensor keys are part of the file format. A module attribute that is not listed here is stored
# under its own name, so renaming an attribute requires a new entry.
STORED_NAME_BY_ATTRIBUTE = {
    # YOLO Mural
    "input_depthwise": "gather",
    "star_projection": "narrow",
    "output_depthwise": "spread",
    "input_conv": "entry",
    "output_conv": "exit",
    "pixel_head": "pixels",
    # DKR-YOLO
    "channel_conv": "along",
    "increment_conv": "steps",
    # The laptop generator
    "fine_conv": "near",
    "encoder_blocks": "before",
    "coarse_down": "further_down",
    "context_projection": "setting",
    "coarse_blocks": "far",
    "coarse_projection": "back_up",
    "decoder_blocks": "after",
}

ModuleT = TypeVar("ModuleT", bound=nn.Module)


def _get_stored_key(key: str) -> str:
    return ".".join(STORED_NAME_BY_ATTRIBUTE.get(part, part) for part in key.split("."))


def write_weights(module: nn.Module, path: Path, header: dict[str, Any] | None = None) -> None:
    """Write the state of `module` atomically, with floating-point tensors in float16.

    With a `header`, the file is that dict plus the tensors under `state`. Without one, it is the
    dict of tensors.
    """
    state = {
        _get_stored_key(key): tensor.half() if tensor.is_floating_point() else tensor
        for key, tensor in module.state_dict().items()
    }
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        torch.save(state if header is None else header | {"state": state}, file)


def read_weights(
    path: Path, build_module: Callable[[dict[str, Any]], ModuleT], kind: str = "network"
) -> tuple[ModuleT, dict[str, Any]]:
    """Load a file from `write_weights` into the module that `build_module` returns.

    Args:
        path: The weights file.
        build_module: Maps the file's content to an untrained module of the right shape.
        kind: The expected kind of network, for the error message.

    Returns:
        The module, and the file's content.

    Raises:
        MuralError: `path` is not a weights file, or holds another kind of network.
    """
    try:
        content = torch.load(path, "cpu", weights_only=True)
        module = build_module(content)
        state: dict[str, Tensor] = content.get("state", content)
        module.load_state_dict({key: state[_get_stored_key(key)] for key in module.state_dict()})
    except (LookupError, TypeError, ValueError, RuntimeError, UnpicklingError, EOFError) as error:
        raise MuralError(
            "invalid_weights",
            localize("{path} is not a {kind} weights file from mural-train.", path=path, kind=kind),
        ) from error
    return module, content


def save_detector(network: Detector, path: Path) -> None:
    write_weights(
        network, path, {"variant": network.variant.to_table(), "classes": network.classes}
    )


def load_detector(path: Path) -> Detector:
    def build_module(content: dict[str, Any]) -> Detector:
        return build_detector(parse_variant(content["variant"]), content["classes"])

    return read_weights(path, build_module, "detector")[0]


def save_generator(config: GeneratorConfig, generator: nn.Module, path: Path) -> None:
    write_weights(generator, path, {"size": config.to_table()})


def load_generator(path: Path) -> tuple[GeneratorConfig, nn.Module]:
    """Return the configuration stored in `path`, and the generator in evaluation mode."""

    def parse_config(content: dict[str, Any]) -> GeneratorConfig:
        return GeneratorConfig.from_table(content["size"])

    generator, content = read_weights(
        path, lambda x: parse_config(x).build_generator(), "generator"
    )
    return parse_config(content), generator.eval()
