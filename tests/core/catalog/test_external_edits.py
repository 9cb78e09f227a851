"""Totals are correct after the edits of programs that bypass, drop or misuse the triggers.

The wall has a crack of 1000 px (fid 1) and a loss of 2200 px (fid 2), at 1 mm per pixel.
"""

import math
import shutil
from contextlib import closing

import geopandas
import pandas
import pytest
import shapely

import mural_core
from mural_core.catalog.portable.database import connect, read_revisions
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql, run_ogr2ogr
from support.commands import validate_geopackage
from support.factories import create_mm_box, create_wall_image, write_raster

INSERT_FINDING_SQL = "INSERT INTO damage (geom, wall, class) VALUES (?, 'north', ?)"
SMALL_LOSS = shapely.MultiPolygon([create_mm_box(30, 100, 40, 110)])


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory, model_path):
    directory = tmp_path_factory.mktemp("template")
    image = write_raster(directory / "north.png", create_wall_image())
    options = {"survey": "2024-05-01", "pixel_size": "1mm", "model": model_path}
    mural_core.detect(image, directory / "cave.gpkg", **options)
    return directory


@pytest.fixture
def catalog(template_directory, tmp_path):
    return shutil.copytree(template_directory, tmp_path / "cave") / "cave.gpkg"


@pytest.fixture
def rerun_detection(catalog, model_path):
    return lambda **options: mural_core.survey_walls(catalog, model=model_path, **options)


def read_total(catalog, class_key="all"):
    return {row["class"]: row for row in mural_core.calculate_area(catalog).rows}[class_key]


def read_column(catalog, column, table="damage"):
    return [row[column] for row in execute_sql(catalog, f"SELECT * FROM {table} ORDER BY fid")]


def rewrite_layer(catalog, edit_frame, layer="damage", **options):
    frame = edit_frame(geopandas.read_file(catalog, layer=layer))
    frame.to_file(catalog, layer=layer, driver="GPKG", **options)


def execute_without_triggers(catalog, sql):
    """Drop every trigger, run `sql`, and recreate the triggers exactly."""
    with closing(connect(catalog, 1)) as db:
        query = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'"
        triggers = db.execute(query).fetchall()
        statements = [f"DROP TRIGGER {row['name']}" for row in triggers]
        db.executescript(";".join(["BEGIN", *statements, sql, *(row["sql"] for row in triggers)]))
        db.execute("COMMIT")


def append_wkt(catalog, wkt, layer="damage"):
    source = catalog.with_name("source.csv")
    source.write_text(f'WKT,wall,class\n"{wkt}",north,crack\n')
    run_ogr2ogr("-append", "-nln", layer, catalog, source)


def test_rewritten_layer_is_totalled_and_gets_its_triggers_back(catalog):
    rewrite_layer(catalog, lambda frame: frame.assign(status=["proposed", "Rejected"]))
    assert read_total(catalog)["area_px"] == 1000
    assert read_column(catalog, "status", "damage_boxes") == ["proposed", "rejected"]
    execute_sql(catalog, INSERT_FINDING_SQL, create_mm_box(200, 100, 210, 110), "soot")
    assert read_column(catalog, "status") == ["proposed", "rejected", "accepted"]
    assert read_total(catalog)["area_px"] == 1100
    validate_geopackage(catalog)


@pytest.mark.parametrize(
    ("edit_frame", "options"),
    [
        (lambda frame: frame[::-1], {"GEOMETRY_NAME": "geometry", "FID": "id"}),
        (lambda frame: frame.explode(), {"SPATIAL_INDEX": "NO"}),
        (lambda frame: frame.to_crs(3857), {}),
        (lambda frame: frame.set_geometry(frame.force_3d().reverse()), {}),
        (lambda frame: frame.assign(survey=pandas.to_datetime(frame.survey), wall="NORTH"), {}),
        (lambda frame: frame.assign(area_m2=9.0, length_m=9.0).drop(columns="note"), {}),
    ],
    ids=["renamed", "exploded", "reprojected", "3d", "respelled", "miscalculated"],
)
def test_rewrite_of_the_same_findings_reviews_nothing(catalog, edit_frame, options):
    rewrite_layer(catalog, edit_frame, **options)
    total = read_total(catalog)
    assert (total["area_m2"], total["length_m"]) == pytest.approx((0.0032, 0.2))
    assert total["unreviewed"] == 2
    assert sorted(read_column(catalog, "area_m2")) == pytest.approx([0.001, 0.0022])


@pytest.mark.parametrize(
    ("edit_frame", "expected_areas_px"),
    [
        (lambda frame: frame[:1], [1000]),
        (lambda frame: frame.set_geometry([frame.geometry[0], SMALL_LOSS]), [1000, 100]),
        (lambda frame: frame.assign(**{"class": ["crack", "soot"]}), [1000, 2200]),
        (
            lambda frame: frame.set_geometry([frame.geometry[0], frame.translate(0.1)[1]]),
            [1000, 2200],
        ),
    ],
    ids=["deleted", "reshaped", "reclassified", "moved"],
)
def test_run_respects_an_edit_that_no_trigger_saw(
    catalog, rerun_detection, edit_frame, expected_areas_px
):
    rewrite_layer(catalog, edit_frame)
    rerun_detection()
    assert read_column(catalog, "area_px") == pytest.approx(expected_areas_px)
    assert read_column(catalog, "status") == ["proposed", "accepted"][: len(expected_areas_px)]


