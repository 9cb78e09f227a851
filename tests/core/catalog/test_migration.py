"""Upgrading a catalog of format 1. `test_release_compatibility` compares every row and total."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

import mural_core
from mural_core.catalog.connection import write_transaction
from mural_core.catalog.portable.database import connect, open_catalog
from support.catalog_edits import execute_sql
from support.commands import IS_WINDOWS, REPOSITORY_ROOT, run_mural, validate_geopackage

FIXTURE_DIRECTORY = REPOSITORY_ROOT / "tests/fixtures/release_d08ca66"


@pytest.fixture
def catalog(tmp_path):
    return shutil.copyfile(FIXTURE_DIRECTORY / "cave.gpkg", tmp_path / "cave.gpkg")


def read_format_version(catalog):
    """Open the catalog as the plugin does, which never migrates it."""
    with open_catalog(catalog, 1) as db:
        return db.execute("SELECT format_version FROM cave").fetchone()[0]


def read_schema(catalog):
    with closing(sqlite3.connect(catalog)) as db:
        rows = db.execute("SELECT name, coalesce(sql, '') FROM sqlite_master")
        return {name: "".join(sql.split()) for name, sql in rows}


def test_migrated_catalog_has_the_schema_of_a_new_one(catalog, tmp_path):
    assert read_format_version(catalog) == 1
    mural_core.calculate_area(catalog)
    assert read_format_version(catalog) == 2
    assert read_schema(catalog) == read_schema(mural_core.create_catalog(tmp_path / "new.gpkg"))
    validate_geopackage(catalog)


def test_migration_is_idempotent(catalog):
    def read_rows():
        tables = ("damage", "damage_boxes", "surveys", "totals", "comparisons", "sqlite_sequence")
        return [execute_sql(catalog, f"SELECT * FROM {table} ORDER BY 1") for table in tables]

    rows, schema = read_rows(), read_schema(catalog)
    execute_sql(catalog, "UPDATE cave SET definition_checksum = NULL")
    assert (read_rows(), read_schema(catalog)) == (rows, schema)


def test_interrupted_migration_changes_nothing(catalog):
    content = catalog.read_bytes()
    with pytest.raises(KeyboardInterrupt), write_transaction(catalog):
        raise KeyboardInterrupt
    assert catalog.read_bytes() == content


def test_migration_keeps_user_columns_views_and_indexes(catalog):
    with closing(connect(catalog, 1)) as db:
        db.executescript(
            "ALTER TABLE surveys ADD COLUMN team TEXT DEFAULT 'A'; UPDATE surveys SET team = 'B';"
            "CREATE INDEX by_team ON surveys (team); CREATE VIEW teams AS SELECT team FROM surveys"
        )
    assert execute_sql(catalog, "SELECT DISTINCT * FROM teams") == [{"team": "B"}]
    assert "by_team" in read_schema(catalog)


def test_read_only_catalog_of_format_1_without_triggers_is_totalled_from_its_rows(catalog):
    with closing(connect(catalog, 1)) as db:
        db.executescript("DROP TRIGGER mural_damage_edited; UPDATE damage SET status = 'rejected'")
    content = catalog.read_bytes()
    catalog.chmod(0o444)
    is_root = not IS_WINDOWS and os.geteuid() == 0
    prefix = ["setpriv", "--bounding-set=-dac_override"] if is_root else []
    result = run_mural("area", catalog, "--format=json", prefix=prefix)
    assert [row["area_m2"] for row in json.loads(result.stdout)] == [0]
    assert catalog.read_bytes() == content
