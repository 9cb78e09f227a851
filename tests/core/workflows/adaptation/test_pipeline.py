"""Adaptation of the fast model, from catalog to detection with the adapted model."""

import json
import shutil

import numpy as np
import onnx
import pytest
import shapely
from shapely import LineString, Point

import mural_core
from mural_core.catalog import connection, geopackage
from mural_core.demo.synthetic_mural import PALETTES, generate_mural
from mural_core.inference.model import FAST_MODEL_PATH, DetectionModel
from mural_core.inference.sessions import generate_test_image
from mural_core.workflows.adaptation import sampling_plan
from mural_core.workflows.adaptation.annotations import read_annotations
from support.assertions import get_note_codes, raises_mural_error
from support.catalog_edits import execute_sql
from support.commands import SHARED_DATA_DIRECTORY, run_mural, validate_geopackage
from support.factories import write_raster
from support.images.sooty_wall import (
    LEFT_STAINS,
    RIGHT_STAINS,
    STAIN_CENTRES,
    STAIN_RADIUS_PX,
    write_sooty_wall,
)

MODEL_CLASSES = ("crack", "falloff")
INTACT_POINTS = [(x + 100, y) for x, y in LEFT_STAINS[:7]]


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sooty")
    image_path = write_sooty_wall(directory / "east.png")
    mural_core.detect(image_path, directory / "cave.gpkg", pixel_size="1mm", model="fast")
    mural_core.remember_model(directory / "cave.gpkg", "fast")
    return directory


@pytest.fixture
def sooty_catalog(template_directory, tmp_path):
    return shutil.copytree(template_directory, tmp_path / "莫高 窟") / "cave.gpkg"


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "taught.onnx"


def convert_to_wall_coordinates(geometry_px):
    return shapely.transform(geometry_px, lambda xy: xy * (0.001, -0.001))


def add_marks(catalog, class_key, geometries_px, wall="east"):
    geometries = convert_to_wall_coordinates(np.array(geometries_px, object))
    with connection.write_transaction(catalog) as db:
        db.executemany(
            "INSERT INTO marks (geom, wall, class) VALUES (?, ?, ?)",
            [(blob, wall, class_key) for blob in geopackage.encode_geometries(db, geometries)],
        )


def compute_coverage(findings, class_key, region_px):
    region = convert_to_wall_coordinates(region_px)
    return (findings[findings["class"] == class_key].union_all() & region).area / region.area


def create_discs(centres, radius_px):
    return shapely.MultiPoint(centres).buffer(radius_px)


def repeat_detection(catalog, **options):
    return mural_core.detect(catalog.with_name("east.png"), catalog, **options)


def test_new_class_from_twenty_marks_generalizes(sooty_catalog, output_path):
    strokes = [LineString([(x - 25, y + 15), (x + 25, y + 15)]) for x, y in LEFT_STAINS[:4]]
    add_marks(sooty_catalog, "Soot", [*map(Point, LEFT_STAINS), *strokes])
    add_marks(sooty_catalog, "INTACT", create_discs(INTACT_POINTS, 20).geoms)
    output = run_mural("teach", sooty_catalog, "--out", output_path).stdout
    assert "7 intact, 13 soot" in output
    assert "no better" not in output
    assert "Soot: fewer errors" in output
    findings = repeat_detection(sooty_catalog, model=output_path)
    assert (
        compute_coverage(findings, "soot", create_discs(RIGHT_STAINS, STAIN_RADIUS_PX - 12)) > 0.8
    )
    unstained = shapely.box(600, 0, 1200, 640) - create_discs(STAIN_CENTRES, STAIN_RADIUS_PX + 15)
    assert compute_coverage(findings, "soot", unstained) < 0.05
    (record,) = DetectionModel(output_path).metadata.properties["lessons"]
    expected_percent = mural_core.area(sooty_catalog).set_index("class").percent["soot"]
    estimated_percent = record["classes"]["soot"]["after"]["area_percent"]
    assert estimated_percent == pytest.approx(expected_percent, rel=0.1)
    validate_geopackage(sooty_catalog)


def test_catalog_uses_a_copy_of_the_remembered_model(surveyed_catalog, model_path, output_path):
    shutil.copy(model_path, output_path)
    assert run_mural("remember", surveyed_catalog, output_path).returncode == 0
    output_path.unlink()
    assert read_detection_checksum(surveyed_catalog) == DetectionModel(model_path).checksum


def test_fast_model_can_be_remembered_by_name(surveyed_catalog):
    mural_core.remember_model(surveyed_catalog, "fast")
    assert read_detection_checksum(surveyed_catalog) == DetectionModel(FAST_MODEL_PATH).checksum


def test_remembering_no_model_restores_the_bundled_one(surveyed_catalog, model_path):
    mural_core.remember_model(surveyed_catalog, model_path)
    mural_core.remember_model(surveyed_catalog, None)
    assert read_detection_checksum(surveyed_catalog) == DetectionModel().checksum


