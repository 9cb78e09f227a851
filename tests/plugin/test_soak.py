"""A few rounds of the soak benchmark."""

import subprocess
import sys

from support.commands import REPOSITORY_ROOT


def test_repeated_surveys_under_cpu_load_do_not_hang():
    script = REPOSITORY_ROOT / "benchmarks" / "plugin_soak.py"
    command = [sys.executable, script, "--rounds=3", "--load-processes=1"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.stdout == "3 of 3 rounds passed.\n", process.stderr
