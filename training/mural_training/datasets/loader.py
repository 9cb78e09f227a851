"""Reading a labelled data set in any supported format, and splitting it without leakage."""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.parsing import normalize_text
from mural_core.catalog.portable.discovery import find_catalogs
from mural_training.datasets.catalogs import read_reviewed_damage
from mural_training.datasets.directories import read_directory
from mural_training.datasets.labels import Dataset, LabelledImage

HELD_OUT_DIRECTORY = re.compile(
    r"(val|valid|validation|dev|test|testing)([\d_ -].*)?", re.IGNORECASE
)
HELD_OUT_FRACTION = 0.2
IGNORE_CLASS = "ignore"
WILDCARD = "*"


def read_dataset(
    root: Path,
    classes: tuple[str, ...],
    class_mapping: dict[str, str],
    read_catalog: Callable[[Path], Iterable[LabelledImage]] = read_reviewed_damage,
) -> Dataset:
    """Read and split a labelled data set.

    Args:
        root: A catalog, a directory of catalogs, or a directory of images and label files.
        classes: The model's classes. If empty, the data set's own class names are used.
        class_mapping: The class, or `ignore`, for each other name. The key `*` is the default.
        read_catalog: Reads the images of one catalog.

    Raises:
        MuralError: There is no labelled image, a label file is invalid, or a class is unmapped.
    """
    catalogs = list(find_catalogs([root]))
    if catalogs:
        images = [image for catalog in catalogs for image in read_catalog(catalog)]
    else:
        images = read_directory(root)
    if not images:
        raise MuralError(
            "no_labelled_images",
            localize(
                "{root} has no labelled image. Use a directory with YOLO, Pascal VOC or COCO "
                "labels or masks, or a reviewed catalog.",
                root=root,
            ),
        )
    # A catalog also has classes that are not visible in photographs, so it ignores unmapped ones.
    default_class = class_mapping.get(WILDCARD, IGNORE_CLASS if catalogs and classes else None)
    class_by_name = {
        name: default_class or name.replace(" ", "_")
        for name in map(normalize_text, _collect_class_names(images))
    }
    class_by_name |= {normalize_text(name): name for name in classes}
    class_by_name |= {normalize_text(name): target for name, target in class_mapping.items()}
    images = _map_classes(images, class_by_name, classes or tuple(class_by_name.values()), root)
    annotated_classes = _collect_class_names(images) or frozenset(classes)
    return Dataset(*_split_images(images, root), annotated_classes)


def create_no_training_images_error() -> MuralError:
    return MuralError(
        "no_training_images",
        localize(
            "No labelled image is left for training: each is held out, or shares its source with "
            "one that is."
        ),
    )


def _collect_class_names(images: list[LabelledImage]) -> frozenset[str]:
    return frozenset(label.class_name for image in images for label in image.labels)


def _map_classes(
    images: list[LabelledImage], class_by_name: dict[str, str], classes: tuple[str, ...], root: Path
) -> list[LabelledImage]:
    targets = {name: class_by_name[normalize_text(name)] for name in _collect_class_names(images)}
    if unmapped := sorted(x for x in targets if targets[x] not in (*classes, IGNORE_CLASS)):
        raise MuralError(
            "unmapped_classes",
            localize(
                "{root} has the classes {unmapped}, but the model has {classes}. Use --rename to "
                "map each to one of those, or to ignore.",
                root=root,
                unmapped=", ".join(map(repr, unmapped)),
                classes=", ".join(classes),
            ),
        )
    return [
        replace(
            image,
            labels=[
                replace(label, class_name=targets[label.class_name])
                for label in image.labels
                if targets[label.class_name] != IGNORE_CLASS and label.shape_px.area
            ],
        )
        for image in images
    ]


def _split_images(
    images: list[LabelledImage], root: Path
) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """Return (training, held out), by the data set's directories or else by hashing sources."""
    held_out = [
        image
        for image in images
        if image.path.is_relative_to(root)
        and any(map(HELD_OUT_DIRECTORY.fullmatch, image.path.relative_to(root).parts[:-1]))
    ]
    held_out_sources = {image.source for image in held_out}
    if not held_out:
        sources = sorted(
            {image.source for image in images}, key=lambda x: hashlib.sha256(x.encode()).digest()
        )
        count = max(round(len(sources) * HELD_OUT_FRACTION), len(sources) > 1)
        held_out_sources = set(sources[:count])
        held_out = [image for image in images if image.source in held_out_sources]
    return [image for image in images if image.source not in held_out_sources], held_out