def read_detection_checksum(catalog):
    """Run detection with the catalog's default model, and return that model's checksum."""
    mural_core.detect(catalog.with_name("north.png"), catalog)
    return execute_sql(catalog, "SELECT model_sha256 FROM runs ORDER BY fid")[1]["model_sha256"]


def test_positive_marks_alone_generalize_with_few_false_positives(sooty_catalog, output_path):
    before = mural_core.findings(sooty_catalog)
    add_marks(sooty_catalog, "paint_loss", create_discs(LEFT_STAINS, 25).geoms)
    result = mural_core.teach(sooty_catalog, out=output_path)
    after = repeat_detection(sooty_catalog, model=output_path)
    assert result.mark_counts == {"falloff": 9}
    assert result.errors_after.false_positive_rate is None
    assert compute_coverage(before, "falloff", create_discs(RIGHT_STAINS, 30)) < 0.3
    assert compute_coverage(after, "falloff", create_discs(RIGHT_STAINS, 30)) > 0.6
    unstained = shapely.box(0, 0, 1200, 640) - create_discs(STAIN_CENTRES, 70)
    assert compute_coverage(after, "falloff", unstained) < 0.1


@pytest.mark.parametrize("intact_count", [0, 4])
def test_four_marks_of_a_new_class_do_not_spread_over_a_common_pigment(
    tmp_path, catalog, output_path, intact_count
):
    """The pigment covers 31% of the wall. Without a limit on the area, the class covers 18%."""
    rng = np.random.default_rng(2)
    rgb = generate_mural(rng, PALETTES["Mogao"])[-384:, :640].clip(0, 255).astype(np.uint8)
    rgb[:, :200] = rng.normal(0, 2, (384, 200, 1)) + np.array([60, 120, 100])
    image_path = write_raster(tmp_path / "east.png", rgb.transpose(2, 0, 1))
    mural_core.detect(image_path, catalog, pixel_size="1mm", model="fast")
    add_marks(catalog, "salt", [Point(x, y) for x in (60, 140) for y in (100, 280)])
    add_marks(catalog, "intact", [Point(300 + 100 * i, 200) for i in range(intact_count)])
    result = mural_core.teach(catalog, out=output_path, model="fast")
    assert result.classes["salt"].verdict == "overpredicted"
    assert not result.is_better
    findings = repeat_detection(catalog, model=output_path)
    assert compute_coverage(findings, "salt", shapely.box(0, 0, 640, 384)) < 0.1


def test_area_is_estimated_over_the_whole_wall_from_a_bounded_number_of_tiles(
    tmp_path, catalog, output_path, monkeypatch, caplog
):
    """The losses lie in the two lower rows of 3 x 4 tiles, and the marks in the upper row."""
    monkeypatch.setattr(sampling_plan, "MAX_ANNOTATED_TILE_COUNT", 2)
    monkeypatch.setattr(sampling_plan, "MAX_RANDOM_TILE_COUNT", 5)
    model = onnx.load(FAST_MODEL_PATH)
    properties = json.loads(model.metadata_props[0].value) | {"tile_px": 256, "margin_px": 32}
    model.metadata_props[0].value = json.dumps(properties)
    onnx.save(model, model_path := tmp_path / "small_tiles.onnx")
    stride_px = DetectionModel(model_path).metadata.stride_px
    image = np.tile(generate_test_image(stride_px, stride_px), (3, 4, 1))
    image[:stride_px] = (60, 90, 140)
    image_path = write_raster(tmp_path / "east.png", image.transpose(2, 0, 1))
    mural_core.detect(image_path, catalog, pixel_size="1mm", model=model_path)
    add_marks(catalog, "intact", [Point(x, 60) for x in (40, 90, 240, 290, 450)])
    progress = []
    result = mural_core.teach(
        catalog, out=output_path, model=model_path, progress=lambda *counts: progress.append(counts)
    )
    expected_percent = mural_core.area(catalog).set_index("class").percent["falloff"]
    assert expected_percent > 2
    assert result.classes["falloff"].area_percent_before == pytest.approx(
        expected_percent, rel=0.25
    )
    assert progress[-1] == (7, 7)
    assert result.mark_counts == {"intact": 4}
    assert "annotations_not_sampled" in get_note_codes(caplog)


def test_metadata_records_each_adaptation(sooty_catalog, output_path):
    add_marks(sooty_catalog, "paint_loss", create_discs(LEFT_STAINS, 25).geoms)
    mural_core.teach(sooty_catalog, out=output_path)
    second = mural_core.teach(sooty_catalog, out=output_path.with_stem("second"), model=output_path)
    history = DetectionModel(second.path).metadata.properties["lessons"]
    base_checksums = [DetectionModel(path).checksum for path in (FAST_MODEL_PATH, output_path)]
    assert [record["from"] for record in history] == base_checksums
    assert history[0]["surveys"][0][:2] == ["cave.gpkg", "east"]


