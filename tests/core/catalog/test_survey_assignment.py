"""No wall is counted twice, and no review is attached to the wrong mosaic."""

import datetime
import os
import shutil

import numpy as np
import pytest
import rasterio
from affine import Affine

import mural_core
from support.assertions import get_note_codes, raises_mural_error
from support.catalog_edits import execute_sql
from support.commands import IS_WINDOWS
from support.factories import LOSS_GREY, create_wall_image, write_raster


def read_survey_keys(catalog):
    return [tuple(row.values()) for row in execute_sql(catalog, "SELECT wall, survey FROM surveys")]


def write_later_image(path):
    """Write the north wall with an additional loss of 100 px."""
    image = create_wall_image()
    image[150:160, 200:210] = LOSS_GREY
    return write_raster(path, image)


def test_new_mosaic_becomes_a_wall_dated_today(run_detect, catalog, caplog):
    run_detect()
    today = datetime.date.today().isoformat()
    assert read_survey_keys(catalog) == [("north", today)]
    assert get_note_codes(caplog) == ["new_wall", "wall_unscaled"]
    assert f"new wall, 'north', dated {today}" in caplog.text


def test_new_catalog_stores_the_canonical_site_name(run_detect, catalog):
    run_detect(site="云冈石窟")
    sql = "SELECT site, name_zh, cave, format_version FROM cave JOIN sites USING (site)"
    (row,) = execute_sql(catalog, sql)
    assert list(row.values()) == ["Yungang", "云冈石窟", "cave", 2]


@pytest.mark.parametrize("variant", ["original", "vrt", "renamed"])
def test_existing_mosaic_keeps_its_assignment(run_detect, catalog, north_image, variant):
    run_detect(wall="Main", survey="2020/1/2", pixel_size="2mm")
    image = north_image
    if variant == "vrt":
        (image,) = north_image.parent.glob("cave.mosaics/*")
    elif variant == "renamed":
        image = north_image.rename(north_image.with_name("renamed.png"))
    assert run_detect(image).area_m2.sum() == pytest.approx(3200 * 4e-6)
    assert read_survey_keys(catalog) == [("Main", "2020-01-02")]


@pytest.mark.parametrize("name", ["other/north.png", "North.tif", "north_2025-06-01.png"])
def test_similar_file_name_requires_an_explicit_wall(surveyed_catalog, run_detect, tmp_path, name):
    image = write_later_image(tmp_path / name)
    with raises_mural_error("possible_duplicate_wall") as caught:
        run_detect(image, pixel_size="1mm")
    assert "--wall and --survey" in str(caught.value)
    run_detect(image, wall="NORTH", survey="2025-06-01", pixel_size="1mm")
    assert read_survey_keys(surveyed_catalog) == [("north", "2024-05-01"), ("north", "2025-06-01")]
    assert mural_core.area(surveyed_catalog).iloc[-1].area_px == 3300
    assert mural_core.findings(surveyed_catalog, survey="2024-05-01").area_px.sum() == 3200


def test_copy_of_a_mosaic_is_rejected(surveyed_catalog, run_detect, north_image):
    with raises_mural_error("duplicate_mosaic"):
        run_detect(shutil.copy(north_image, north_image.with_name("copy.png")))


@pytest.mark.parametrize(
    ("options", "code"),
    [({"site": "Yungang"}, "site_mismatch"), ({"cave": "285"}, "cave_mismatch")],
)
def test_catalog_of_another_cave_is_rejected(surveyed_catalog, run_detect, options, code):
    with raises_mural_error(code):
        run_detect(**options)


def test_catalog_can_be_moved_with_its_mosaics(tmp_path, run_detect):
    image = write_raster(tmp_path / "old/photos/北 壁.png", create_wall_image())
    run_detect(image, tmp_path / "old/cave.gpkg", pixel_size="1mm")
    directory = (tmp_path / "old").rename(tmp_path / "new")
    with rasterio.open(next(directory.glob("cave.mosaics/*"))) as vrt:
        assert (vrt.read(1) == create_wall_image()).all()
    assert mural_core.export(directory / "cave.gpkg", directory / "overlay.png").exists()


