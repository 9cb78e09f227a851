"""The north wall has a 60 x 40 px loss with a 20 x 10 px hole, and a crack 200 px long."""

import json

import numpy as np
import openpyxl
import pytest
import shapely

import mural_core
from support.assertions import get_note_codes, raises_mural_error
from support.catalog_edits import execute_sql
from support.commands import run_mural
from support.factories import LOSS_GREY, PAINT_GREY, create_mm_box, write_raster
from support.motif_catalogs import insert_motif

FACE_BOX = (40, 90, 80, 130)


def run_prioritization(catalog, **options):
    """Return the rows, and the notes as one string."""
    result = mural_core.prioritize_motifs(catalog, **options)
    return result.rows, " ".join(result.table.notes)


@pytest.fixture
def motif_catalog(surveyed_catalog, run_detect, tmp_path):
    south_image = np.full((200, 300), PAINT_GREY, np.uint8)
    south_image[80:100, 70:100] = LOSS_GREY
    path = write_raster(tmp_path / "south.png", south_image)
    run_detect(path, survey="2024-05-01", pixel_size="1mm")
    for wall in ("north", "south"):
        insert_motif(surveyed_catalog, wall, "face", FACE_BOX)
        insert_motif(surveyed_catalog, wall, "horse", (100, 10, 180, 30))
    return surveyed_catalog


def test_each_motif_is_measured_against_its_own_wall(motif_catalog):
    rows, _ = run_prioritization(motif_catalog)
    expected_rows = [
        ("north", "face", 40 * 30 - 20 * 10, 0, 62.5, 10 * 62.5),
        ("south", "face", 10 * 10, 0, 6.25, 10 * 6.25),
        ("north", "horse", 0, 80, 0, 3 * 5 * 80 / 40),
        ("south", "horse", 0, 0, 0, 0),
    ]
    assert [row["rank"] for row in rows] == [1, 2, 3, 4]
    for row, expected in zip(rows, expected_rows, strict=True):
        wall, class_key, lost_mm2, crack_mm, percent, priority = expected
        assert (row["wall"], row["class"]) == (wall, class_key)
        actual = [row[name] for name in ("lost_m2", "crack_m", "lost_percent", "priority")]
        assert actual == pytest.approx([lost_mm2 / 1e6, crack_mm / 1e3, percent, priority], 1e-3)


def test_damage_is_the_union_of_losses_or_of_cracks(motif_catalog):
    sql = "INSERT INTO damage (geom, wall, class) VALUES (?, ?, ?)"
    execute_sql(motif_catalog, sql, create_mm_box(60, 90, 80, 100), "south", "plaster_loss")
    execute_sql(motif_catalog, sql, create_mm_box(*FACE_BOX), "south", "soot")
    execute_sql(motif_catalog, sql, create_mm_box(50, 20, 250, 25), "north", "crack")
    rows = {(row["wall"], row["class"]): row for row in run_prioritization(motif_catalog)[0]}
    assert rows["south", "face"]["lost_px"] == pytest.approx(200)
    assert rows["north", "horse"]["crack_px"] == pytest.approx(80, 1e-3)


@pytest.fixture
def reviewed_catalog(motif_catalog):
    for sql in (
        "UPDATE damage SET status = 'rejected' WHERE wall = 'north'",
        "UPDATE motifs SET status = 'rejected' WHERE class = 'horse'",
        "UPDATE motifs SET status = 'proposed' WHERE wall = 'south' AND class = 'face'",
    ):
        execute_sql(motif_catalog, sql)
    return motif_catalog


def test_rejected_rows_are_excluded(reviewed_catalog):
    rows, _ = run_prioritization(reviewed_catalog)
    assert [(row["wall"], row["lost_px"]) for row in rows] == [("south", 100), ("north", 0)]


def test_unreviewed_motifs_produce_a_warning(reviewed_catalog):
    assert "1 of 2 motifs are a model's proposals" in run_prioritization(reviewed_catalog)[1]


def test_accepted_filter_excludes_unreviewed_motifs(reviewed_catalog):
    rows, _ = run_prioritization(reviewed_catalog, status="accepted")
    assert [row["wall"] for row in rows] == ["north"]


def test_motif_is_measured_within_the_surveyed_area(motif_catalog):
    sql = "UPDATE surveys SET geom = ? WHERE wall = 'north'"
    execute_sql(motif_catalog, sql, create_mm_box(0, 100, 50, 200))
    rows, notes = run_prioritization(motif_catalog, wall="north")
    assert [(row["box_px"], row["lost_percent"]) for row in rows] == [(300, 100)]
    assert "1 motif(s) outside the surveyed area" in notes


def test_metric_values_are_null_until_the_wall_is_scaled(run_detect, catalog):
    run_detect()
    insert_motif(catalog, "north", "face", shapely.box(40, -130, 80, -90))
    (row,), _ = run_prioritization(catalog)
    assert (row["lost_m2"], row["lost_px"], row["priority"]) == (None, 1000, 625)
    mural_core.scale(catalog, pixel_size="2mm")
    (row,), _ = run_prioritization(catalog)
    assert row["lost_m2"] == pytest.approx(0.004)


def test_stored_weights_determine_the_ranking(motif_catalog):
    run_prioritization(motif_catalog, weights=("马＝１００", "Faces = 0,5"))
    rows, notes = run_prioritization(motif_catalog)
    assert [row["class"] for row in rows[:2]] == ["horse", "face"]
    assert "Weights: Horse 100, Face 0.5." in notes


@pytest.mark.parametrize(
    ("weight", "code"),
    [
        *(
            (text, "invalid_motif_weight")
            for text in ("face", "face=-1", "face=nan", "face=lots", "=3")
        ),
        ("fase=3", "motif_class_not_found"),
    ],
)
def test_invalid_weight_rolls_back_all_weights(motif_catalog, weight, code):
    with raises_mural_error(code):
        run_prioritization(motif_catalog, weights=("horse=50", weight))
    assert execute_sql(motif_catalog, "SELECT 1 FROM motif_classes WHERE weight = 50") == []


def test_workbook_has_the_priority_sheet_only_when_there_are_motifs(surveyed_catalog, tmp_path):
    output_path = mural_core.export(surveyed_catalog, tmp_path / "cave.xlsx")
    assert "Motif priorities" not in openpyxl.load_workbook(output_path).sheetnames
    insert_motif(surveyed_catalog, "north", "face", FACE_BOX)
    mural_core.export(surveyed_catalog, output_path)
    headings, values, *note_rows = openpyxl.load_workbook(output_path)["Motif priorities"].values
    row = dict(zip(headings, values, strict=True))
    assert (row["Motif"], row["% lost"], row["Priority"]) == ("Face", 62.5, 625)
    assert any("Priority = weight" in (cells[0] or "") for cells in note_rows)


def test_command_applies_the_given_weight(motif_catalog):
    result = run_mural("priorities", motif_catalog, "--format", "json", "--set-weight", "face=2")
    assert json.loads(result.stdout)[0]["priority"] == 125


def test_orphan_motif_produces_a_note(motif_catalog, caplog):
    insert_motif(motif_catalog, None, "face", FACE_BOX)
    run_prioritization(motif_catalog)
    assert "orphan_motifs" in get_note_codes(caplog)
    assert "1 motif(s) in cave.gpkg" in caplog.text
