"""The metadata of a detection model, parsed from each supported ONNX format."""

import ast
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mural_core.base.i18n import LocalizedText, localize
from mural_core.base.parsing import normalize_text

METADATA_KEY = "mural"
ULTRALYTICS_CONFIDENCE = 0.25


class ModelFormatError(ValueError):
    """An ONNX file violates the model format of docs/models.md."""

    def __init__(self, text: LocalizedText) -> None:
        super().__init__(text)
        self.text = text


@dataclass(frozen=True)
class ModelMetadata:
    """How a model is tiled and how its scores are interpreted.

    Attributes:
        classes: The class keys, in the order of the network's outputs.
        tile_shape: The (H, W) of the network input.
        margin_px: The border of the input that is context only. Its scores are discarded.
        overlap_px: The overlap between the cores (inputs without margins) of adjacent tiles.
        threshold: The score from which a pixel is damage.
        confidence: The default minimum confidence of a finding.
        min_area_px: The minimum area of a finding.
        gaps_px: By class, the widest gap within a single finding.
        has_dynamic_input: Whether smaller inputs, in multiples of 32 pixels, are accepted.
        is_box_only: Whether the model outputs boxes but no per-pixel scores.
        properties: The JSON object stored under `METADATA_KEY`; empty for other formats.
    """

    classes: tuple[str, ...]
    tile_shape: tuple[int, int]
    margin_px: int
    overlap_px: int
    threshold: float
    confidence: float
    min_area_px: int
    gaps_px: Mapping[str, int]
    has_dynamic_input: bool
    is_box_only: bool
    properties: dict[str, Any]

    def __post_init__(self) -> None:
        validate_tiling(min(self.tile_shape), self.margin_px, self.overlap_px)
        if self.margin_px and self.is_box_only:
            raise ModelFormatError(localize("margin_px must be 0 for a model with only boxes"))
        if "all" in self.classes:
            raise ModelFormatError(localize("the class name 'all' is reserved for the total"))

    @property
    def core_shape(self) -> tuple[int, int]:
        """The (H, W) of a tile without its margin."""
        height, width = self.tile_shape
        return height - 2 * self.margin_px, width - 2 * self.margin_px

    @property
    def stride_px(self) -> int:
        """The vertical distance between adjacent tiles."""
        return self.core_shape[0] - self.overlap_px

    def get_score_threshold(self, confidence: float) -> float:
        """Return the minimum score of a damage pixel or box, given a minimum `confidence`."""
        return confidence if self.is_box_only else min(self.threshold, confidence)

    def get_max_distance_px(self, class_key: str) -> int:
        """Return the maximum distance at which two pixels of a class belong to one finding."""
        return self.gaps_px.get(class_key, 0) + 1


def validate_tiling(tile_px: int, margin_px: int, overlap_px: int) -> None:
    """Raise `ModelFormatError`, a `ValueError`, if the tiling parameters are inconsistent."""
    if margin_px < 0 or not 0 < overlap_px <= tile_px // 2 - 2 * margin_px:
        raise ModelFormatError(
            localize(
                "tiles of {tile_px} pixels cannot have overlap_px={overlap_px} and "
                "margin_px={margin_px}",
                tile_px=tile_px,
                overlap_px=overlap_px,
                margin_px=margin_px,
            )
        )


def parse_native_metadata(
    onnx_metadata: Mapping[str, str], has_dynamic_input: bool, is_box_only: bool
) -> ModelMetadata:
    """Parse the metadata that `mural-train` and `mural teach` write."""
    properties = json.loads(onnx_metadata[METADATA_KEY])
    tile_px, classes = properties["tile_px"], tuple(properties["classes"])
    return ModelMetadata(
        classes=classes,
        tile_shape=(tile_px, tile_px),
        margin_px=properties.get("margin_px", 0),
        overlap_px=properties["overlap_px"],
        threshold=properties["threshold"],
        confidence=properties["confidence"],
        min_area_px=properties["min_area_px"],
        gaps_px=dict(properties.get("gaps_px", {})),
        has_dynamic_input=has_dynamic_input,
        is_box_only=is_box_only,
        properties=properties,
    )


def parse_ultralytics_metadata(
    onnx_metadata: Mapping[str, str], is_box_only: bool
) -> ModelMetadata:
    """Parse the metadata of an unmodified ultralytics `detect` or `segment` export."""
    if (task := onnx_metadata.get("task", "detect")) not in ("detect", "segment"):
        raise ModelFormatError(localize("its task is {task}", task=task))
    names = ast.literal_eval(onnx_metadata["names"])
    height, width = ast.literal_eval(onnx_metadata["imgsz"])
    return ModelMetadata(
        classes=tuple(normalize_text(names[i]).replace(" ", "_") for i in range(len(names))),
        tile_shape=(height, width),
        margin_px=0,
        overlap_px=min(height, width) // 5,
        threshold=1.0,  # an instance is kept or dropped as a whole
        confidence=ULTRALYTICS_CONFIDENCE,
        min_area_px=1,
        gaps_px={},
        has_dynamic_input=False,
        is_box_only=is_box_only,
        properties={},
    )
