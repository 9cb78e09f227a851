"""Reading a site's mosaics from a CSV manifest, in the forms that spreadsheets save."""

import pytest

from mural_core.catalog.survey_assignment import SurveyRequest
from mural_core.workflows.survey.manifest import read_entries
from support.assertions import raises_mural_error

MANIFEST = "site,cave,wall,mosaic,date,pixel size\n莫高窟,220,北壁,影像/a.png,2024-05-31,0.5mm\n"


@pytest.fixture
def manifest_path(tmp_path):
    return tmp_path / "walls.csv"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (MANIFEST, "utf-8"),
        (MANIFEST.replace("\n", "\r\n"), "utf-8-sig"),
        (MANIFEST, "gbk"),
        (MANIFEST.replace(",", "\t"), "utf-16"),
        ("sep=;\n" + MANIFEST.replace(",", ";"), "utf-8"),
        ("Walls, spring 2024,,\n,,,\n" + MANIFEST.replace("\n", "\n,,,,,\n\n"), "utf-8"),
        (
            "Pixel_Size (mm), MOSAIC ,Note,Cave,Wall,Date,Site\n"
            "0.5,影像\\a.png,x,220,北壁,2024-05-31,莫高窟",
            "utf-8",
        ),
        (
            "遗址,洞窟,壁面,影像,日期,像素大小（mm）\n莫高窟,220,北壁,影像/a.png,2024-05-31,0.5",
            "gbk",
        ),
        (
            "No.,Site name,Cave No.,Wall name,File name,Date surveyed,GSD (mm/px),Camera body\n"
            "1,莫高窟,220.0,北壁,影像/a.png,2024-05-31,0.5,x",
            "utf-8",
        ),
        (
            "遗址 Site,洞窟/Cave,壁面名称,Image,SurveyDate,Resolution,Unit\n"
            "莫高窟,220,北壁,影像/a.png,2024-05-31,0.5,mm",
            "utf-8",
        ),
    ],
)
def test_manifest_variants_give_the_same_entry(manifest_path, text, encoding):
    manifest_path.write_bytes(text.encode(encoding))
    (entry,) = read_entries(manifest_path)
    assert entry.mosaic == manifest_path.parent / "影像" / "a.png"
    assert entry.request == SurveyRequest("莫高窟", "220", "北壁", "2024-05-31", "0.5mm")


@pytest.mark.parametrize(
    ("cave", "encoding"),
    [("Toë Vänô", "utf-8"), ("Côté é", "cp1252"), ("Höhle", "cp1252"), ("220窟", "gbk")],
)
def test_short_manifest_is_decoded_in_its_own_encoding(manifest_path, cave, encoding):
    manifest_path.write_bytes(f"cave,mosaic\n{cave},a.png".encode(encoding))
    assert read_entries(manifest_path)[0].request.cave == cave


@pytest.mark.parametrize(
    ("content", "expected_code"),
    [
        (b"a,b\n1,2\n", "manifest_header_missing"),
        (b"", "manifest_header_missing"),
        (b"PK\x03\x04\x81\x8d\xff\xff", "manifest_header_missing"),
        (b"cave,mosaic,pixel size\n1,a.png,0,5mm\n", "manifest_extra_cells"),
        (b"cave,mosaic,file\n1,a.png,b.png\n", "manifest_duplicate_column"),
        (b"cave,mosaic,Aufnahme\n1,a.png,2024-05-31\n", "manifest_unknown_column"),
        (b"cave,mosaic,wall (m)\n1,a.png,3\n", "manifest_unknown_column"),
        (b"cave,mosaic,\n1,a.png,0.5mm\n", "manifest_unknown_column"),
        ("cave,mosaic\nGröße,a.png\n".encode("cp1252"), "manifest_encoding_ambiguous"),
        (b"cave,mosaic\n", "no_mosaics"),
    ],
)
def test_malformed_manifest_is_rejected(manifest_path, content, expected_code):
    manifest_path.write_bytes(content)
    with raises_mural_error(expected_code):
        read_entries(manifest_path)


def test_commented_and_empty_columns_are_ignored(manifest_path):
    manifest_path.write_text("cave,mosaic,# Height,Notes,Unused\n1,a.png,3,x,\n")
    assert read_entries(manifest_path)[0].request == SurveyRequest(cave="1")


@pytest.mark.parametrize(("default_site", "last_site"), [(None, "Mogao"), ("Yungang", None)])
def test_merged_cells_apply_to_every_row(manifest_path, default_site, last_site):
    manifest_path.write_text(
        "site,cave,mosaic,date\nMogao,220,a.png,2024-05-31\n,,b.png,\n,220,c.png,\n,221,d.png,\n"
    )
    requests = [entry.request for entry in read_entries(manifest_path, default_site)]
    assert [(request.site, request.cave, request.survey) for request in requests] == [
        ("Mogao", "220", "2024-05-31"),
        ("Mogao", "220", "2024-05-31"),
        ("Mogao", "220", None),
        (last_site, "221", None),
    ]
