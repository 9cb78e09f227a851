"""The Bandit check of `make plugin`, on a generated zip."""

import subprocess
import sys
import zipfile

from support.commands import REPOSITORY_ROOT

DYNAMIC_SQL = 'query = f"SELECT fid FROM {table}"'
SOURCES = {
    "engine_source/mural_core/catalog/queries.py": f"{DYNAMIC_SQL}\nexec(query)",
    "new_module.py": f"import subprocess\n{DYNAMIC_SQL}  # nosec",
}


def test_only_findings_without_an_exception_fail_the_scan(tmp_path):
    with zipfile.ZipFile(zip_path := tmp_path / "plugin.zip", "w") as archive:
        for name, source in SOURCES.items():
            archive.writestr(f"mural_qgis/{name}", source)
    command = [sys.executable, REPOSITORY_ROOT / "tools" / "scan_plugin.py", zip_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert [line.split()[:2] for line in result.stderr.splitlines()[:-1]] == [
        ["core/mural_core/catalog/queries.py:2:", "B102"],
        ["mural_qgis/new_module.py:2:", "B608"],
    ]
