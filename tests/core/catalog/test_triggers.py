"""A user's edits survive later runs, and derived values are never stale."""

import pytest
import shapely

import mural_core
from support.catalog_edits import execute_sql
from support.commands import validate_geopackage
from support.factories import LOSS_GREY, PAINT_GREY, create_mm_box, create_wall_image, write_raster

INSERT_FINDING_SQL = "INSERT INTO damage (geom, wall, class) VALUES (?, 'north', ?)"
WHERE_LOSS = "WHERE fid = 2"
SELECT_REVIEWER_SQL = f"SELECT reviewed_by, reviewed_at FROM damage {WHERE_LOSS}"


def read_statuses(catalog):
    rows = execute_sql(catalog, "SELECT class, status FROM damage ORDER BY fid")
    return [(row["class"], row["status"]) for row in rows]


def read_total(catalog, class_key="all"):
    return mural_core.area(catalog).set_index("class").loc[class_key]


def test_proposals_have_the_model_attributes(surveyed_catalog):
    findings = mural_core.findings(surveyed_catalog)
    assert list(findings.confidence) == pytest.approx([240 / 255, 204 / 255])
    assert set(zip(findings.status, findings.source, findings["shape"], strict=True)) == {
        ("proposed", "model", "outline")
    }


def test_outline_keeps_its_hole(surveyed_catalog):
    assert len(mural_core.findings(surveyed_catalog).geometry.iloc[1].geoms[0].interiors) == 1


def test_each_finding_has_a_box(surveyed_catalog):
    boxes = mural_core.findings(surveyed_catalog, layer="damage_boxes")
    assert list(boxes.uid) == list(mural_core.findings(surveyed_catalog).uid)
    assert boxes.geometry.iloc[1].bounds == pytest.approx(create_mm_box(30, 100, 90, 140).bounds)


def test_crack_has_a_centreline(surveyed_catalog):
    (line,) = mural_core.findings(surveyed_catalog, layer="crack_lines").itertuples()
    assert line.uid == mural_core.findings(surveyed_catalog).uid.iloc[0]
    assert line.length_m == pytest.approx(0.2)
    assert line.geometry.bounds == pytest.approx((0.05, -0.0225, 0.25, -0.0225))


def test_repeated_run_changes_no_finding(surveyed_catalog, run_detect):
    sql = "SELECT fid, uid, geom, status, area_m2 FROM damage"
    expected = execute_sql(surveyed_catalog, sql)
    run_detect()
    assert execute_sql(surveyed_catalog, sql) == expected
    assert len(execute_sql(surveyed_catalog, "SELECT * FROM runs")) == 2


def test_proposal_that_is_not_detected_again_is_superseded(surveyed_catalog, run_detect):
    run_detect(confidence=0.9)
    assert read_statuses(surveyed_catalog) == [("crack", "proposed"), ("falloff", "superseded")]
    assert list(mural_core.findings(surveyed_catalog, layer="damage_boxes")["class"]) == ["crack"]
    assert read_total(surveyed_catalog).area_px == 1000


def test_superseded_proposal_is_restored_when_detected_again(surveyed_catalog, run_detect):
    run_detect(confidence=0.9)
    run_detect()
    assert read_statuses(surveyed_catalog) == [("crack", "proposed"), ("falloff", "proposed")]


@pytest.mark.parametrize(
    ("assignment", "expected_status"),
    [
        ("status = 'accepted'", "accepted"),
        ("class = 'paint_loss'", "accepted"),
        ("note = 'damp'", "proposed"),
    ],
)
def test_edit_restores_a_superseded_row(surveyed_catalog, run_detect, assignment, expected_status):
    run_detect(confidence=0.9)
    execute_sql(surveyed_catalog, f"UPDATE damage SET {assignment} {WHERE_LOSS}")
    assert read_statuses(surveyed_catalog)[1][1] == expected_status
    assert read_total(surveyed_catalog).area_px == 3200


@pytest.mark.parametrize(
    ("sql", "values", "expected_area_px"),
    [
        (f"UPDATE damage SET status = 'rejected' {WHERE_LOSS}", [], 1000),
        (f"UPDATE damage SET status = 'accepted' {WHERE_LOSS}", [], 3200),
        (f"UPDATE damage SET class = 'plaster_loss' {WHERE_LOSS}", [], 3200),
        (f"UPDATE damage SET class = 'flaking' {WHERE_LOSS}", [], 3200),
        (f"UPDATE damage SET geom = ? {WHERE_LOSS}", [create_mm_box(30, 100, 40, 110)], 1100),
        (f"DELETE FROM damage {WHERE_LOSS}", [], 1000),
    ],
)
def test_run_proposes_nothing_in_a_reviewed_region(
    surveyed_catalog, run_detect, north_image, sql, values, expected_area_px
):
    execute_sql(surveyed_catalog, sql, *values)
    expected_statuses = read_statuses(surveyed_catalog)
    dilated_image = create_wall_image()
    dilated_image[98:142, 28:92] = LOSS_GREY  # the outline that another model might produce
    dilated_image[111:119, 51:69] = PAINT_GREY
    for image in (create_wall_image(), dilated_image):
        run_detect(write_raster(north_image, image), survey="2024-05-01")
        assert read_statuses(surveyed_catalog) == expected_statuses
        assert read_total(surveyed_catalog).area_px == expected_area_px
    validate_geopackage(surveyed_catalog)


