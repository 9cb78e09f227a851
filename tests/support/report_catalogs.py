"""Catalogs whose totals and changes can be calculated manually."""

import cv2
import numpy as np
from affine import Affine

import mural_core
from support.catalog_edits import execute_sql
from support.factories import LOSS_GREY, PAINT_GREY, create_mm_box, create_wall_image, write_raster

INSERT_FINDING_SQL = "INSERT INTO damage (geom, wall, class, note) VALUES (?, ?, ?, ?)"
# Text that a spreadsheet, an HTML label or a QGIS expression would evaluate if it were not escaped.
SPECIAL_WALL_NAME = "=南壁 [% 1+1 %] <b>$CURRENT_DATE</b>"
SPECIAL_NOTE = '=HYPERLINK("x","起甲")'
DATES = ("2020-05-01", "2024-05-01")

# The expected totals of `create_two_wall_catalog`.
AREAS_M2 = {"crack": 0.002, "falloff": 0.0048, "flaking": 0.002, "all": 0.0083}
COUNTS = {"crack": 2, "falloff": 3, "flaking": 1, "all": 6}
FORMATTED_AREAS = {
    "crack": "0.002000",
    "falloff": "0.004800",
    "flaking": "0.002000",
    "all": "0.008300",
}
WALLS_M2 = {"north": 0.0051, SPECIAL_WALL_NAME: 0.0032}

# The losses of `create_resurveyed_catalog`, as (left, top, right, bottom) in pixels.
UNCHANGED_LOSS = (60, 60, 100, 90)
LOSS_BEFORE_GROWTH, LOSS_AFTER_GROWTH = (200, 200, 240, 240), (200, 200, 270, 240)
REPAIRED_LOSS, NEW_LOSS = (330, 80, 360, 110), (100, 250, 150, 280)
CAMERA_TRANSFORM = Affine.translation(11, -7) @ Affine.rotation(2, (240, 180))


def create_two_wall_catalog(directory, model_path):
    """Create two walls, each with a 1000 mm² crack and a 2200 mm² loss at the same coordinates.

    The north wall also has 2000 mm² of flaking over half of its crack, and a drawn loss that
    extends its loss by 400 mm².
    """
    catalog = directory / "第220窟.gpkg"
    south_image = np.pad(create_wall_image(), ((0, 100), (0, 0)), constant_values=PAINT_GREY)
    images = {"north": create_wall_image(), SPECIAL_WALL_NAME: south_image}
    for index, (wall, image) in enumerate(images.items()):
        mosaic_path = write_raster(directory / f"mosaic-{index}.png", image)
        options = {"site": "Mogao", "wall": wall, "survey": DATES[1], "pixel_size": "1mm"}
        mural_core.detect(mosaic_path, catalog, model=model_path, **options)
    flaking, loss = create_mm_box(50, 10, 150, 30), create_mm_box(80, 100, 100, 140)
    execute_sql(catalog, INSERT_FINDING_SQL, flaking, "north", "flaking", SPECIAL_NOTE)
    execute_sql(catalog, INSERT_FINDING_SQL, loss, "north", "falloff", None)
    return catalog


def create_texture(seed=0, shape=(360, 480)):
    """Return multiscale noise whose grey levels the threshold model does not classify as damage."""
    rng = np.random.default_rng(seed)
    noise = sum(
        cv2.GaussianBlur(rng.normal(size=shape), (0, 0), sigma) * sigma for sigma in (1.5, 4, 10)
    )
    return (140 + 16 * noise / noise.std()).clip(105, 175).astype(np.uint8)


def _create_damaged_texture(*losses):
    image = create_texture()
    for left, top, right, bottom in losses:
        image[top:bottom, left:right] = LOSS_GREY
    return image


def create_earlier_image():
    return _create_damaged_texture(UNCHANGED_LOSS, LOSS_BEFORE_GROWTH, REPAIRED_LOSS)


def create_later_image():
    return _create_damaged_texture(UNCHANGED_LOSS, LOSS_AFTER_GROWTH, NEW_LOSS)


def simulate_new_photograph(image, exposure=1.0):
    """Return the grey and alpha bands of `image` warped by CAMERA_TRANSFORM."""
    transform = Affine.translation(-0.5, -0.5) @ CAMERA_TRANSFORM @ Affine.translation(0.5, 0.5)
    matrix, size = np.reshape(transform[:6], (2, 3)), image.shape[::-1]
    grey = cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REPLICATE) * exposure
    alpha = cv2.warpAffine(np.full_like(image, 255), matrix, size, flags=cv2.INTER_NEAREST)
    return np.stack([grey.clip(0, 255).astype(np.uint8), alpha])


def create_resurveyed_catalog(directory, model_path, later_image=None, **later_options):
    """Create two surveys of one wall. `later_options` override the second survey's arguments.

    One loss is unchanged, one grows by 1200 mm², one of 900 mm² is repaired and one of 1500 mm²
    is new.
    """
    catalog = directory / "twice.gpkg"
    if later_image is None:
        later_image = simulate_new_photograph(create_later_image(), exposure=0.95)
    surveys = (DATES[0], create_earlier_image(), {}), (DATES[1], later_image, later_options)
    for date, image, overrides in surveys:
        mosaic_path = write_raster(directory / f"{date}.png", image)
        options = {"wall": "north", "survey": date, "pixel_size": "1mm", "model": model_path}
        mural_core.detect(mosaic_path, catalog, **options | overrides)
    return catalog
