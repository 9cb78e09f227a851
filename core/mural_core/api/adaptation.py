"""Adapting a model to a cave, and selecting a cave's default model."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from mural_core.api.arguments import AnyPath, to_path
from mural_core.base.progress import ProgressCallback

if TYPE_CHECKING:
    from mural_core.workflows.adaptation.pipeline import AdaptationResult


def teach(
    *catalogs: AnyPath,
    out: AnyPath,
    model: AnyPath | None = None,
    progress: ProgressCallback | None = None,
) -> AdaptationResult:
    """Adapt a model to the marks and reviewed findings in catalogs, as `mural teach` does.

    Args:
        *catalogs: The catalogs to learn from. They are not modified.
        out: The `.onnx` file to write.
        model: The base model: an ONNX file, or "fast". Defaults to the bundled model, or to the
            fast one if the first cave uses it.
        progress: Called with the completed and total tile counts.

    Returns:
        The annotation counts, and each class's error rates and area before and after.

    Raises:
        MuralError: A path is invalid, the model cannot be adapted, or annotations are too few.
    """
    from mural_core.workflows.adaptation.pipeline import adapt_model

    return adapt_model([Path(path) for path in catalogs], Path(out), to_path(model), progress)


def remember_model(catalog: AnyPath, model: AnyPath | None = None) -> Path | None:
    """Set a cave's default model, as `mural remember` does.

    Args:
        catalog: The cave's catalog.
        model: An ONNX file or "fast", which is copied next to the catalog. None selects the bundled
            default model.

    Returns:
        The path of the copy, or None for the bundled model.

    Raises:
        MuralError: The catalog is invalid or read-only, or the model is invalid.
    """
    from mural_core.workflows.adaptation.catalog_model import set_catalog_model

    return set_catalog_model(Path(catalog), to_path(model))
