"""Update the engine's Chinese gettext catalogs from the `localize` calls in its source.

    python tools/engine_translations.py [SOURCE_PATH...] [--add FILE.json]

Each layer has one catalog under core/mural_core/locale/zh_CN. FILE.json maps message ids to
Chinese; the key of a message with a context is "context::message id". Missing translations are
printed in the same format. The exit status is 1 if any translation is missing or invalid.
"""

import argparse
import ast
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from string import Formatter
from typing import NamedTuple

import polib

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1] / "core" / "mural_core"
LOCALE_DIRECTORY = PACKAGE_DIRECTORY / "locale" / "zh_CN"
CATALOG_HEADER = {"Language": "zh_CN", "Content-Type": "text/plain; charset=UTF-8"}


class MessageKey(NamedTuple):
    context: str
    message_id: str

    def __str__(self) -> str:
        return f"{self.context}::{self.message_id}" if self.context else self.message_id


def get_catalog_path(source_path: Path) -> Path:
    """Return the catalog of the layer that contains `source_path`."""
    parts = source_path.relative_to(PACKAGE_DIRECTORY).parts
    layer = Path(*parts[: 2 if parts[0] == "workflows" else 1])
    return LOCALE_DIRECTORY / layer.with_suffix(".po")


def get_placeholders(template: str) -> set[tuple[str, str | None]]:
    """Return the name and format specification of each placeholder."""
    return {(name, spec) for _, name, spec, _ in Formatter().parse(template) if name is not None}


def extract_messages(source_path: Path) -> Iterator[MessageKey]:
    """Yield the key of each `localize` call, in source order.

    Raises:
        ValueError: A message id is not a literal, or its placeholders and keywords differ.
    """
    nodes = ast.walk(ast.parse(source_path.read_text("utf-8"), source_path))
    calls = [
        node
        for node in nodes
        if isinstance(node, ast.Call)
        and isinstance(node.func, ast.Name)
        and node.func.id == "localize"
    ]
    for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
        location = f"{source_path}:{call.lineno}"
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        context, message_id = keywords.pop("_context", ast.Constant("")), call.args[0]
        if not isinstance(context, ast.Constant) or not isinstance(message_id, ast.Constant):
            raise ValueError(f"{location}: the message id and _context must be string literals")
        key = MessageKey(str(context.value), str(message_id.value))
        names = {name for name, _ in get_placeholders(key.message_id)}
        if None not in keywords and not names <= set(keywords):
            raise ValueError(f"{location}: no keyword for {sorted(names - set(keywords))}")
        yield key


def group_sources_by_catalog() -> dict[Path, list[Path]]:
    sources = defaultdict(list)
    for source_path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        sources[get_catalog_path(source_path)].append(source_path)
    return sources


def read_catalog(catalog_path: Path) -> dict[MessageKey, str]:
    """Return the non-empty translations of a catalog, which need not exist."""
    entries = polib.pofile(str(catalog_path), encoding="utf-8") if catalog_path.exists() else []
    return {MessageKey(e.msgctxt or "", e.msgid): e.msgstr for e in entries if e.msgstr}


def write_catalog(catalog_path: Path, translations: dict[MessageKey, str]) -> None:
    if not translations:
        catalog_path.unlink(missing_ok=True)
        return
    catalog = polib.POFile(wrapwidth=0)
    catalog.metadata = CATALOG_HEADER
    for key, chinese in translations.items():
        catalog.append(
            polib.POEntry(msgctxt=key.context or None, msgid=key.message_id, msgstr=chinese)
        )
    catalog_path.parent.mkdir(parents=True, exist_ok=True)
    catalog.save(str(catalog_path))


def find_translation_errors() -> list[str]:
    """Return the translations with wrong placeholders, and those that differ between catalogs."""
    errors = []
    first_translations: dict[MessageKey, str] = {}
    for catalog_path in sorted(LOCALE_DIRECTORY.rglob("*.po")):
        for key, chinese in read_catalog(catalog_path).items():
            if get_placeholders(chinese) != get_placeholders(key.message_id):
                errors.append(f"{catalog_path.name}: the placeholders of '{key}' differ")
            if (other := first_translations.setdefault(key, chinese)) != chinese:
                errors.append(
                    f"{catalog_path.name}: '{key}' is '{chinese}' here and '{other}' in another "
                    "catalog; use one translation, or add a _context"
                )
    return errors


def update_catalogs(selected_paths: list[Path], additions: dict[str, str]) -> list[MessageKey]:
    """Rewrite the catalogs of the selected sources, and return their untranslated messages."""
    sources_by_catalog = group_sources_by_catalog()
    existing: dict[MessageKey, str] = {}
    for catalog_path in sources_by_catalog:
        existing |= read_catalog(catalog_path)
    untranslated = []
    for catalog_path, source_paths in sources_by_catalog.items():
        selected = {s for s in source_paths if any(map(s.is_relative_to, selected_paths))}
        if not selected:
            continue
        available = existing | read_catalog(catalog_path)
        translations = {}
        for source_path in source_paths:
            for key in extract_messages(source_path):
                translations[key] = additions.get(str(key)) or available.get(key, "")
                if source_path in selected and not translations[key]:
                    untranslated.append(key)
        write_catalog(catalog_path, translations)
    return untranslated


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sources", nargs="*", type=Path, default=[PACKAGE_DIRECTORY])
    parser.add_argument("--add", type=Path, metavar="FILE.json")
    arguments = parser.parse_args()
    additions = json.loads(arguments.add.read_text("utf-8")) if arguments.add else {}
    untranslated = update_catalogs([path.resolve() for path in arguments.sources], additions)
    errors = find_translation_errors()
    if untranslated:
        print(json.dumps({str(key): "" for key in untranslated}, indent=1, ensure_ascii=False))
    for error in errors:
        print(error, file=sys.stderr)
    sys.exit(1 if untranslated or errors else 0)


if __name__ == "__main__":
    main()
