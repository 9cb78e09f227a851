"""The `mural` command.

Each subcommand is one module that parses its options, calls the API and prints the result. To add
one, follow "Add a command" in docs/development.md.
"""

import atexit
import gc
import os

import click

from mural_core.cli.catalog import add, clean, demo, new, pack, refresh, relink, scale, status
from mural_core.cli.damage import compare, detect, remember, restore, site, survey, teach, trial
from mural_core.cli.motifs import priorities, search
from mural_core.cli.motifs.motifs import motifs as motifs_command
from mural_core.cli.output import ErrorReportingGroup
from mural_core.cli.reports import area, draft, export, query

COMMANDS = [
    add.add,
    area.area,
    clean.clean,
    compare.compare,
    demo.demo,
    detect.detect,
    draft.draft,
    export.export,
    motifs_command,
    new.new,
    pack.pack,
    priorities.priorities,
    query.query,
    refresh.refresh,
    relink.relink,
    remember.remember,
    restore.restore,
    scale.scale,
    search.search,
    site.site,
    status.status,
    survey.survey,
    teach.teach,
    trial.trial,
]


@click.group(cls=ErrorReportingGroup, commands=COMMANDS)
@click.version_option(package_name="mural-survey")
@click.option("--json-lines", is_flag=True, help="Print all output as JSON lines, for programs.")
def main(json_lines: bool) -> None:
    """Record the condition of wall paintings. For an example, run: mural demo"""
    # numpy reads this at import. The thread pool limits BLAS too; this avoids starting its threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # skips about 0.1 s of garbage collection at exit
