"""The detectors that share one trainer: YOLO Mural for damage, and DKR-YOLO for motifs."""

from typing import Any

from mural_training.networks.context_branch import ContextBranch
from mural_training.networks.dkr_yolo.network import MOTIF_VARIANTS, DkrYolo, MotifVariant
from mural_training.networks.yolo_mural import DAMAGE_VARIANTS, DamageVariant, YoloMural

Detector = YoloMural | DkrYolo
DetectorVariant = DamageVariant | MotifVariant
NAMED_VARIANTS: dict[str, DetectorVariant] = {**DAMAGE_VARIANTS, **MOTIF_VARIANTS}


def build_detector(
    variant: DetectorVariant, classes: tuple[str, ...], *, pretrained: bool = False
) -> Detector:
    """Return a new detector. With `pretrained`, a MobileNetV4 backbone has ImageNet weights."""
    if isinstance(variant, MotifVariant):
        return DkrYolo(variant, classes, pretrained=pretrained)
    return YoloMural(variant, classes, pretrained=pretrained)


def get_context_branch(network: object) -> ContextBranch | None:
    """Return the branch that holds the encoder of `network`, or None if it has no encoder."""
    return network.context_branch if isinstance(network, YoloMural) else None


def parse_variant(table: dict[str, Any]) -> DetectorVariant:
    """Return the variant whose `to_table()` is `table`."""
    return (MotifVariant if "snake" in table else DamageVariant).from_table(table)


def convert_detector(
    network: Detector, variant: DetectorVariant, classes: tuple[str, ...]
) -> Detector:
    """Return `network` as `variant`, for `classes`. New or resized tensors are initialized."""
    if (variant, classes) == (network.variant, network.classes):
        return network
    result = build_detector(variant, classes)
    source = network.state_dict()
    result.load_state_dict(
        {
            key: source[key] if key in source and source[key].shape == tensor.shape else tensor
            for key, tensor in result.state_dict().items()
        }
    )
    return result
