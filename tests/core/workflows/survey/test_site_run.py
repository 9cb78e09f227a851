"""Which files a site run surveys, at which scale, and what a repeated run keeps."""

import shutil

import pytest
import rasterio.shutil
from affine import Affine

import mural_core
from support.assertions import get_note_codes
from support.catalog_edits import execute_sql
from support.factories import write_raster
from support.images.textured_wall import create_textured_wall

WALL = create_textured_wall()
HEADER = "cave,wall,mosaic,date,pixel size\n"
ROW = "220,north,north.png,2024-05-01,\n"


@pytest.fixture
def catalog(tmp_path):
    return tmp_path / "out" / "220.gpkg"


@pytest.fixture
def run_site(tmp_path, model_path):
    """Survey a manifest of `rows`, or else the directory `site`. Returns the failures' codes."""
    write_raster(tmp_path / "north.png", WALL)

    def survey_site(rows=None, **options):
        source = tmp_path / ("walls.csv" if rows else "site")
        if rows:
            source.write_text(HEADER + rows)
        options = {"pixel_size": "1mm", "model": model_path} | options
        batch = mural_core.survey_site(source, tmp_path / "out", **options)
        return [failure.error.code for failure in batch.failures]

    return survey_site


def read_surveyed_m2(catalog):
    totals = mural_core.area(catalog, by="wall").query("`class` == 'all'")
    return dict(zip(totals.wall, totals.surveyed_m2.round(4), strict=True))


@pytest.mark.parametrize("has_record", [True, False])
def test_repeated_run_keeps_later_changes(run_site, catalog, model_path, caplog, has_record):
    run_site(ROW, confidence=0.6)
    mural_core.set_scale(catalog, points="0,0,0.1,0", distance="0.2m")
    execute_sql(catalog, "UPDATE walls SET wall = '北壁'")
    mural_core.survey_walls(catalog, model=model_path, confidence=0.9)
    if not has_record:  # as in catalog format 1
        execute_sql(catalog, "UPDATE surveys SET site_request = NULL")
    assert run_site(ROW, confidence=0.6) == []
    assert ("catalog_values_kept" in get_note_codes(caplog)) != has_record
    assert run_site(ROW, confidence=0.6, pixel_size="3mm") == []
    assert read_surveyed_m2(catalog) == {"北壁": 0.24}
    assert list(mural_core.findings(catalog)["class"]) == ["crack"]


def test_repeated_run_applies_changed_values(run_site, catalog, model_path):
    run_site(ROW)
    mural_core.survey_walls(catalog, model=model_path, confidence=0.9)
    run_site(ROW, pixel_size="3mm")
    assert read_surveyed_m2(catalog) == {"north": 0.54}
    mural_core.set_scale(catalog, pixel_size="4mm")
    run_site("220,main,north.png,2024-05-02,2mm\n")
    assert read_surveyed_m2(catalog) == {"main": 0.24}
    assert list(mural_core.findings(catalog).survey) == ["2024-05-02"]  # the crack only
    run_site("220,main,north.png,2024-05-02,2mm\n", confidence=0.6)
    assert len(mural_core.findings(catalog)) == 2


def test_later_survey_follows_a_renamed_wall(run_site, catalog, tmp_path):
    run_site(ROW)
    execute_sql(catalog, "UPDATE walls SET wall = '北壁'")
    write_raster(tmp_path / "later.png", create_textured_wall(1))
    assert run_site(ROW + "0220.0,north,later.png,2030-01-01,\n") == []
    assert read_surveyed_m2(catalog.parent) == {"北壁": 0.06}


def test_overwritten_mosaic_is_not_surveyed_under_its_old_date(run_site, tmp_path):
    run_site(ROW)
    write_raster(tmp_path / "north.png", WALL[::-1])
    assert run_site(ROW) == ["mosaic_changed"]


def test_directory_counts_each_wall_once(run_site, catalog, tmp_path):
    directory = tmp_path / "site" / "220"
    block = write_raster(directory / "blocks" / "block.tif", WALL)
    rasterio.shutil.copy(block, directory / "north.vrt", driver="VRT")
    write_raster(directory / "south.jp2", create_textured_wall(1), driver="JP2OpenJPEG")
    write_raster(directory / "a_detail.tif", WALL[20:150, 40:220])
    assert run_site() == ["duplicate_mosaic"]
    (directory / "a_detail.tif").unlink()
    mural_core.export(catalog, directory / "overlay.png")
    (tmp_path / "site" / "100").mkdir()
    shutil.copy(directory / "south.jp2", tmp_path / "site" / "100")
    assert run_site() == ["mosaic_in_other_cave"]
    assert read_surveyed_m2(catalog.parent) == {"north": 0.06, "south": 0.06}


def test_default_pixel_size_yields_to_the_scale_of_a_file(run_site, catalog, tmp_path):
    transform = Affine(0.002, 0, 500_000, 0, -0.002, 4_400_000)
    profiles = {
        "220/utm": {"crs": "EPSG:32646", "transform": transform},
        "220/plain": {},
        "220/unitless": {"transform": transform},
        "221/alone": {"crs": "EPSG:32646", "transform": transform},
    }
    for seed, (name, profile) in enumerate(profiles.items()):
        write_raster(tmp_path / "site" / f"{name}.tif", create_textured_wall(seed), **profile)
    assert run_site() == ["default_scale_conflicts"]
    expected_m2 = round(60_000 * (0.002 / 0.9996) ** 2, 4)
    expected = {"utm": expected_m2, "plain": 0.06, "alone": expected_m2}
    assert read_surveyed_m2(catalog.parent) == expected
    assert mural_core.findings(catalog.with_stem("221")).crs.to_epsg() == 32646


def test_scale_below_a_merged_cave_is_not_guessed(run_site):
    rows = "220,north,north.png,,2mm\n,south,south.png,,\n"
    assert run_site(rows) == ["manifest_cell_ambiguous"]