def test_row_that_no_trigger_saw_is_a_drawn_finding(catalog):
    bow_tie = shapely.Polygon([(0.2, -0.1), (0.22, -0.12), (0.22, -0.1), (0.2, -0.12)])
    values = {"uid": ["mine"], "wall": "north", "class": "soot", "geometry": [bow_tie]}
    rewrite_layer(
        catalog, lambda frame: pandas.concat([frame, geopandas.GeoDataFrame(values, crs=frame.crs)])
    )
    assert read_total(catalog)["accepted_m2"] == pytest.approx(200e-6)


@pytest.mark.parametrize("table", ["surveys", "classes", "cave", "totals", "damage_boxes"])
def test_rewrite_of_another_table_changes_no_total(catalog, table):
    expected_rows = mural_core.calculate_area(catalog).rows
    run_ogr2ogr(source := catalog.with_name("source.gpkg"), catalog, table)
    run_ogr2ogr("-overwrite", catalog, source, table)
    assert mural_core.calculate_area(catalog).rows == expected_rows


def test_copy_by_ogr2ogr_stays_usable(catalog, model_path):
    copy = catalog.with_name("copy.gpkg")
    run_ogr2ogr(copy, catalog)
    with closing(connect(copy, 1)) as db:
        db.execute("DELETE FROM damage WHERE fid = 2")
    assert read_total(copy)["area_px"] == 1000
    mural_core.survey_walls(copy, model=model_path)
    assert mural_core.set_scale(copy, pixel_size="2mm").counts == {"crack": 1}
    assert read_total(copy)["area_m2"] == pytest.approx(0.004)
    validate_geopackage(copy)


@pytest.mark.parametrize(
    ("sql", "expected_area_px"),
    [
        ("UPDATE damage SET status = 'rejected' WHERE fid = 1", 2200),
        ("UPDATE surveys SET geom = (SELECT geom FROM damage WHERE fid = 1)", 1000),
        ("UPDATE surveys SET wall = 'east', survey = '2023-01-01'", 3200),
        ("DELETE FROM damage_boxes; UPDATE totals SET area_px = 1", 3200),
    ],
)
def test_edit_is_noticed_even_if_the_triggers_are_recreated(catalog, sql, expected_area_px):
    execute_without_triggers(catalog, sql)
    assert read_total(catalog)["area_px"] == expected_area_px


@pytest.mark.parametrize("table", ["totals", "crack_lines", "classes"])
def test_deleted_table_is_recreated(catalog, table):
    execute_sql(catalog, f"DROP TABLE {table}")
    assert read_total(catalog)["length_m"] == pytest.approx(0.2)


def test_wall_rename_without_triggers_is_propagated(catalog):
    execute_without_triggers(catalog, "UPDATE walls SET wall = 'east'")
    assert read_column(catalog, "wall") == ["east", "east"]


def test_refresh_finds_an_edit_that_left_no_trace(catalog):
    with closing(connect(catalog, 1)) as db:
        db.executescript(
            "UPDATE cave SET rules_off = 1; DELETE FROM damage WHERE fid = 2;"
            "UPDATE cave SET rules_off = 0"
        )
    assert read_total(mural_core.refresh_catalog(catalog))["area_px"] == 1000


def test_harmless_schema_change_keeps_the_revision(catalog):
    revisions = read_column(catalog, "revision", "surveys")
    execute_sql(catalog, "CREATE VIEW cracks AS SELECT * FROM damage WHERE class = 'crack'")
    assert read_column(catalog, "revision", "surveys") == revisions


def test_plugin_notices_a_rewritten_layer(catalog):
    with closing(connect(catalog, 1)) as db:
        revisions = read_revisions(db)
        rewrite_layer(catalog, lambda frame: frame[:1])
        assert read_revisions(db) != revisions


def test_current_catalog_is_read_without_a_write(catalog):
    content = catalog.read_bytes()
    read_total(catalog)
    assert catalog.read_bytes() == content


@pytest.mark.parametrize(
    "edit_frame",
    [lambda frame: frame.drop(columns="status"), lambda frame: frame.assign(status="maybe")],
    ids=["missing column", "unknown status"],
)
def test_layer_that_cannot_be_repaired_is_refused_and_unchanged(catalog, edit_frame):
    rewrite_layer(catalog, edit_frame)
    content = catalog.read_bytes()
    with raises_mural_error("catalog_table_invalid"):
        read_total(catalog)
    assert catalog.read_bytes() == content


