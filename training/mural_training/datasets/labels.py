"""The in-memory representation that every data set format is read into."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import shapely
from rasterio import features

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.geometry.operations import repair_polygons


@dataclass(frozen=True)
class Label:
    """One annotated object. In `shape_px`, x is the column and y is the row."""

    class_name: str
    shape_px: shapely.Geometry
    is_box: bool = False


@dataclass(frozen=True)
class LabelledImage:
    """An image with its labels. The pixels are read on demand.

    Attributes:
        path: The image file or mosaic.
        source: The photograph or wall that it was cropped from. A split never divides a source.
        read_pixels: Returns the (H, W, 3) uint8 RGB pixels.
        labels: Every object in the image, of the classes that its data set annotates.
        unknown_px: The region that is unlabelled for all classes.
        uncertain_labels: Regions that are unlabelled for one class.
    """

    path: Path
    source: str
    read_pixels: Callable[[], np.ndarray]
    labels: list[Label]
    unknown_px: shapely.Geometry = field(default_factory=shapely.MultiPolygon)
    uncertain_labels: list[Label] = field(default_factory=list)


@dataclass(frozen=True)
class Dataset:
    """A split data set. Its images are unlabelled for any class that is not in `classes`."""

    training: list[LabelledImage]
    held_out: list[LabelledImage]
    classes: frozenset[str]


def read_rgb(path: Path) -> np.ndarray:
    """Return (H, W, 3) uint8 RGB with the EXIF orientation applied, as annotation tools show it."""
    content = np.fromfile(path, np.uint8)
    rgb = cv2.imdecode(content, cv2.IMREAD_COLOR_RGB) if content.size else None
    if rgb is None:
        raise MuralError(
            "image_unreadable",
            localize("Cannot decode image {path}. Replace or remove it.", path=path),
        )
    return rgb


def build_valid_polygon(vertices: np.ndarray) -> shapely.Geometry:
    """Return a valid geometry for a ring of (N, 2) `vertices`, which may self-intersect."""
    return repair_polygons(np.array([shapely.Polygon(vertices)]))[0]


def rasterize_shapes(shapes: list[shapely.Geometry], image_shape: tuple[int, ...]) -> np.ndarray:
    """Return the (H, W) boolean mask of the pixels whose centres lie in `shapes`."""
    shapes = [shape for shape in shapes if not shape.is_empty]
    return features.rasterize(shapes, image_shape[:2], dtype="uint8") > 0
