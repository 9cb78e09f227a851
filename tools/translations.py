"""Update the plugin's Qt translation file from the strings that its modules pass to `tr`.

Prints each string that has no Chinese translation.
"""

import argparse
import ast
import json
import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

PLUGIN_DIRECTORY = Path(__file__).resolve().parents[1] / "mural_qgis"
TS_PATH = PLUGIN_DIRECTORY / "i18n" / "zh_CN.ts"
TRANSLATION_CONTEXT = "MuralSurvey"
# Debian's /usr/bin/lrelease is only a selector, and its Qt 6 tools are not on PATH.
QT_TOOL_DIRECTORIES = ("/usr/lib/qt5/bin", "/usr/lib/qt6/bin")
LRELEASE_NAMES = ("lrelease", "lrelease-qt5", "lrelease-qt6", "pyside6-lrelease")


def extract_strings() -> list[str]:
    """Return each string literal that is passed to `tr`, in source order.

    Qt's lupdate cannot assign a context to a module-level `tr` function.
    """
    calls = [
        (path, node.lineno, node.args[0].value)
        for path in PLUGIN_DIRECTORY.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"), path))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "tr"
        if isinstance(node.args[0], ast.Constant) and isinstance(node.args[0].value, str)
    ]
    return list(dict.fromkeys(text for _, _, text in sorted(calls)))


def read_translations() -> dict[str, str]:
    """Return the Chinese text of each translated source string."""
    return {
        message.findtext("source", ""): translation
        for message in ElementTree.parse(TS_PATH).iter("message")
        if (translation := message.findtext("translation"))
    }


def update_translations(additions: dict[str, str], prune: bool = False) -> list[str]:
    """Rewrite the .ts file, and return the source strings that have no translation.

    Args:
        additions: New or corrected translations, by source string.
        prune: Whether to delete unused translations instead of marking them as vanished.
    """
    translations = read_translations() | additions
    strings = extract_strings()
    states = {text: {} if text in translations else {"type": "unfinished"} for text in strings}
    if not prune:
        states |= {text: {"type": "vanished"} for text in translations if text not in states}
    root = Element("TS", version="2.1", language="zh_CN")
    context = SubElement(root, "context")
    SubElement(context, "name").text = TRANSLATION_CONTEXT
    for source, state in states.items():
        message = SubElement(context, "message")
        SubElement(message, "source").text = source
        SubElement(message, "translation", state).text = translations.get(source)
    ElementTree.indent(root, "")
    body = ElementTree.tostring(root, "unicode", short_empty_elements=False)
    body = body.replace("<message>\n", "<message>").replace("\n</message>", "</message>")
    header = '<?xml version="1.0" encoding="utf-8"?>\n<!DOCTYPE TS>\n'
    TS_PATH.write_text(f"{header}{body}\n", encoding="utf-8")
    return [text for text in strings if text not in translations]


def find_lrelease() -> str:
    """Return the path of Qt's translation compiler, or exit with installation instructions."""
    conda_qgis = PLUGIN_DIRECTORY.parent / ".venv" / "qgis" / "bin"
    search_path = os.pathsep.join([*QT_TOOL_DIRECTORIES, *os.get_exec_path(), str(conda_qgis)])
    for name in LRELEASE_NAMES:
        if program := shutil.which(name, path=search_path):
            return program
    raise SystemExit(
        "Qt's lrelease was not found on PATH. Install qttools5-dev-tools or qt6-l10n-tools "
        "(Debian, Ubuntu), qt-main (conda-forge), or PySide6-Essentials (pip)."
    )


def compile_translations() -> bytes:
    """Return the .ts file compiled to the .qm format that QTranslator loads."""
    with TemporaryDirectory() as directory:
        qm_path = Path(directory) / "zh_CN.qm"
        subprocess.run([find_lrelease(), "-silent", str(TS_PATH), "-qm", str(qm_path)], check=True)
        return qm_path.read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--add", type=Path, help="A JSON file of {English: Chinese} to merge.")
    parser.add_argument("--prune", action="store_true", help="Delete unused translations.")
    arguments = parser.parse_args()
    additions = json.loads(arguments.add.read_text(encoding="utf-8")) if arguments.add else {}
    for text in update_translations(additions, arguments.prune):
        print(json.dumps(text, ensure_ascii=False))


if __name__ == "__main__":
    main()
