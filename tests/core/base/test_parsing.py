import pytest

from mural_core.base.parsing import normalize_site_name, parse_date, parse_pixel_size_m, strip_date
from support.assertions import raises_mural_error


@pytest.mark.parametrize(
    "text",
    ["0.5mm", " 0,5 MM ", ".05cm", "500µm", "5e-4 m", "0.5 mm/px", "０.５毫米", "0.5 millimetres"],
)
def test_pixel_size_formats_are_parsed(text):
    assert parse_pixel_size_m(text) == pytest.approx(0.0005)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("0.5", "invalid_length"),
        ("0mm", "pixel_size_out_of_range"),
        ("-1mm", "invalid_length"),
        ("300dpi", "invalid_unit"),
        ("1,250mm", "invalid_length"),
        ("nanmm", "invalid_length"),
        ("1e999m", "pixel_size_out_of_range"),
        ("1e5", "invalid_length"),
    ],
)
def test_invalid_pixel_size_is_rejected(text, code):
    with raises_mural_error(code):
        parse_pixel_size_m(text)


@pytest.mark.parametrize(
    "text",
    [
        "2024-05-31",
        "2024/5/31",
        "20240531",
        "31.05.2024",
        "5/31/2024",
        "2024年5月31日",
        "31 May 2024",
        "May 31, 2024",
        "2024/5/31 0:00",
    ],
)
def test_date_formats_are_parsed(text):
    assert parse_date(text) == "2024-05-31"


def test_ambiguous_date_is_rejected_with_both_candidates():
    with raises_mural_error("ambiguous_date") as caught:
        parse_date("01/02/2024")
    assert str(caught.value.parameters["candidates"]) == "2024-01-02 or 2024-02-01"


def test_nonexistent_date_is_rejected():
    with raises_mural_error("invalid_date"):
        parse_date("2024-02-30")


@pytest.mark.parametrize(
    "name",
    [
        "North",
        "north_2024",
        "2024-05-01 north",
        "north20240501",
        "north 1.5.2024",
        "north2024年5月",
        "north_05-2019",
        "north_240531",
        "north May 2024",
        "north_31May2024",
        "north_20240531_1430",
        "north_2024-05-31T14-30",
        "north202405311430",
    ],
)
def test_strip_date_removes_dates_from_wall_names(name):
    assert strip_date(name) == "north"


def test_strip_date_keeps_other_numbers():
    names = ["wall-1", "wall-2", "IMG_0431", "IMG_0432", "285-1", "220-1", "n_2024_1", "n_2024_2_a"]
    assert len(set(map(strip_date, names))) == len(names)


def test_site_aliases_map_to_one_name():
    names = ["mogao", "莫高窟", "Mogao 莫高窟", "YUNGANG ", "华严寺", " Kizil"]
    assert list(map(normalize_site_name, names)) == ["Mogao"] * 3 + ["Yungang", "Huayan", "Kizil"]