def test_reviewed_region_suppresses_only_its_model_class(surveyed_catalog, run_detect):
    execute_sql(surveyed_catalog, INSERT_FINDING_SQL, create_mm_box(0, 0, 300, 200), "paint_loss")
    run_detect()
    assert read_statuses(surveyed_catalog)[:2] == [("crack", "proposed"), ("falloff", "superseded")]


def test_damage_beyond_a_reviewed_region_is_proposed(surveyed_catalog, run_detect):
    execute_sql(surveyed_catalog, INSERT_FINDING_SQL, create_mm_box(120, 19, 150.5, 24), "crack")
    findings = run_detect()
    remainders = findings[(findings["class"] == "crack") & (findings.status == "proposed")]
    # Each remainder keeps at most 3 px of the sliver below the drawn crack.
    assert sorted(remainders.area_px) == pytest.approx([70 * 5, 99.5 * 5], abs=3)
    assert read_total(surveyed_catalog, "crack").length_m == pytest.approx(0.2, rel=0.01)
    assert list(run_detect().uid) == list(findings.uid)


@pytest.fixture
def drawn_crack(surveyed_catalog):
    execute_sql(surveyed_catalog, INSERT_FINDING_SQL, create_mm_box(200, 100, 204, 180), "crack")
    return mural_core.findings(surveyed_catalog).iloc[-1]


def test_drawn_finding_is_accepted_in_the_latest_survey(drawn_crack):
    assert (drawn_crack.status, drawn_crack.source) == ("accepted", "manual")
    assert drawn_crack.survey == "2024-05-01"


def test_drawn_finding_is_measured(surveyed_catalog, drawn_crack):
    measurements = drawn_crack.area_m2, drawn_crack.length_m, drawn_crack.width_mm
    assert measurements == pytest.approx((320e-6, 0.08, 4))
    assert drawn_crack.uid in set(mural_core.findings(surveyed_catalog, layer="crack_lines").uid)


def test_split_parts_become_independent_findings(surveyed_catalog):
    left_part, right_part = create_mm_box(50, 20, 100, 25), create_mm_box(100, 20, 250, 25)
    execute_sql(surveyed_catalog, "UPDATE damage SET geom = ? WHERE fid = 1", left_part)
    copied_columns = "uid, wall, survey, class, confidence, source, area_m2, area_px, length_m"
    execute_sql(
        surveyed_catalog,
        f"INSERT INTO damage (geom, status, {copied_columns}) "
        f"SELECT ?, 'proposed', {copied_columns} FROM damage WHERE fid = 1",
        right_part,
    )
    parts = mural_core.findings(surveyed_catalog).query("`class` == 'crack'")
    assert (parts.uid.nunique(), set(parts.status)) == (2, {"accepted"})
    assert list(parts.length_m) == pytest.approx([0.05, 0.15])


@pytest.mark.parametrize("assignment", ["class = 'falloff'", "area_m2 = 5", "geom = NULL"])
def test_edit_clears_derived_values(surveyed_catalog, assignment):
    execute_sql(surveyed_catalog, f"UPDATE damage SET {assignment} WHERE fid = 1")
    sql = "SELECT area_m2, length_m, width_mm FROM damage WHERE fid = 1"
    (row,) = execute_sql(surveyed_catalog, sql)
    assert set(row.values()) == {None}
    assert not execute_sql(surveyed_catalog, "SELECT * FROM crack_lines")
    assert read_total(surveyed_catalog).area_px == (2200 if "geom" in assignment else 3200)


def test_note_accepts_nothing_even_if_every_column_is_assigned(surveyed_catalog):
    sql = "UPDATE damage SET note = 'damp', geom = geom, class = class, area_m2 = area_m2"
    execute_sql(surveyed_catalog, sql)
    rows = execute_sql(surveyed_catalog, "SELECT * FROM damage")
    assert {(row["status"], row["area_m2"] > 0) for row in rows} == {("proposed", True)}


def test_fid_is_never_reused(surveyed_catalog):
    execute_sql(surveyed_catalog, "DELETE FROM damage WHERE fid = 2")
    execute_sql(surveyed_catalog, INSERT_FINDING_SQL, create_mm_box(1, 1, 5, 5), "flaking")
    assert list(mural_core.findings(surveyed_catalog).index) == [1, 3]


