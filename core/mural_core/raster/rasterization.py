"""Drawing of polygons into images with OpenCV."""

import cv2
import numpy as np
import shapely
from PIL import ImageColor

from mural_core.base.constants import DEFAULT_CLASS_COLOUR

FRACTION_BITS = 4  # of OpenCV's fixed-point coordinates


def parse_colour(colour: str | None) -> tuple[int, int, int]:
    """Return a class colour as RGB, or the default colour if it is missing or invalid."""
    try:
        red, green, blue, *_ = ImageColor.getrgb(colour or DEFAULT_CLASS_COLOUR)
    except ValueError:
        return parse_colour(None)
    return red, green, blue


def format_hex_colour(colour: str | None) -> str:
    """Return `parse_colour(colour)` as #rrggbb."""
    return "#{:02x}{:02x}{:02x}".format(*parse_colour(colour))


def convert_to_opencv_rings(
    geometries: np.ndarray, scale: np.ndarray | float, origin: tuple = (0, 0)
) -> list[np.ndarray]:
    """Return every ring in the fixed-point image coordinates `(xy - origin) * scale`."""
    rings = shapely.get_rings(shapely.get_parts(geometries))
    xy = np.rint(((shapely.get_coordinates(rings) - origin) * scale - 0.5) * 2**FRACTION_BITS)
    return np.split(xy.astype(np.int32), np.cumsum(shapely.get_num_coordinates(rings)))[:-1]


def fill_polygons(
    image: np.ndarray,
    polygons: np.ndarray,
    colour: tuple | int,
    scale: np.ndarray | float = 1,
    origin: tuple = (0, 0),
) -> np.ndarray:
    """Fill polygons, including their boundaries, in place, and return `image`.

    `scale` and `origin` are as in `convert_to_opencv_rings`.
    """
    parts = shapely.get_parts(polygons)
    parts = parts[shapely.area(parts) > 0]
    rings, offset = convert_to_opencv_rings(parts, scale, origin), 0
    # One polygon per call, or the even-odd rule would turn overlaps into holes.
    for ring_count in (shapely.get_num_interior_rings(parts) + 1).tolist():
        cv2.fillPoly(image, rings[offset : offset + ring_count], colour, shift=FRACTION_BITS)
        offset += ring_count
    return image
