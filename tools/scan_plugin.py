"""Scan the plugin's zip with Bandit, and fail on a finding that bandit_exceptions.toml omits."""

import json
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

EXCEPTIONS_PATH = Path(__file__).with_name("bandit_exceptions.toml")
# The QGIS plugin repository enables every other rule of current Bandit releases.
DISABLED_RULES = "B404,B411"


def _run_bandit(zip_path: Path) -> dict:
    """Return Bandit's JSON report. `nosec` comments are ignored, because they need no reason."""
    command = [sys.executable, "-m", "bandit", "--recursive", ".", "--format=json", "--quiet"]
    command += ["--ignore-nosec", f"--skip={DISABLED_RULES}"]
    with TemporaryDirectory() as directory, zipfile.ZipFile(zip_path) as archive:
        archive.extractall(directory, [name for name in archive.namelist() if name.endswith(".py")])
        return json.loads(subprocess.run(command, cwd=directory, stdout=subprocess.PIPE).stdout)


def _get_source_path(filename: str) -> str:
    """Return the repository path of a member of the zip."""
    return (
        Path(filename)
        .as_posix()
        .replace("mural_qgis/engine_source/", "core/")
        .replace("mural_qgis/catalog/portable/", "core/mural_core/catalog/portable/")
    )


def list_unexplained_findings(zip_path: Path) -> list[str]:
    """Return one line for each finding with no exception, and for each unparsable file."""
    exceptions = tomllib.loads(EXCEPTIONS_PATH.read_text(encoding="utf-8"))["exception"]
    explained = {
        (rule, path)
        for exception in exceptions
        if exception["reason"]
        for rule in exception["rules"]
        for path in exception["paths"]
    }
    report = _run_bandit(zip_path)
    lines = [f"{_get_source_path(item['filename'])}: {item['reason']}" for item in report["errors"]]
    for finding in report["results"]:
        rule, path = finding["test_id"], _get_source_path(finding["filename"])
        if (rule, path) not in explained:
            lines.append(f"{path}:{finding['line_number']}: {rule} {finding['issue_text']}")
    return lines


def main() -> None:
    zip_path = Path(sys.argv[1])
    if lines := list_unexplained_findings(zip_path):
        remedy = f"Fix each finding, or explain it in tools/{EXCEPTIONS_PATH.name}."
        raise SystemExit("\n".join([*lines, remedy]))
    print(zip_path)


if __name__ == "__main__":
    main()