def test_self_intersecting_polygon_is_measured_as_two_triangles(surveyed_catalog):
    polygon = shapely.Polygon([(0.2, -0.1), (0.22, -0.12), (0.22, -0.1), (0.2, -0.12)])
    execute_sql(surveyed_catalog, INSERT_FINDING_SQL, polygon, "flaking")
    assert read_total(surveyed_catalog, "flaking").area_px == pytest.approx(200)


def test_wall_rename_propagates_to_findings(surveyed_catalog, run_detect):
    execute_sql(surveyed_catalog, "UPDATE walls SET wall = '北壁'")
    assert set(run_detect().wall) == {"北壁"}
    assert len(read_statuses(surveyed_catalog)) == 2
    assert read_total(surveyed_catalog).area_px == 3200


def test_class_gains_lengths_when_it_refines_crack(surveyed_catalog):
    execute_sql(surveyed_catalog, INSERT_FINDING_SQL, create_mm_box(200, 100, 204, 180), "fissure")
    assert read_total(surveyed_catalog).length_m == pytest.approx(0.2)
    sql = "INSERT INTO classes (class, model_class) VALUES ('fissure', 'crack')"
    execute_sql(surveyed_catalog, sql)
    assert read_total(surveyed_catalog).length_m == pytest.approx(0.28)


def test_edit_triggers_call_no_spatial_function(surveyed_catalog):
    sql = "SELECT sql FROM sqlite_master WHERE name GLOB 'mural_*'"
    triggers = execute_sql(surveyed_catalog, sql)
    assert triggers
    assert not any("ST_" in trigger["sql"] for trigger in triggers)


def test_run_never_supersedes_an_edited_proposal(surveyed_catalog, run_detect):
    outline = create_mm_box(200, 100, 210, 110)
    execute_sql(surveyed_catalog, INSERT_FINDING_SQL, outline, "detachment")
    execute_sql(surveyed_catalog, f"UPDATE damage SET class = 'paint_loss' {WHERE_LOSS}")
    execute_sql(surveyed_catalog, "UPDATE damage SET note = 'widening' WHERE class = 'crack'")
    execute_sql(surveyed_catalog, "UPDATE damage SET status = 'proposed'")
    for confidence in (0.99, 0.5):
        assert list(run_detect(confidence=confidence).area_px) == pytest.approx([1000, 2200, 100])


@pytest.mark.parametrize("assignment", ["condition = 'CC2'", "urgency = 'UC0'", "photo = 'a.jpg'"])
def test_run_never_supersedes_a_graded_proposal(surveyed_catalog, run_detect, assignment):
    execute_sql(surveyed_catalog, f"UPDATE damage SET {assignment} {WHERE_LOSS}")
    run_detect(confidence=0.9)
    assert read_statuses(surveyed_catalog)[1] == ("falloff", "proposed")


def test_proposal_has_no_reviewer(surveyed_catalog):
    rows = execute_sql(surveyed_catalog, SELECT_REVIEWER_SQL)
    assert rows == [{"reviewed_by": None, "reviewed_at": None}]


@pytest.fixture
def first_review(surveyed_catalog):
    """The reviewer columns after one reviewer has rejected the loss and then accepted it."""
    for status in ("rejected", "accepted"):
        assignments = f"status = '{status}', reviewed_by = 'first', reviewed_at = NULL"
        execute_sql(surveyed_catalog, f"UPDATE damage SET {assignments} {WHERE_LOSS}")
    return execute_sql(surveyed_catalog, SELECT_REVIEWER_SQL)[0]


def test_review_is_timestamped(first_review):
    assert first_review["reviewed_by"] == "first"
    assert first_review["reviewed_at"].endswith("Z")


def test_run_preserves_the_reviewer(surveyed_catalog, run_detect, first_review):
    run_detect()
    assert execute_sql(surveyed_catalog, SELECT_REVIEWER_SQL) == [first_review]


def test_anonymous_edit_clears_the_earlier_reviewer(surveyed_catalog, run_detect, first_review):
    run_detect()  # also lets the clock advance past the timestamp's resolution
    execute_sql(surveyed_catalog, f"UPDATE damage SET status = 'rejected' {WHERE_LOSS}")
    (second_review,) = execute_sql(surveyed_catalog, SELECT_REVIEWER_SQL)
    assert second_review["reviewed_by"] is None
    assert second_review["reviewed_at"] > first_review["reviewed_at"]


def test_class_key_change_propagates_to_findings(surveyed_catalog):
    execute_sql(surveyed_catalog, f"UPDATE damage SET class = 'paint_loss' {WHERE_LOSS}")
    execute_sql(surveyed_catalog, "UPDATE classes SET class = 'lacuna' WHERE class = 'paint_loss'")
    assert read_total(surveyed_catalog, "lacuna").area_px == 2200
