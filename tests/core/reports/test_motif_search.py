import base64
import io
import json
import re

import numpy as np
import pytest
from PIL import Image

import mural_core
from support.assertions import get_note_codes, raises_mural_error
from support.catalog_edits import execute_sql
from support.commands import run_mural
from support.factories import LOSS_GREY, PAINT_GREY, create_wall_image, write_raster
from support.motif_catalogs import insert_motif

BOX_ON_LOSS, BOX_ON_PAINT = (35, 123, 85, 137), (150, 100, 200, 150)


def search_rows(motif, *catalogs, **options):
    return mural_core.search_motifs(motif, *catalogs, **options).rows


@pytest.fixture
def cave_directory(run_detect, tmp_path):
    for cave, site, box in (("<b>61", "莫高", BOX_ON_LOSS), ("12", "Yungang", BOX_ON_PAINT)):
        catalog = tmp_path / "caves" / site / "cave.gpkg"
        catalog.parent.mkdir(parents=True)
        run_detect(catalog=catalog, cave=cave, site=site, pixel_size="1mm", survey="2020-01-01")
        insert_motif(catalog, "north", "horse", box)
        insert_motif(catalog, "north", "face", (0, 0, 20, 20))
    return tmp_path / "caves"


@pytest.mark.parametrize(
    ("motif", "site"), [("horse", "Mogao"), ("Horses ", "mogao"), ("马", "莫高")]
)
def test_search_returns_each_match_once_with_its_location(cave_directory, motif, site):
    (row,) = search_rows(motif, cave_directory, cave_directory / "莫高", site=site, language="zh")
    assert (row["cave"], row["wall"], row["motif"]) == ("<b>61", "north", "马")
    assert (row["x"], row["y"]) == pytest.approx((0.06, -0.13))


def test_known_class_without_motifs_returns_no_rows(cave_directory):
    assert search_rows("deer", cave_directory) == []


def test_unknown_class_is_rejected(cave_directory):
    with raises_mural_error("motif_class_not_found"):
        search_rows("hrose", cave_directory)


def test_unknown_site_error_lists_the_sites(cave_directory):
    with raises_mural_error("site_not_found") as caught:
        search_rows("horse", cave_directory, site="Mogoa")
    assert caught.value.parameters["sites"] == "Mogao, Yungang"


def test_only_the_newest_survey_with_motifs_is_searched(cave_directory, run_detect, tmp_path):
    catalog = cave_directory / "Yungang" / "cave.gpkg"
    later_path = write_raster(tmp_path / "later.png", create_wall_image()[::-1].copy())
    run_detect(later_path, catalog, wall="north", survey="2024-01-01", pixel_size="1mm")
    assert [row["survey"] for row in search_rows("horse", catalog)] == ["2020-01-01"]
    insert_motif(catalog, "north", "horse", BOX_ON_PAINT)
    assert [row["survey"] for row in search_rows("horse", catalog)] == ["2024-01-01"]


def test_accepted_only_excludes_proposals(cave_directory):
    catalog = cave_directory / "Yungang" / "cave.gpkg"
    execute_sql(catalog, "UPDATE motifs SET status = 'proposed'")
    assert search_rows("horse", catalog, accepted_only=True) == []


def test_each_thumbnail_shows_its_own_motif(cave_directory):
    mean_greys = {
        row["site"]: np.mean(Image.open(io.BytesIO(base64.b64decode(row["thumbnail"]))))
        for row in search_rows("horse", cave_directory, include_thumbnails=True)
    }
    assert mean_greys == pytest.approx({"Mogao": LOSS_GREY, "Yungang": PAINT_GREY}, abs=2)


def test_thumbnail_is_empty_when_the_mosaic_is_missing(cave_directory, north_image, caplog):
    north_image.unlink()
    rows = search_rows("horse", cave_directory, include_thumbnails=True)
    assert [row["thumbnail"] for row in rows] == ["", ""]
    assert "mural relink" in caplog.text


def test_thumbnail_count_is_limited(cave_directory, caplog):
    rows = search_rows("horse", cave_directory, include_thumbnails=True, max_thumbnail_count=1)
    assert ["thumbnail" in row for row in rows] == [True, False]
    assert "thumbnail_limit" in get_note_codes(caplog)


def test_gallery_links_each_thumbnail_to_its_box_on_the_wall(cave_directory, tmp_path):
    output_path = tmp_path / "马.html"
    options = "--site", "Mogao", "--out", output_path, "--format", "json"
    assert len(json.loads(run_mural("search", "horse", cave_directory, *options).stdout)) == 1
    html = output_path.read_text(encoding="utf-8")
    (target_id,) = re.findall(r'<a href="#(\w+)"><img', html)
    assert re.search(f'id="{target_id}".*left:11.67%;top:61.50%;width:16.67%;height:7.00%', html)


def test_gallery_escapes_names(cave_directory, tmp_path):
    search_rows("horse", cave_directory, out=tmp_path / "gallery.html")
    html = (tmp_path / "gallery.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;61" in html and "<b>" not in html


def test_gallery_overwrites_only_another_gallery(cave_directory, tmp_path):
    output_path = tmp_path / "gallery.html"
    search_rows("horse", cave_directory, out=output_path)
    search_rows("horse", cave_directory, out=output_path)
    output_path.write_text("<p>My notes")
    with raises_mural_error("output_not_gallery"):
        search_rows("horse", cave_directory, out=output_path)
