import pytest
import shapely

import mural_core
from mural_core.catalog.survey_assignment import SurveyRequest
from mural_core.inference.options import DetectionOptions
from mural_core.workflows.motifs.detection import load_motif_model, run_motif_detection
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql
from support.commands import validate_geopackage
from support.motif_catalogs import (
    FACE_GREY,
    HALO_GREY,
    StubMotifModel,
    insert_motif,
    write_motif_image,
)


@pytest.fixture
def rerun_detection(tmp_path, catalog):
    """Detect four faces and a halo. Return a function that repeats the run and reads the rows."""
    faces = [(FACE_GREY, left, 40, left + 40, 80) for left in (20, 80, 140, 200)]
    image = write_motif_image(tmp_path / "east.png", *faces, (HALO_GREY, 100, 120, 160, 180))

    def detect_motifs(confidence=None, pixel_size=None):
        request, options = SurveyRequest(pixel_size=pixel_size), DetectionOptions(confidence)
        run_motif_detection(image, catalog, request, StubMotifModel(), options)
        return execute_sql(catalog, "SELECT fid, uid, class, status FROM motifs ORDER BY fid")

    detect_motifs(pixel_size="1mm")
    return detect_motifs


def test_run_creates_an_incomplete_survey(rerun_detection, catalog):
    assert sorted(row["class"] for row in rerun_detection()) == ["face"] * 4 + ["halo"]
    surveys = execute_sql(catalog, "SELECT wall, complete FROM surveys")
    assert surveys == [{"wall": "east", "complete": 0}]
    assert execute_sql(catalog, "SELECT * FROM runs") == []


def test_superseded_proposals_are_reused_when_detected_again(rerun_detection):
    original_rows = rerun_detection()
    assert {row["status"] for row in rerun_detection(confidence=1)} == {"superseded"}
    assert rerun_detection() == original_rows


def test_rerun_keeps_the_survey_revision(rerun_detection, catalog):
    revision = execute_sql(catalog, "SELECT revision FROM surveys")
    rerun_detection(confidence=1)
    rerun_detection()
    assert execute_sql(catalog, "SELECT revision FROM surveys") == revision


def test_review_decisions_survive_a_rerun_at_a_new_scale(rerun_detection, catalog):
    face_fids = [row["fid"] for row in rerun_detection() if row["class"] == "face"]
    execute_sql(catalog, "UPDATE motifs SET status = 'accepted' WHERE fid = ?", face_fids[0])
    execute_sql(catalog, "UPDATE motifs SET status = 'rejected' WHERE fid = ?", face_fids[1])
    execute_sql(catalog, "UPDATE motifs SET class = 'bird' WHERE fid = ?", face_fids[2])
    execute_sql(catalog, "DELETE FROM motifs WHERE fid = ?", face_fids[3])
    mural_core.scale(catalog, pixel_size="2mm")
    assert sorted((row["class"], row["status"]) for row in rerun_detection()) == [
        ("bird", "accepted"),
        ("face", "accepted"),
        ("face", "rejected"),
        ("halo", "proposed"),
    ]
    validate_geopackage(catalog)


def test_undone_reclassification_does_not_affect_a_rerun(rerun_detection, catalog):
    original_rows = rerun_detection()
    execute_sql(catalog, "UPDATE motifs SET class = 'bird' WHERE class = 'halo'")
    execute_sql(
        catalog, "UPDATE motifs SET class = 'halo', status = 'proposed' WHERE class = 'bird'"
    )
    assert rerun_detection() == original_rows


def test_reviewed_catalog_is_a_training_dataset(rerun_detection, catalog):
    motif_sources = pytest.importorskip("mural_training.datasets.motif_sources")
    execute_sql(catalog, "UPDATE motifs SET status = 'accepted' WHERE class = 'halo'")
    insert_motif(catalog, "east", "horse", (10, 150, 30, 190))
    (image,) = motif_sources.read_motif_dataset(catalog, (), {}).training
    assert {label.class_name: label.shape_px.bounds for label in image.labels} == {
        "halo": pytest.approx((100, 120, 160, 180), abs=2),
        "horse": (10, 150, 30, 190),
    }
    assert [label.class_name for label in image.uncertain_labels] == ["face"] * 4
    assert shapely.contains_xy(image.unknown_px, [290, 170], [10, 150]).tolist() == [True, False]
    assert image.read_pixels()[150, 130, 0] == HALO_GREY


def test_damage_model_is_rejected(model_path):
    with raises_mural_error("motif_model_required") as caught:
        load_motif_model(model_path)
    assert caught.value.parameters["classes"] == "crack, falloff"
