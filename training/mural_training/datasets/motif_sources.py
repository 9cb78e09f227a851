"""Motif labels from a user's data set, a reviewed catalog or one of the project's box files."""

from pathlib import Path

from mural_core.catalog.schema.motif_classes import MOTIF_CLASSES
from mural_training.datasets.labels import Dataset
from mural_training.datasets.loader import read_dataset
from mural_training.datasets.motif_catalogs import read_reviewed_motifs
from mural_training.datasets.motif_scenes import read_scenes


def read_motif_dataset(
    root: Path,
    classes: tuple[str, ...],
    class_mapping: dict[str, str],
    labels_path: Path | None = None,
) -> Dataset:
    """Read `root` as `read_dataset` does, or else the box file `labels_path` for images in it.

    The Chinese names of the catalog's motif classes need no entry in `class_mapping`.
    """
    if labels_path:
        return read_scenes(labels_path, root, classes)
    key_by_chinese_name = {
        name: key for key, _, name, *_ in MOTIF_CLASSES if key in classes or not classes
    }
    return read_dataset(root, classes, key_by_chinese_name | class_mapping, read_reviewed_motifs)
