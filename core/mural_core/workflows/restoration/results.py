"""The results of the restoration API, and their JSON form."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mural_core.base.i18n import LocalizedText, localize
from mural_core.workflows.restoration.output_paths import RestorationPaths


@dataclass(frozen=True)
class SurveyLayers:
    """The files that show a survey's restoration in the catalog's coordinates.

    Attributes:
        restored: The restored raster, or its VRT if the mosaic itself needs one.
        mask: The same for the mask.
    """

    wall: str
    survey: str
    restored: Path
    mask: Path

    def to_json(self) -> dict[str, str]:
        return {
            "wall": self.wall,
            "survey": self.survey,
            "placed": str(self.restored),
            "placed_mask": str(self.mask),
        }


@dataclass(frozen=True)
class RestorationResult:
    """A restoration that was just written.

    Attributes:
        filled_px: The number of inpainted pixels.
        total_px: The number of pixels in the output.
        layers: None for an image that was restored from a mask.
    """

    paths: RestorationPaths
    filled_px: int
    total_px: int
    layers: SurveyLayers | None = None

    def to_json(self) -> dict[str, Any]:
        layers = self.layers.to_json() if self.layers else {}
        return {**self.paths.to_json(), **layers, "filled_px": self.filled_px}

    def format_summary(self) -> LocalizedText:
        return localize(
            "{path}: {filled_px:,} pixels filled ({fraction:.1%})",
            path=self.paths.restored,
            filled_px=self.filled_px,
            fraction=self.filled_px / self.total_px,
        )


@dataclass(frozen=True)
class ExistingRestoration:
    """A survey's restoration from an earlier run."""

    paths: RestorationPaths
    layers: SurveyLayers

    def to_json(self) -> dict[str, str]:
        return self.paths.to_json() | self.layers.to_json()
