import importlib.util
import re

import pytest

from mural_core.base.i18n import LocalizedText, join_texts, localize, localize_class_name
from support.commands import REPOSITORY_ROOT


@pytest.fixture(scope="module")
def translation_tool():
    path = REPOSITORY_ROOT / "tools" / "engine_translations.py"
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_every_engine_message_has_a_chinese_translation(translation_tool):
    untranslated = []
    for catalog_path, source_paths in translation_tool.group_sources_by_catalog().items():
        translations = translation_tool.read_catalog(catalog_path)
        for source_path in source_paths:
            for key in translation_tool.extract_messages(source_path):
                chinese = translations.get(key, "")
                has_words = re.search("[a-z]{2}", re.sub("{.*?}", "", key.message_id))
                if not chinese or (has_words and chinese.isascii()):
                    untranslated.append(f"{source_path.name}: {key}")
    assert untranslated == [], "run tools/engine_translations.py"


def test_translations_are_consistent_with_their_message_ids(translation_tool):
    assert translation_tool.find_translation_errors() == []


@pytest.mark.parametrize("source", ["localize(f'{name}')", "localize('{name}', other=1)"])
def test_extraction_rejects_a_malformed_call(translation_tool, tmp_path, source):
    (path := tmp_path / "module.py").write_text(source)
    with pytest.raises(ValueError, match=r"module\.py:1"):
        list(translation_tool.extract_messages(path))


def test_nested_text_is_rendered_in_the_same_language():
    text = localize("it lacks {key}", key=localize("pixel size"))
    assert (text.render("en"), text.render("zh")) == ("it lacks pixel size", "缺少 像素尺寸")


def test_both_languages_are_rendered_chinese_first():
    assert localize("All damage").render("both", separator=" / ") == "全部病害 / All damage"


def test_identical_renderings_are_not_repeated():
    assert LocalizedText.from_names("220", "220").render("both") == "220"


def test_braces_in_user_data_are_not_placeholders():
    name = LocalizedText.from_names("{wall}", "{0}")
    assert localize("it lacks {key}", key=name).render("both") == "缺少 {0} it lacks {wall}"


def test_lists_use_the_comma_of_each_language():
    text = join_texts(["a", "b"])
    assert (text.render("en"), text.render("zh")) == ("a, b", "a、b")


@pytest.mark.parametrize(
    ("value", "expected"), [("zh", "未分类"), ("zh_CN", "未分类"), ("fr", "Unclassified")]
)
def test_environment_variable_selects_the_default_language(monkeypatch, value, expected):
    monkeypatch.setenv("MURAL_LANGUAGE", value)
    assert localize("Unclassified").render() == expected


def test_missing_class_name_falls_back_to_the_other_language():
    classes = {"soot": {"name_en": None, "name_zh": "烟熏"}}
    assert localize_class_name("soot", classes).render("en") == "烟熏"
