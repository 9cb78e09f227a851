"""`mural restore` and its API functions on a catalog."""

import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from click.testing import CliRunner

import mural_core
from mural_core.base.errors import ReconstructionError
from mural_core.cli import main
from mural_core.raster.mosaic import open_mosaic
from support.assertions import raises_mural_error
from support.catalog_edits import execute_sql
from support.factories import (
    CRACK_GREY,
    LOSS_GREY,
    PAINT_GREY,
    create_mm_box,
    create_wall_image,
    write_raster,
)

# (row, column) in the test wall
CRACK_PIXEL, LOSS_PIXEL, ISLAND_PIXEL = (22, 100), (130, 40), (115, 60)
CRACK_FILLED, LOSS_FILLED = (PAINT_GREY, LOSS_GREY), (CRACK_GREY, PAINT_GREY)


def run_command(*arguments):
    """Return the command's `notes` and `errors` events, with its first restoration's fields."""
    invocation = CliRunner().invoke(
        main, ["--json-lines", *map(str, arguments)], catch_exceptions=False
    )
    events = [json.loads(line) for line in invocation.stdout.splitlines()]
    notes, errors = ([e for e in events if e["event"] == kind] for kind in ("note", "error"))
    assert invocation.exit_code == 0 or errors
    return {"notes": notes, "errors": errors} | events[-1].get("restorations", [{}])[0]


@pytest.fixture
def run_restore(averaging_model_path):
    return lambda *arguments: run_command("restore", "--model", averaging_model_path, *arguments)


def get_codes(events):
    return [event["code"] for event in events]


def read_grey(path):
    with open_mosaic(Path(path)) as mosaic:
        return mosaic.read_full_extent().rgb[..., 0]


def test_restoration_is_written_beside_the_mosaic(run_restore, surveyed_catalog, north_image):
    result = run_restore(surveyed_catalog)
    assert result["restored"] == str(north_image.with_name("north.restored.tif"))
    assert (read_grey(result["restored"]) == PAINT_GREY).all()


def test_mask_covers_the_findings_dilated_by_3_px(run_restore, surveyed_catalog):
    result = run_restore(surveyed_catalog)
    mask = read_grey(result["mask"]) > 0
    assert mask[create_wall_image() != PAINT_GREY].all() and not mask[ISLAND_PIXEL]
    assert mask[:, 100].nonzero()[0].tolist() == list(range(20 - 3, 25 + 3))
    assert result["filled_px"] == mask.sum()


def test_pixels_outside_the_surveyed_area_are_not_filled(run_restore, surveyed_catalog):
    left_half = shapely.MultiPolygon([create_mm_box(0, 0, 150, 200)])
    execute_sql(surveyed_catalog, "UPDATE surveys SET geom = ?", left_half)
    grey = read_grey(run_restore(surveyed_catalog)["restored"])
    assert (grey[:, :150] == PAINT_GREY).all()
    assert (grey[:, 150:] == create_wall_image()[:, 150:]).all()


def test_catalog_is_not_modified(run_restore, surveyed_catalog):
    before = surveyed_catalog.read_bytes()
    assert not run_restore(surveyed_catalog)["errors"]
    assert surveyed_catalog.read_bytes() == before


def test_result_event_keeps_its_public_keys(run_restore, surveyed_catalog):
    keys = {"source", "restored", "mask", "wall", "survey", "placed", "placed_mask"}
    keys |= {"notes", "errors"}  # added by run_command
    assert set(run_restore(surveyed_catalog)) == keys | {"filled_px"}
    assert set(run_restore(surveyed_catalog, "--existing")) == keys


def test_api_restores_the_named_class(surveyed_catalog, averaging_model_path):
    (result,) = mural_core.restore_mosaics(
        str(surveyed_catalog), classes="crack", grow=0, model=averaging_model_path
    )
    assert result.filled_px == np.count_nonzero(create_wall_image() == CRACK_GREY)
    assert (result.layers.wall, result.layers.survey) == ("north", "2024-05-01")
    assert mural_core.find_restoration(surveyed_catalog).layers == result.layers


@pytest.mark.parametrize("grow", [-1, 101])
def test_api_rejects_grow_out_of_range(surveyed_catalog, grow):
    with raises_mural_error("grow_out_of_range"):
        mural_core.restore_mosaics(surveyed_catalog, grow=grow)


