"""Pairing of images with label files, in any directory layout."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import ParseError

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_training.datasets import formats
from mural_training.datasets.labels import Label, LabelledImage, read_rgb
from mural_training.datasets.sources import IMAGE_SUFFIXES

MASK_DIRECTORY = re.compile(r"(.*[_ -])?(masks?|labels?|annotations?|gt)([_ -].*)?", re.IGNORECASE)
MASK_STEM_SUFFIX = re.compile(r"[_ -](mask|label|gt)$", re.IGNORECASE)
PARSE_ERRORS = (ValueError, KeyError, TypeError, ParseError)


def infer_source_name(image_path: Path) -> str:
    """Return the name of the original photograph: the stem, up to the end of its first number.

    Tools append suffixes to derived images, as in `IMG_0123_crop_4` or `0123_jpg.rf.9c1f`.
    """
    name = image_path.stem.casefold().split(".rf.")[0]
    return (re.match(r"\D*\d+", name) or [name])[0]


def _is_mask(path: Path, root: Path) -> bool:
    directories = path.relative_to(root).parts[:-1]
    in_mask_directory = any(map(MASK_DIRECTORY.fullmatch, directories))
    return in_mask_directory or bool(MASK_STEM_SUFFIX.search(path.stem))


def _tokenize_path(path: Path) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+", str(path).casefold()))


def _select_closest_image(label_path: Path, candidates: list[Path]) -> Path:
    """Of images with the same stem, return the one whose path is most similar to `label_path`."""
    tokens = _tokenize_path(label_path)
    ranked = sorted((len(tokens ^ _tokenize_path(path)), path) for path in candidates)
    if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
        raise MuralError(
            "ambiguous_label_file",
            localize(
                "Label file {path} matches both {first} and {second}. Rename one image.",
                path=label_path,
                first=ranked[0][1],
                second=ranked[1][1],
            ),
        )
    return ranked[0][1]


def _read_label_file(path: Path, image_path: Path, root: Path) -> Iterable[Label]:
    if path.suffix.lower() == ".txt":
        return formats.read_yolo(path, image_path, root)
    if path.suffix.lower() == ".xml":
        return formats.read_voc(path)
    return formats.read_mask(path, image_path)


def read_directory(root: Path) -> list[LabelledImage]:
    """Return the images under `root` that have a label file, even an empty one.

    An image without a label file is skipped, since it may not have been annotated yet.
    """
    paths = sorted(x for x in root.rglob("*") if x.is_file() and not x.name.startswith("."))
    image_paths = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    mask_paths = {path for path in image_paths if _is_mask(path, root)}
    images_by_stem = defaultdict(list)
    for path in image_paths:
        if path not in mask_paths:
            images_by_stem[path.stem.casefold()].append(path)
    labels_by_image: dict[Path, list[Label]] = {}
    for path in paths:
        stem, suffix = MASK_STEM_SUFFIX.sub("", path.stem).casefold(), path.suffix.lower()
        try:
            if suffix == ".json":
                for listed_path, labels in formats.read_coco(path).items():
                    if not (candidates := images_by_stem[listed_path.stem.casefold()]):
                        raise ValueError(f"image {listed_path.name} does not exist")
                    labels_by_image[_select_closest_image(listed_path, candidates)] = labels
            elif (path in mask_paths or suffix in (".txt", ".xml")) and images_by_stem[stem]:
                image_path = _select_closest_image(path, images_by_stem[stem])
                labels = list(_read_label_file(path, image_path, root))
                # A converted data set has both boxes and outlines. Outlines take precedence.
                if all(label.is_box for label in labels_by_image.get(image_path, [])):
                    labels_by_image[image_path] = labels
        except PARSE_ERRORS as error:
            raise formats.create_label_error(path, error) from error
    return [
        LabelledImage(path, infer_source_name(path), partial(read_rgb, path), labels)
        for path, labels in sorted(labels_by_image.items())
    ]
