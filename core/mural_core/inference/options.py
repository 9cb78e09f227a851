"""Detection options: as the user gives them, and as resolved for one model and one mosaic."""

from dataclasses import dataclass
from pathlib import Path

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.inference.blocks import BlockRunner, run_blocks_locally
from mural_core.inference.model import DetectionModel
from mural_core.raster.georeferencing import Georeference
from mural_core.raster.resolution import compute_downsample_factor


@dataclass(frozen=True)
class InferenceOptions:
    """The parameters of one inference run.

    Attributes:
        confidence: The minimum confidence of a finding.
        downsample_factor: The number of mosaic pixels per model pixel, along each axis.
        runner: Where the tiles are processed.
        checkpoint_path: A file that holds tile results until the run succeeds, so that an
            interrupted run can resume.
    """

    confidence: float
    downsample_factor: float = 1
    runner: BlockRunner = run_blocks_locally
    checkpoint_path: Path | None = None


@dataclass(frozen=True)
class DetectionOptions:
    """The user's options, which can apply to several models and mosaics.

    Attributes:
        confidence: The minimum confidence of a finding, in (0, 1]. Defaults to the model's.
        resolution: The working resolution, as `compute_downsample_factor` accepts it.
        runner: Where the tiles are processed.

    Raises:
        MuralError: `confidence` is out of range.
    """

    confidence: float | None = None
    resolution: str | None = None
    runner: BlockRunner = run_blocks_locally

    def __post_init__(self) -> None:
        if self.confidence is not None:
            _check_confidence(self.confidence)

    def resolve_inference_options(
        self, model: DetectionModel, georeference: Georeference
    ) -> InferenceOptions:
        """Apply the model's default confidence, and convert the resolution to a factor."""
        confidence = model.metadata.confidence if self.confidence is None else self.confidence
        _check_confidence(confidence)
        downsample_factor = compute_downsample_factor(georeference, self.resolution)
        return InferenceOptions(confidence, downsample_factor, runner=self.runner)


def _check_confidence(confidence: float) -> None:
    if not 0 < confidence <= 1:
        raise MuralError(
            "invalid_confidence",
            localize(
                "The confidence must be above 0 and at most 1, not {confidence:g}.",
                confidence=confidence,
            ),
        )