@pytest.mark.xfail(
    strict=True,
    raises=AssertionError,
    reason="with the fast model, correct marks reduce the loss area by 6%",
)
def test_marks_that_agree_with_the_model_change_neither_errors_nor_area(sooty_catalog, output_path):
    damage = mural_core.findings(sooty_catalog).union_all()
    discs = create_discs(INTACT_POINTS, 9).geoms
    intact = [disc for disc in discs if not damage.intersects(convert_to_wall_coordinates(disc))]
    add_marks(sooty_catalog, "intact", intact)
    result = mural_core.teach(sooty_catalog, out=output_path)
    assert not result.is_better
    losses = result.classes["falloff"]
    assert losses.area_percent_after == pytest.approx(losses.area_percent_before, rel=0.05)


@pytest.fixture
def catalog_with_unusable_marks(sooty_catalog):
    add_marks(
        sooty_catalog, "crack", [Point(5, 5), Point(-50, 5), Point(300, 300), Point(410, 410)]
    )
    add_marks(sooty_catalog, "intact", [Point(300, 300), shapely.box(400, 400, 420, 420)])
    add_marks(sooty_catalog, "crack", [Point(9, 9)], wall="west")
    add_marks(sooty_catalog, "", [Point(9, 9)])
    add_marks(sooty_catalog, "crak", [Point(9, 90)])
    return sooty_catalog


def test_unusable_marks_are_skipped_with_a_note_per_reason(catalog_with_unusable_marks, caplog):
    annotations, classes = read_annotations([catalog_with_unusable_marks], MODEL_CLASSES)
    assert classes == MODEL_CLASSES
    assert [annotation.class_key for annotation in annotations] == ["crack", "crack", "intact"]
    assert not annotations[2].geometry_px.intersects(Point(410, 410))
    assert get_note_codes(caplog) == ["annotations_skipped"] * 5
    for reason in (
        "1 mark(s): outside",
        "2 mark(s): contradicted",
        "wall or",
        "class or",
        "'crak'",
    ):
        assert reason in caplog.text


def test_too_few_annotations_are_rejected(catalog_with_unusable_marks, output_path):
    with raises_mural_error("too_few_annotations") as caught:
        mural_core.teach(catalog_with_unusable_marks, out=output_path)
    assert caught.value.parameters["count"] == 3
    assert not output_path.exists()


def test_only_reviewed_findings_are_annotations(surveyed_catalog):
    assert read_annotations([surveyed_catalog], MODEL_CLASSES)[0] == []
    execute_sql(surveyed_catalog, "UPDATE damage SET status = 'rejected' WHERE class = 'crack'")
    execute_sql(
        surveyed_catalog, "UPDATE damage SET class = 'plaster_loss' WHERE class = 'falloff'"
    )
    annotations, _ = read_annotations([surveyed_catalog], MODEL_CLASSES)
    assert [(item.class_key, item.is_positive, item.geometry_px.area) for item in annotations] == [
        ("crack", False, 1000),
        ("falloff", True, 2200),
    ]


@pytest.mark.skipif(not SHARED_DATA_DIRECTORY.exists(), reason="the real images are not available")
@pytest.mark.parametrize(
    ("accept_condition", "min_ratio"), [("true", 0.85), ("confidence > 0.56", 0.5)]
)
def test_teaching_from_reviews_does_not_inflate_the_damage_area(
    tmp_path, catalog, output_path, accept_condition, min_ratio
):
    image_path = SHARED_DATA_DIRECTORY / "probes/train/mogao220-b-4.jpg"
    before = mural_core.detect(image_path, catalog, model="fast").union_all()
    update = f"UPDATE damage SET status = iif({accept_condition}, 'accepted', 'rejected')"
    execute_sql(catalog, update)
    mural_core.teach(catalog, out=output_path, model="fast")
    after = mural_core.detect(image_path, tmp_path / "after.gpkg", model=output_path).union_all()
    assert min_ratio < after.area / before.area < 1.15


def test_model_that_was_not_taught_is_not_overwritten(sooty_catalog, output_path):
    add_marks(sooty_catalog, "intact", create_discs(INTACT_POINTS, 9).geoms)
    shutil.copy(FAST_MODEL_PATH, output_path)
    with raises_mural_error("model_overwrite_refused"):
        mural_core.teach(sooty_catalog, out=output_path)


def test_model_without_features_is_rejected(sooty_catalog, output_path, model_path):
    add_marks(sooty_catalog, "intact", create_discs(INTACT_POINTS, 9).geoms)
    arguments = sooty_catalog, "--out", output_path, "--model", model_path
    event = json.loads(run_mural("--json-lines", "teach", *arguments).stdout)
    assert event["code"] == "model_not_adaptable"