@pytest.mark.parametrize(
    ("assignment", "options", "expected"),
    [
        ("status = 'rejected' WHERE class = 'crack'", [], LOSS_FILLED),
        ("status = 'accepted' WHERE class = 'crack'", ["--accepted-only"], CRACK_FILLED),
        ("note = NULL", ["--class", "裂隙"], CRACK_FILLED),
        ("note = NULL", ["--confidence", "0.9"], CRACK_FILLED),
        ("class = 'plaster_loss' WHERE class = 'falloff'", ["--class", "falloff"], LOSS_FILLED),
        (
            "class = 'plaster_loss' WHERE class = 'falloff'",
            ["--except", "Plaster loss"],
            CRACK_FILLED,
        ),
        ("class = 'soot' WHERE class = 'falloff'", [], CRACK_FILLED),
        ("class = 'soot' WHERE class = 'falloff'", ["--class", "soot"], LOSS_FILLED),
    ],
)
def test_only_matching_findings_are_filled(
    run_restore, surveyed_catalog, assignment, options, expected
):
    execute_sql(surveyed_catalog, f"UPDATE damage SET {assignment}")
    result = run_restore(surveyed_catalog, *options)
    restored = read_grey(result["restored"])
    assert (restored[CRACK_PIXEL], restored[LOSS_PIXEL]) == expected
    skipped_classes = [
        note["parameters"]["classes"]
        for note in result["notes"]
        if note["code"] == "classes_not_filled"
    ]
    assert skipped_classes == (["soot"] if "soot" in assignment and not options else [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_uid_file_selects_the_findings(run_restore, surveyed_catalog, encoding):
    (loss,) = execute_sql(surveyed_catalog, "SELECT uid FROM damage WHERE class = 'falloff'")
    uid_file = surveyed_catalog.with_name("uids.csv")
    uid_file.write_text(f'uid\r\n"{loss["uid"]}"\r\n', encoding)
    restored = read_grey(run_restore(surveyed_catalog, "--uid-file", uid_file)["restored"])
    assert (restored[CRACK_PIXEL], restored[LOSS_PIXEL]) == LOSS_FILLED


def test_adjacent_unfilled_loss_is_not_a_colour_source(run_restore, run_detect, catalog, tmp_path):
    image = create_wall_image()
    image[100:140, 92:95] = CRACK_GREY
    run_detect(write_raster(tmp_path / "east.png", image))
    restored = read_grey(run_restore(catalog, "--class", "crack", "--grow", 0)["restored"])
    assert (restored[100:140, 92:95] == PAINT_GREY).all() and restored[LOSS_PIXEL] == LOSS_GREY


def test_vrts_follow_a_change_of_scale(run_restore, surveyed_catalog):
    result = run_restore(surveyed_catalog)
    for pixel_size_m in (0.001, 0.004):
        for key in ("placed", "placed_mask"):
            with rasterio.open(result[key]) as vrt:
                assert vrt.transform == Affine.scale(pixel_size_m, -pixel_size_m)
        mural_core.scale(surveyed_catalog, pixel_size="4mm")
        result = run_restore(surveyed_catalog, "--existing")
    assert (read_grey(result["placed"]) == PAINT_GREY).all()


def test_georeferenced_wall_needs_no_vrt(run_restore, run_detect, catalog, tmp_path):
    profile = {"crs": "EPSG:32646", "transform": Affine(0, 0.001, 5e5, 0.001, 0, 44e5)}
    run_detect(
        write_raster(tmp_path / "rotated.tif", np.stack([create_wall_image()] * 3), **profile)
    )
    result = run_restore(catalog)
    assert result["placed"] == result["restored"]
    assert (read_grey(result["placed"]) == PAINT_GREY).all()


def test_preview_is_a_separate_crop_of_the_full_result(run_restore, run_detect, catalog, tmp_path):
    image_16_bit = np.tile(create_wall_image(), (3, 3)) * np.uint16(257)
    run_detect(write_raster(tmp_path / "16-bit.tif", image_16_bit), pixel_size="1mm")
    full, preview = run_restore(catalog), run_restore(catalog, "--extent=0.5,-0.3,0.6,-0.35")
    with rasterio.open(preview["placed"]) as vrt:
        assert tuple(vrt.bounds) == pytest.approx((0.372, -0.478, 0.728, -0.172), abs=0.0011)
        left, top = (round(abs(edge_m) * 1000) for edge_m in (vrt.bounds.left, vrt.bounds.top))
        window = np.s_[top : top + vrt.height, left : left + vrt.width]
    for key in ("placed", "placed_mask"):
        assert (read_grey(preview[key]) == read_grey(full[key])[window]).all()


def test_each_wall_uses_its_own_findings(run_restore, run_detect, surveyed_catalog, tmp_path):
    run_detect(write_raster(tmp_path / "south.png", create_wall_image()[::-1]), pixel_size="1mm")
    execute_sql(surveyed_catalog, "DELETE FROM damage WHERE wall = 'south'")
    execute_sql(
        surveyed_catalog,
        "INSERT INTO damage (geom, wall, survey, class) "
        "SELECT ?, wall, survey, 'paint_loss' FROM surveys WHERE wall = 'south'",
        create_mm_box(200, 50, 210, 60),
    )
    run_restore(surveyed_catalog, "--grow", 0)
    assert np.count_nonzero(read_grey(tmp_path / "south.restored.mask.tif")) == 100
    assert np.count_nonzero(read_grey(tmp_path / "north.restored.mask.tif")) == 1000 + 2400 - 200


@pytest.mark.parametrize("key", ["restored", "mask", "placed", "placed_mask"])
def test_detection_rejects_a_reconstruction(run_restore, run_detect, surveyed_catalog, key):
    with pytest.raises(ReconstructionError):
        run_detect(run_restore(surveyed_catalog)[key], surveyed_catalog.with_name("other.gpkg"))


def test_reconstruction_cannot_be_restored_again(run_restore, surveyed_catalog):
    result = run_restore(surveyed_catalog)
    errors = run_restore(result["restored"], "--mask", result["mask"])["errors"]
    assert get_codes(errors) == ["already_restored"]


def test_batch_detection_skips_reconstructions(run_restore, surveyed_catalog, model_path, tmp_path):
    run_restore(surveyed_catalog)
    options = ["--catalog", tmp_path / "other.gpkg", "--model", model_path]
    result = run_command("detect", *sorted(tmp_path.glob("north*")), *options)
    assert not result["errors"]
    assert any("north.restored.tif" in note["message"] for note in result["notes"])
    assert set(mural_core.findings(tmp_path / "other.gpkg")["wall"]) == {"north"}


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["north.png"], "invalid_restoration_source"),
        (["north.png", "--mask", "small.png"], "mask_size_mismatch"),
        (["north.png", "--mask", "none.png"], "mosaic_not_found"),
        (["north.png", "--mask", "north.png", "--wall", "north"], "catalog_option_with_mask"),
        (["north.png", "--mask", "north.png", "--existing"], "catalog_option_with_mask"),
        (["truncated.png", "--mask", "north.png"], "mosaic_corrupt"),
        (["cave.gpkg", "--class", "rot"], "restoration_class_not_found"),
        (["cave.gpkg", "--wall", "west"], "survey_not_found"),
        (["cave.gpkg", "--uid", "x'"], "finding_not_restorable"),
        (["cave.gpkg", "--extent=5,5,6,6"], "extent_outside_mosaic"),
        (["cave.gpkg", "--out", "nowhere"], "directory_not_found"),
        (["cave.gpkg", "--model", "north.png"], "invalid_restoration_model"),
        (["cave.gpkg", "--existing"], "restoration_not_found"),
    ],
)
def test_invalid_input_fails_without_writing(
    run_restore, surveyed_catalog, north_image, monkeypatch, arguments, code
):
    monkeypatch.chdir(north_image.parent)
    write_raster(north_image.with_name("small.png"), np.ones((20, 30), np.uint8))
    north_image.with_name("truncated.png").write_bytes(north_image.read_bytes()[:-90])
    assert get_codes(run_restore(*arguments)["errors"]) == [code]
    assert not list(north_image.parent.glob("*restored*"))


def test_mask_size_error_gives_both_sizes(north_image):
    mask_path = write_raster(north_image.with_name("small.png"), np.ones((20, 30), np.uint8))
    with raises_mural_error("mask_size_mismatch") as caught:
        mural_core.restore_mosaics(north_image, mask=mask_path)
    sizes = {"mask_width": 30, "mask_height": 20, "width": 300, "height": 200}
    assert sizes.items() <= caught.value.parameters.items()
