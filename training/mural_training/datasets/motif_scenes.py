"""The project's motif box files, which also record the scene that each image shows."""

import json
from functools import partial
from pathlib import Path

import shapely

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_training.datasets.formats import create_label_error
from mural_training.datasets.labels import Dataset, Label, LabelledImage, read_rgb

ALL_CLASSES_KEY = "all"


def _parse_boxes(boxes: dict[str, list[list[int]]], classes: tuple[str, ...]) -> list[Label]:
    return [Label(name, shapely.box(*box), True) for name in classes for box in boxes.get(name, [])]


def read_scenes(path: Path, root: Path, classes: tuple[str, ...]) -> Dataset:
    """Read the box file `path`, whose images are under `root`. The split never divides a scene.

    Raises:
        MuralError: The file is invalid, or lists an image that does not exist.
    """
    try:
        entries = json.loads(path.read_bytes())
        held_out_scenes = {entry["scene"] for entry in entries if entry["held_out"]}
        images = [
            LabelledImage(
                root / entry["image"],
                entry["scene"],
                partial(read_rgb, root / entry["image"]),
                _parse_boxes(entry["boxes"], classes),
                shapely.union_all(
                    [shapely.box(*box) for box in entry["unsure"].get(ALL_CLASSES_KEY, [])]
                ),
                _parse_boxes(entry["unsure"], classes),
            )
            for entry in entries
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise create_label_error(path, error) from error
    if missing_paths := [image.path for image in images if not image.path.is_file()]:
        raise MuralError(
            "labelled_image_not_found",
            localize(
                "Image {image}, listed in {labels}, does not exist. Check --data.",
                image=missing_paths[0],
                labels=path.name,
            ),
        )
    return Dataset(
        [image for image in images if image.source not in held_out_scenes],
        [image for image in images if image.source in held_out_scenes],
        frozenset(classes),
    )
