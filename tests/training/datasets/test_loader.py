import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import shapely
from PIL import Image
from pycocotools import mask as coco_mask

from mural_training.datasets.loader import read_dataset
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql

CLASSES = ("crack", "falloff")
FALLOFF_BOX = shapely.box(20, 10, 60, 40)
MASK = np.zeros((50, 100), np.uint8)
MASK[10:40, 20:60] = 1
VOC_XML = (
    "<annotation><object><name>Falloff</name><bndbox><xmin>20</xmin><ymin>10</ymin>"
    "<xmax>60</xmax><ymax>40</ymax></bndbox></object></annotation>"
)
ENCODED_MASK = coco_mask.encode(np.asfortranarray(MASK))
RLE = ENCODED_MASK | {"counts": ENCODED_MASK["counts"].decode()}
BOX_LINE, NAMES_YAML = "1 0.4 0.5 0.4 0.6\n", "names: [crack, falloff]"
NOTEPAD_LINE = f"\ufeff{BOX_LINE}\r\n"


def format_coco(**annotation):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "C:\\photos\\壁1.jpg"}],
            "categories": [{"id": 3, "name": "falloff"}],
            "annotations": [{"image_id": 7, "category_id": 3} | annotation],
        }
    )


BOX_FORMATS = {
    "YOLO boxes": {"labels/壁1.txt": BOX_LINE, "data.yaml": NAMES_YAML},
    "LabelImg": {"images/壁1.txt": NOTEPAD_LINE, "images/classes.txt": "crack\nFALLOFF"},
    "Pascal VOC": {"Annotations/壁1.xml": VOC_XML},
    "COCO boxes": {"all.json": format_coco(bbox=[20, 10, 40, 30])},
}
FORMATS = BOX_FORMATS | {
    "YOLO polygons": {"labels/壁1.txt": "1 .2 .2 .6 .2 .6 .8 .2 .8", "data.yaml": NAMES_YAML},
    "COCO polygons": {"all.json": format_coco(segmentation=[[20, 10, 60, 10, 60, 40, 20, 40]])},
    "COCO RLE": {"all.json": format_coco(segmentation=RLE)},
    "0/255 masks": {"labels/壁1.png": MASK * 255},
    "0/1 masks": {"images/壁1_mask.png": MASK},
}


def write_files(root, content_by_name):
    for name, content in content_by_name.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            (root / name).write_text(content, encoding="utf-8")
        else:
            Image.fromarray(content).save(root / name)


@pytest.fixture
def cropped_photographs(tmp_path):
    for name in (f"IMG_{photo}_crop{crop}" for photo in range(10) for crop in range(3)):
        write_files(tmp_path, {f"train/{name}.png": MASK, f"train/{name}.txt": ""})
    return tmp_path


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_label(tmp_path, name):
    write_files(tmp_path, FORMATS[name] | {"images/壁1.jpg": MASK, "images/unlabelled.jpg": MASK})
    dataset = read_dataset(tmp_path, CLASSES, {"damage": "falloff"})
    ((label,),) = (image.labels for image in dataset.training)
    assert (label.class_name, dataset.classes) == ("falloff", {"falloff"})
    assert label.is_box == (name in BOX_FORMATS)
    assert (label.shape_px ^ FALLOFF_BOX).area < 1e-6


@pytest.mark.parametrize(
    ("files", "code", "cause"),
    [
        ({"a.txt": "0 20 10 60 40"}, "invalid_label_file", "line 1 is not"),
        ({"a.txt": BOX_LINE}, "unmapped_classes", "has the classes '1'"),
        ({"a.xml": "<annotation>"}, "invalid_label_file", "a.xml"),
        ({"masks/a.png": MASK[:9]}, "invalid_label_file", "100 x 9 px"),
        ({}, "no_labelled_images", "no labelled image"),
    ],
)
def test_invalid_labels_are_rejected_with_the_cause(tmp_path, files, code, cause):
    write_files(tmp_path, files | {"a.png": MASK})
    with raises_mural_error(code) as caught:
        read_dataset(tmp_path, CLASSES, {})
    assert cause in str(caught.value)


def test_automatic_split_keeps_crops_of_a_photograph_together(cropped_photographs):
    dataset = read_dataset(cropped_photographs, CLASSES, {})
    assert (len(dataset.training), len({image.source for image in dataset.held_out})) == (24, 2)


def test_validation_crop_excludes_its_photograph_from_training(cropped_photographs):
    write_files(cropped_photographs, {"val/IMG_4_crop9.png": MASK, "val/IMG_4_crop9.txt": ""})
    dataset = read_dataset(cropped_photographs, CLASSES, {})
    assert (len(dataset.training), len(dataset.held_out)) == (27, 1)


def test_catalog_yields_only_accepted_findings_as_labels(surveyed_catalog):
    execute_sql(surveyed_catalog, "UPDATE damage SET class = 'paint_loss' WHERE class = 'falloff'")
    (image,) = read_dataset(surveyed_catalog, CLASSES, {}).training
    assert [(x.class_name, x.shape_px.area) for x in image.labels] == [("falloff", 2200)]
    assert image.unknown_px.equals(shapely.box(50, 20, 250, 25))
    assert image.read_pixels().shape == (200, 300, 3)


def test_directory_search_skips_files_that_are_not_catalogs(surveyed_catalog):
    execute_sql(surveyed_catalog, "UPDATE damage SET status = 'accepted'")
    shutil.copy(surveyed_catalog, surveyed_catalog.with_name("._cave.gpkg"))
    with closing(sqlite3.connect(surveyed_catalog.with_name("other.gpkg"))) as db:
        db.execute("CREATE TABLE gpkg_contents (table_name)")
    assert len(read_dataset(surveyed_catalog.parent, CLASSES, {}).training) == 1
