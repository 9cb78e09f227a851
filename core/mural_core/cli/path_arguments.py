"""Expansion of `~`, `*` and `?` in paths on Windows, whose shells leave that to the program.

click's own expansion is disabled, because it applies to every argument: it reads the file name
`north[1].jpg` as a pattern, and `%%` in a wall name as an escape sequence.
"""

import glob
import os
from pathlib import Path

import click

IS_WINDOWS = os.name == "nt"


def parse_path(text: str) -> Path:
    """Return `text` as a path. On Windows, a first component `~` is the home directory."""
    path = Path(text)
    return path.expanduser() if IS_WINDOWS and path.parts[:1] == ("~",) else path


def _match_wildcards(path: Path) -> list[Path]:
    # The anchor of an extended-length path, \\?\C:\, contains a question mark.
    pattern = str(path)[len(path.anchor) :]
    if not {"*", "?"} & set(pattern):
        return []
    # Unlike Path.glob, this skips hidden files such as the ._north.jpg that macOS writes.
    names = glob.glob(pattern.replace("[", "[[]"), root_dir=path.anchor or None, recursive=True)  # noqa: PTH207
    return [Path(path.anchor, name) for name in sorted(names)]


def expand_wildcards(
    _context: click.Context, _parameter: click.Parameter, paths: tuple[Path, ...]
) -> tuple[Path, ...]:
    """Expand `*` and `?`, which no Windows file name contains. Keep a path with no match."""
    if not IS_WINDOWS:
        return paths
    return tuple(match for path in paths for match in _match_wildcards(path) or [path])
