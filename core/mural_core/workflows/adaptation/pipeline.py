"""The adaptation pipeline: from annotated catalogs to an adapted ONNX model."""

import datetime
import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mural_core.base.errors import MuralError, log_note
from mural_core.base.i18n import LocalizedText, localize, localize_class_name
from mural_core.base.paths import write_atomically
from mural_core.base.progress import ProgressCallback
from mural_core.base.thread_pool import limit_blas_threads
from mural_core.catalog import connection
from mural_core.catalog.portable.editing import read_classes
from mural_core.inference.model import DetectionModel
from mural_core.workflows.adaptation.annotations import Annotation, read_annotations
from mural_core.workflows.adaptation.catalog_model import HISTORY_KEY, load_base_model
from mural_core.workflows.adaptation.evaluation import Evaluation
from mural_core.workflows.adaptation.logistic_regression import CorrectionFitter
from mural_core.workflows.adaptation.model_adapter import ModelAdapter
from mural_core.workflows.adaptation.sampling import collect_samples
from mural_core.workflows.adaptation.sampling_plan import MAX_ANNOTATED_TILE_COUNT, UNLABELLED

MIN_ANNOTATION_COUNT = 4

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AdaptationResult(Evaluation):
    """The outcome of one adaptation.

    Attributes:
        path: The adapted model.
        mark_counts: The annotations used, by class. Rejected findings count as `not CLASS`.
        class_names: The display name of each key of `classes`.
    """

    path: Path
    mark_counts: dict[str, int]
    class_names: dict[str, LocalizedText]

    def to_json(self) -> dict[str, Any]:
        """Return the fields that model metadata and the JSON `result` event share."""
        return {
            "marks": self.mark_counts,
            "before": self.errors_before.to_json(),
            "after": self.errors_after.to_json(),
            "classes": {key: item.to_json() for key, item in self.classes.items()},
        }


@limit_blas_threads()  # also keeps the fitted weights independent of the CPU count
def adapt_model(
    catalogs: list[Path],
    output_path: Path,
    base_model_path: Path | None = None,
    progress: ProgressCallback | None = None,
) -> AdaptationResult:
    """Write a copy of a model that is corrected by the annotations in `catalogs`.

    Args:
        catalogs: Only read.
        output_path: An `.onnx` path. An existing file is replaced only if it is an adapted model.
        base_model_path: Defaults to `load_base_model` of the first catalog.
        progress: Reports the sampled tiles.

    Raises:
        MuralError: A path is invalid, the model cannot be adapted, or annotations are too few.
    """
    _check_output_path(output_path, base_model_path)
    unique_catalogs = list(dict.fromkeys(path.resolve() for path in catalogs))
    model = DetectionModel(base_model_path) if base_model_path else load_base_model(catalogs[0])
    adapter = ModelAdapter(model)
    annotations, classes = read_annotations(unique_catalogs, model.metadata.classes)
    if len(annotations) < MIN_ANNOTATION_COUNT:
        raise MuralError(
            "too_few_annotations",
            localize(
                "There are {count} usable marks and reviewed findings, but teaching needs at "
                "least {min_count}. Mark some damage and some intact paint.",
                count=len(annotations),
                min_count=MIN_ANNOTATION_COUNT,
            ),
        )
    samples = collect_samples(annotations, adapter, progress)
    sampled = _select_sampled_annotations(annotations, set(samples.annotation_indices))
    fitter = CorrectionFitter(samples, annotations, classes, model.metadata.get_score_threshold(1))
    correction, evaluation = fitter.fit_correction()
    result = AdaptationResult(
        evaluation.errors_before,
        evaluation.errors_after,
        evaluation.classes,
        output_path,
        _count_by_class(sampled),
        _read_class_names(catalogs[0], classes),
    )
    surveys = {(item.catalog.name, item.survey.wall, item.survey.survey) for item in sampled}
    record = result.to_json() | {
        "date": datetime.date.today().isoformat(),
        "from": model.checksum,
        "surveys": sorted(surveys),
    }
    history = [*model.metadata.properties.get(HISTORY_KEY, []), record]
    properties = {"classes": classes, HISTORY_KEY: history}
    content = adapter.build_corrected_model(correction, properties)
    with write_atomically(output_path) as temporary_path:
        temporary_path.write_bytes(content)
    return result


def _select_sampled_annotations(
    annotations: list[Annotation], indices: set[int]
) -> list[Annotation]:
    """Return the annotations at `indices`, and log a note if a drawn mark is not among them."""
    if UNLABELLED not in indices:
        raise MuralError(
            "no_surveyed_area",
            localize("The marked walls have no surveyed area. Outline it, or reset it."),
        )
    if count := sum(i not in indices and not item.is_review for i, item in enumerate(annotations)):
        text = localize(
            "Skipped {count} mark(s): teaching reads only the {tile_count} tiles with the most "
            "marks. Place marks in groups.",
            count=count,
            tile_count=MAX_ANNOTATED_TILE_COUNT,
        )
        log_note(logger, "annotations_not_sampled", text)
    return [item for index, item in enumerate(annotations) if index in indices]


def _read_class_names(catalog: Path, class_keys: tuple[str, ...]) -> dict[str, LocalizedText]:
    with connection.read_transaction(catalog) as db:
        rows = {row["class"]: row for row in read_classes(db)}
    return {key: localize_class_name(key, rows) for key in class_keys}


def _count_by_class(annotations: list[Annotation]) -> dict[str, int]:
    counts = Counter(
        f"not {item.class_key}" if item.is_review and not item.is_positive else item.class_key
        for item in annotations
    )
    return dict(sorted(counts.items()))


def _check_output_path(output_path: Path, base_model_path: Path | None) -> None:
    if output_path.suffix.lower() != ".onnx":
        raise MuralError(
            "invalid_model_suffix",
            localize("The model file name {path} must end in .onnx.", path=output_path),
        )
    connection.check_writable(output_path)
    if not output_path.exists():
        return
    is_adapted = HISTORY_KEY in DetectionModel(output_path).metadata.properties
    if not is_adapted or (
        base_model_path and base_model_path.exists() and output_path.samefile(base_model_path)
    ):
        raise MuralError(
            "model_overwrite_refused",
            localize(
                "{path} is the base model or a model that was not taught, so it will not be "
                "overwritten. Choose another file name.",
                path=output_path,
            ),
        )
