"""A stub motif model, images for it, and manually drawn motifs."""

from types import SimpleNamespace

import cv2
import numpy as np
import shapely

from mural_core.catalog import connection, geopackage
from mural_core.inference.model import DetectionModel
from mural_core.inference.yolo_decoding import Prediction
from support.factories import create_mm_box, write_raster

FACE_GREY, HALO_GREY, BACKGROUND_GREY = 200, 100, 140


class StubMotifModel(DetectionModel):
    """Detects patches of FACE_GREY and HALO_GREY. Like a network, it has a size range: 16-80 px."""

    def __init__(self):
        self.name, self.checksum = "squares.onnx", "0" * 64
        self.metadata = SimpleNamespace(
            classes=("face", "halo"),
            tile_shape=(128, 128),
            overlap_px=64,
            confidence=0.3,
            is_box_only=True,
        )

    def predict_tile(self, rgb, threshold):
        boxes = []
        for class_index, grey in enumerate((FACE_GREY, HALO_GREY)):
            statistics = cv2.connectedComponentsWithStats((rgb[..., 0] == grey).view(np.uint8))[2]
            for x, y, width, height, _ in statistics[1:]:
                if 16 <= max(width, height) <= 80:
                    boxes.append((x, y, x + width, y + height, 0.9, class_index))
        return Prediction(None, np.array(boxes, np.float32).reshape(-1, 6))


def write_motif_image(path, *patches, shape=(200, 300)):
    """Write an image with a rectangle for each (grey, left, top, right, bottom) in `patches`."""
    image = np.full(shape, BACKGROUND_GREY, np.uint8)
    for grey, left, top, right, bottom in patches:
        image[top:bottom, left:right] = grey
    return write_raster(path, image)


def insert_motif(catalog, wall, class_key, box):
    """Insert a motif as a GIS does. `box` is a geometry, or pixel bounds at 1 mm per pixel."""
    geometry = box if isinstance(box, shapely.Geometry) else create_mm_box(*box)
    with connection.read_transaction(catalog) as db:
        (blob,) = geopackage.encode_geometries(db, np.array([geometry]))
        db.execute(
            "INSERT INTO motifs (geom, wall, class) VALUES (?, ?, ?)", (blob, wall, class_key)
        )
        db.execute("COMMIT")