@pytest.mark.parametrize("wall", ["../../up", "a'; DROP TABLE damage; --", "<b>&", "=1+1"])
def test_wall_name_with_special_characters_is_stored_verbatim(run_detect, catalog, wall):
    assert set(run_detect(wall=wall).wall) == {wall}
    assert len(list(catalog.parent.glob("cave.mosaics/*.vrt"))) == 1


def test_overwritten_mosaic_requires_an_explicit_date(surveyed_catalog, run_detect, north_image):
    write_later_image(north_image)
    with raises_mural_error("mosaic_overwritten"):
        run_detect()
    assert run_detect(survey="2030-01-01").area_m2.isna().all()
    assert mural_core.findings(surveyed_catalog, survey="2024-05-01").area_px.sum() == 3200


def test_retouched_mosaic_keeps_the_survey_scale(surveyed_catalog, run_detect, tmp_path):
    image = write_later_image(tmp_path / "retouched.png")
    findings = run_detect(image, wall="north", survey="2024-05-01")
    assert findings.area_m2.sum() == pytest.approx(0.0033)


def test_resized_mosaic_does_not_inherit_the_scale(surveyed_catalog, run_detect, north_image):
    write_raster(north_image, create_wall_image().repeat(2, 0).repeat(2, 1))
    with raises_mural_error("pixel_size_required"):
        run_detect(survey="2024-05-01")


def test_resized_mosaic_cannot_replace_a_reviewed_one(surveyed_catalog, run_detect, north_image):
    write_raster(north_image, create_wall_image().repeat(2, 0).repeat(2, 1))
    execute_sql(surveyed_catalog, "UPDATE damage SET status = 'accepted'")
    with raises_mural_error("reviews_misaligned"):
        run_detect(survey="2024-05-01", pixel_size="0.5mm")


def test_shifted_mosaic_cannot_replace_a_reviewed_one(run_detect, catalog, tmp_path):
    def write_shifted_mosaic(shift_px):
        transform = Affine(1, 0, 100 - shift_px, 0, -1, 0)
        image = np.roll(create_wall_image(), shift_px, 1)
        return write_raster(tmp_path / "ortho.tif", image, transform=transform)

    run_detect(write_shifted_mosaic(0), units="mm")
    execute_sql(catalog, "UPDATE damage SET status = 'accepted'")
    assert run_detect(write_shifted_mosaic(0)).area_m2.sum() == pytest.approx(0.0032)
    with raises_mural_error("reviews_misaligned"):
        run_detect(write_shifted_mosaic(25))


def test_reassigning_a_mosaic_moves_its_survey(surveyed_catalog, run_detect):
    execute_sql(surveyed_catalog, "UPDATE damage SET status = 'rejected' WHERE class = 'crack'")
    run_detect(wall="北壁", survey="2019-01-01")
    assert read_survey_keys(surveyed_catalog) == [("北壁", "2019-01-01")]
    assert execute_sql(surveyed_catalog, "SELECT wall FROM walls") == [{"wall": "北壁"}]
    assert mural_core.area(surveyed_catalog).iloc[-1].area_m2 == pytest.approx(0.0022)


def test_deleted_survey_is_excluded_from_totals(surveyed_catalog, run_detect, tmp_path):
    run_detect(write_later_image(tmp_path / "mistake.png"))
    execute_sql(surveyed_catalog, "DELETE FROM surveys WHERE wall = 'mistake'")
    total = mural_core.area(surveyed_catalog).iloc[-1]
    assert (total.area_px, total.complete) == (3200, True)


def test_non_iso_date_violates_a_constraint(surveyed_catalog):
    with raises_mural_error("catalog_database_error") as caught:
        execute_sql(surveyed_catalog, "UPDATE surveys SET survey = '2024/1/9'")
    assert "write dates as" in caught.value.parameters["reason"]


@pytest.mark.skipif(IS_WINDOWS, reason="Windows file names are Unicode")
def test_file_name_that_is_not_utf8_is_rejected(run_detect, north_image):
    image = north_image.rename(north_image.with_name(os.fsdecode("北壁.png".encode("gbk"))))
    with raises_mural_error("invalid_path_encoding"):
        run_detect(image)
