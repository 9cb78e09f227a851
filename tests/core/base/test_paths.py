import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mural_core.base.paths import write_atomically
from support.assertions import raises_mural_error
from support.commands import IS_WINDOWS

UNSHARE_COMMAND = ["unshare", "--map-root-user", "--mount"]


@pytest.mark.skipif(IS_WINDOWS or not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_disk_leaves_the_target_unchanged(tmp_path):
    (target := tmp_path / "plan.csv").write_text("old")
    with raises_mural_error("disk_full"), write_atomically(target) as temporary_path:
        temporary_path.symlink_to("/dev/full")
        temporary_path.write_text("new")
    assert [path.read_text(encoding="utf-8") for path in tmp_path.iterdir()] == ["old"]


def test_busy_target_is_named_with_the_advice_to_close_it(tmp_path):
    """Linux replaces an open file, so a mount point stands for one that Windows has locked."""
    if not shutil.which("unshare") or subprocess.run([*UNSHARE_COMMAND, "true"]).returncode:
        pytest.skip("needs a private mount namespace")
    (target := tmp_path / "plan.xlsx").touch()
    script = (
        "import pathlib, subprocess, sys; from mural_core.base.paths import write_atomically\n"
        "subprocess.run(['mount', '--bind', sys.argv[1], sys.argv[1]], check=True)\n"
        "with write_atomically(pathlib.Path(sys.argv[1])) as path: path.touch()"
    )
    command = [*UNSHARE_COMMAND, sys.executable, "-c", script, target]
    message = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()[-1]
    assert (str(target) in message, "Close it" in message, ".part" in message) == (
        True,
        True,
        False,
    )


def test_target_may_have_the_longest_file_name(tmp_path):
    target = tmp_path / f"{'壁' * 83}.csv"
    with write_atomically(target) as temporary_path:
        temporary_path.write_text("new")
    assert target.read_text(encoding="utf-8") == "new"
