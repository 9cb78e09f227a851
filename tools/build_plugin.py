"""Write the plugin's zip, with its translations and the engine's source, into a directory."""

import configparser
import sys
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path

from translations import PLUGIN_DIRECTORY, compile_translations

REPOSITORY_ROOT = PLUGIN_DIRECTORY.parent
ENGINE_DIRECTORY = REPOSITORY_ROOT / "core" / "mural_core"
PORTABLE_PACKAGE = "catalog/portable"  # its path in both the engine and the plugin
MAX_ZIP_BYTES = 25_000_000  # the limit of the QGIS plugin repository
EXCLUDED_SUFFIXES = (".pyc", ".pyi", ".ts", ".toml", ".part")


def read_project_metadata() -> dict:
    """Return the `project` table of pyproject.toml."""
    text = (REPOSITORY_ROOT / "pyproject.toml").read_text(encoding="utf-8")
    return tomllib.loads(text)["project"]


def _read_files(directory: Path, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    for path in sorted(directory.rglob("*")):
        name = path.relative_to(directory).as_posix()
        if path.is_file() and path.suffix not in EXCLUDED_SUFFIXES and "/." not in f"/{name}":
            yield prefix + name, path.read_bytes()


def _generate_members() -> Iterator[tuple[str, bytes | str]]:
    """Yield the name and content of each file, relative to the plugin's directory."""
    project = read_project_metadata()
    yield from _read_files(PLUGIN_DIRECTORY)
    yield from _read_files(ENGINE_DIRECTORY / PORTABLE_PACKAGE, f"{PORTABLE_PACKAGE}/")
    for name in ("metadata.txt", "LICENSE"):
        yield name, (REPOSITORY_ROOT / name).read_bytes()
    yield "i18n/zh_CN.qm", compile_translations()
    yield from _read_files(ENGINE_DIRECTORY, "engine_source/mural_core/")
    yield (
        "engine_source/__main__.py",
        "from mural_core.cli import main\n\nmain(prog_name='mural')\n",
    )
    yield "engine_source/requirements.txt", "\n".join(project["dependencies"]) + "\n"
    # The engine reads its version from this file, as it does when it is installed.
    yield (
        "engine_source/mural_survey.dist-info/METADATA",
        "Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n".format_map(project),
    )


def build_plugin(output_directory: Path) -> Path:
    """Write mural_qgis-VERSION.zip into `output_directory`, and return its path."""
    metadata = configparser.ConfigParser()
    metadata.read(REPOSITORY_ROOT / "metadata.txt", encoding="utf-8")
    members = dict(_generate_members())  # a later member replaces an earlier one of the same name
    output_directory.mkdir(parents=True, exist_ok=True)
    path = output_directory / f"{PLUGIN_DIRECTORY.name}-{metadata['general']['version']}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(f"{PLUGIN_DIRECTORY.name}/{name}")
            member.external_attr = 0o100644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    if (size := path.stat().st_size) > MAX_ZIP_BYTES:
        path.unlink()
        raise SystemExit(f"The zip has {size:,} bytes, which exceeds the limit, {MAX_ZIP_BYTES:,}.")
    return path


if __name__ == "__main__":
    print(build_plugin(Path(sys.argv[1])))
