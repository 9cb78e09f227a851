"""Parsers for the label formats of annotation tools: YOLO, Pascal VOC, COCO and masks."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import numpy as np
import shapely
from PIL import ExifTags, Image
from ultralytics.utils import YAML

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.geometry.polygonization import polygonize_components
from mural_training.datasets.labels import Label, build_valid_polygon

MASK_CLASS = "damage"
TRANSPOSING_EXIF_ORIENTATIONS = (5, 6, 7, 8)


def read_image_size(image_path: Path) -> np.ndarray:
    """Return the (width, height) of the array that `read_rgb` returns, without decoding it."""
    with Image.open(image_path) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        return np.array(image.size[:: -1 if orientation in TRANSPOSING_EXIF_ORIENTATIONS else 1])


@cache
def _find_yolo_class_names(directory: Path, root: Path) -> dict[int, str]:
    """Read the nearest class list up to `root`: LabelImg's classes.txt or ultralytics' YAML."""
    for path in sorted(directory.iterdir()):
        if path.name.lower() == "classes.txt" or path.suffix == ".names":
            lines = path.read_text(encoding="utf-8-sig").splitlines()
            return dict(enumerate(line.strip() for line in lines if line.strip()))
        if path.suffix in (".yaml", ".yml") and (names := YAML.load(path).get("names")):
            return dict(enumerate(names)) if isinstance(names, list) else names
    return {} if directory == root else _find_yolo_class_names(directory.parent, root)


def read_yolo(path: Path, image_path: Path, root: Path) -> Iterator[Label]:
    """Yield the boxes and polygons in `path`. Without a class list, the index is the name."""
    names, size_px = _find_yolo_class_names(path.parent, root), read_image_size(image_path)
    for line_number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        if not line.strip():
            continue
        class_index, *values = map(float, re.split(r"[\s,;]+", line.strip()))
        if len(values) < 4 or len(values) % 2 or max(map(abs, values)) > 1.5:
            raise ValueError(f"line {line_number} is not a class index and x y pairs from 0 to 1")
        name = str(names.get(int(class_index), int(class_index)))
        xy = np.reshape(values, (-1, 2)) * size_px
        if len(xy) == 2:
            yield Label(name, shapely.box(*xy[0] - xy[1] / 2, *xy[0] + xy[1] / 2), is_box=True)
        else:
            yield Label(name, build_valid_polygon(xy))


def read_voc(path: Path) -> Iterator[Label]:
    """Yield the boxes of a Pascal VOC file."""
    for element in ElementTree.parse(path).findall("object"):
        tags = ("xmin", "ymin", "xmax", "ymax")
        bounds = [float(element.findtext(f"bndbox/{tag}", "")) for tag in tags]
        yield Label(element.findtext("name", ""), shapely.box(*bounds), is_box=True)


def read_mask(path: Path, image_path: Path) -> Iterator[Label]:
    """Return a `MASK_CLASS` label for each connected component of non-zero pixels."""
    with Image.open(path) as image:
        values = np.array(image if image.mode in ("P", "I;16") else image.convert("RGB"))
    values = values.max(2) if values.ndim == 3 else values
    (height, width), (image_width, image_height) = values.shape, read_image_size(image_path)
    if (width, height) != (image_width, image_height):
        raise ValueError(
            f"the mask is {width} x {height} px, but {image_path.name} is "
            f"{image_width} x {image_height} px"
        )
    # JPEG ringing must not count as damage. A lossless mask may use the values 0 and 1.
    mask = values > (127 if path.suffix.lower() in (".jpg", ".jpeg") else 0)
    return (Label(MASK_CLASS, outline) for outline in polygonize_components(mask))


def read_coco(path: Path) -> dict[Path, list[Label]]:
    """Return the labels of each listed image, or nothing if `path` is other JSON.

    The keys are not real paths. They join `path` and the listed name, for matching by similarity.
    """
    document = json.loads(path.read_bytes())
    if not isinstance(document, dict) or not {"images", "annotations"} <= set(document):
        return {}
    names = {category["id"]: category["name"] for category in document["categories"]}
    labels_by_id: dict[int, list[Label]] = {image["id"]: [] for image in document["images"]}
    for annotation in document["annotations"]:
        if segmentation := annotation.get("segmentation"):
            shape = _decode_coco_segmentation(segmentation)
        else:
            x, y, width, height = annotation["bbox"]
            shape = shapely.box(x, y, x + width, y + height)
        label = Label(names[annotation["category_id"]], shape, is_box=not segmentation)
        labels_by_id[annotation["image_id"]].append(label)
    prefix = path.with_suffix("")
    return {
        prefix.joinpath(*PureWindowsPath(image["file_name"]).parts[-2:]): labels_by_id[image["id"]]
        for image in document["images"]
    }


def _decode_coco_segmentation(segmentation: list | dict) -> shapely.Geometry:
    if isinstance(segmentation, list):
        rings = (np.reshape(ring, (-1, 2)) for ring in segmentation)
        return shapely.union_all([build_valid_polygon(ring) for ring in rings])
    from pycocotools import mask

    if isinstance(segmentation["counts"], list):
        segmentation = mask.frPyObjects(segmentation, *segmentation["size"])
    return shapely.union_all(polygonize_components(mask.decode(segmentation) > 0))


def create_label_error(path: Path, error: Exception) -> MuralError:
    """Return the user-facing error for a failure to parse the label file `path`."""
    cause = f"key {error} is missing" if isinstance(error, KeyError) else str(error)
    return MuralError(
        "invalid_label_file",
        localize(
            "Cannot read label file {path}: {cause}. Fix or remove it.", path=path, cause=cause
        ),
    )