@pytest.mark.parametrize("extension", [".gpkg", ".geojson"])
def test_upsert_of_one_note_reviews_nothing_else(catalog, rerun_detection, extension):
    rerun_detection(confidence=0.9)
    copy, source = catalog.with_name("copy.gpkg"), catalog.with_name(f"source{extension}")
    with closing(connect(shutil.copy(catalog, copy), 1)) as db:
        db.execute("UPDATE damage SET note = 'damp' WHERE fid = 1")
    # GeoJSON rounds the coordinates, and GDAL reads its dates back as 2024/05/01.
    run_ogr2ogr("-preserve_fid", source, copy, "damage")
    run_ogr2ogr("-upsert", "-preserve_fid", "-a_srs", "None", catalog, source, "damage")
    rows = execute_sql(catalog, "SELECT status, source, note, reviewed_by FROM damage")
    assert [tuple(row.values()) for row in rows] == [
        ("proposed", "model", "damp", None),
        ("superseded", "model", None, None),
    ]
    assert read_total(catalog)["accepted_m2"] == 0
    assert read_column(catalog, "uid", "ruled_ground") == []


@pytest.mark.parametrize("table", ["damage", "motifs"])
@pytest.mark.parametrize(
    "sql",
    [
        "INSERT OR REPLACE INTO {0} SELECT * FROM saved",
        "DELETE FROM {0}; INSERT INTO {0} SELECT * FROM saved",
        "INSERT INTO {0} (fid, class) SELECT fid, class FROM saved WHERE 1 "
        "ON CONFLICT (fid) DO UPDATE SET class = excluded.class",
    ],
    ids=["replace", "delete and append", "on conflict"],
)
def test_writing_rows_back_accepts_only_the_changed_one(catalog, table, sql):
    columns = "geom, uid, wall, survey, class, status, source"
    execute_sql(catalog, f"INSERT INTO motifs ({columns}) SELECT {columns} FROM damage")
    with closing(connect(catalog, 1)) as db:
        db.executescript(
            f"CREATE TEMP TABLE saved AS SELECT * FROM {table};"
            f"UPDATE saved SET class = 'soot' WHERE fid = 2; {sql.format(table)}"
        )
    assert read_column(catalog, "status", table) == ["proposed", "accepted"]
    archive = "ruled_ground" if table == "damage" else "ruled_motifs"
    assert set(read_column(catalog, "class", archive)) == {"falloff"}
    assert read_total(catalog)["area_px"] == 3200


@pytest.mark.parametrize("class_name", ["Crack", " CRACK ", "裂隙"])
def test_other_spelling_of_a_class_keeps_its_length(catalog, class_name):
    execute_sql(catalog, INSERT_FINDING_SQL, create_mm_box(200, 100, 204, 180), class_name)
    assert read_total(catalog, "crack")["length_m"] == pytest.approx(0.28)


@pytest.mark.parametrize("layer", ["damage", "crack_lines"])
def test_crack_that_is_appended_as_a_line_has_its_length(catalog, layer):
    append_wkt(catalog, "LINESTRING (0.15 -0.05, 0.18 -0.09, 0.18 -0.14)", layer)
    total = read_total(catalog, "crack")
    assert (total["count"], total["unreviewed"]) == (2, 1)
    assert total["length_m"] - 0.2 == pytest.approx(0.1, rel=0.02)


def test_curved_outline_is_counted_and_exported(catalog):
    append_wkt(catalog, "CURVEPOLYGON (CIRCULARSTRING (0.17 -0.1, 0.23 -0.1, 0.17 -0.1))")
    assert read_total(catalog)["area_px"] - 3200 == pytest.approx(math.pi * 30**2, rel=0.002)
    assert mural_core.export(catalog, catalog.with_suffix(".geojson")).exists()
    validate_geopackage(catalog)


def test_unreadable_geometry_is_refused(catalog):
    blob = read_column(catalog, "geom")[0]
    execute_sql(catalog, INSERT_FINDING_SQL, blob[:40] + b"\x01\x03\x00\x00\x00\x09", "crack")
    with raises_mural_error("finding_geometry_invalid"):
        read_total(catalog)


def test_value_in_a_user_column_protects_a_proposal(catalog, rerun_detection):
    execute_sql(catalog, 'ALTER TABLE damage ADD COLUMN "处理 ""A""" TEXT')
    execute_sql(catalog, 'UPDATE damage SET "处理 ""A""" = \'grout\' WHERE fid = 2')
    execute_sql(catalog, "ALTER TABLE damage ADD COLUMN visits INTEGER DEFAULT 0")
    rerun_detection(confidence=0.99)
    assert read_column(catalog, "status") == ["superseded", "proposed"]


def test_clean_keeps_a_superseded_row_with_a_user_value(catalog, rerun_detection):
    rerun_detection(confidence=0.99)
    rewrite_layer(catalog, lambda frame: frame.assign(treatment=[None, "grout"]))
    assert mural_core.clean_catalog(catalog) == 1
    assert read_column(catalog, "treatment") == ["grout"]
