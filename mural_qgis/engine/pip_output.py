"""Reading the package index and the cause of a failure from pip's output."""

from __future__ import annotations

import re
from urllib.parse import urlsplit

# Where public PyPI mirrors, such as those in China, keep the Python builds that uv downloads.
PYTHON_MIRROR_PATHS = (
    "github-release/astral-sh/python-build-standalone",
    "github/releases/astral-sh/python-build-standalone",
)
_INDEX_LINE_PREFIX = "Looking in indexes:"  # pip omits this line for its default index
_UNAVAILABLE_PATTERN = re.compile(r"No matching distribution found for (\S+)")
_CONNECTION_ERROR_PATTERN = re.compile("Retrying|Could not fetch URL")


def list_python_mirrors(lines: list[str]) -> list[str]:
    """Return candidates for UV_PYTHON_INSTALL_MIRROR on the hosts of the indexes that pip used."""
    index_urls = [
        urlsplit(url.strip())
        for line in lines
        if line.startswith(_INDEX_LINE_PREFIX)
        for url in line.removeprefix(_INDEX_LINE_PREFIX).split(",")
    ]
    return [
        f"{url.scheme}://{url.netloc.rpartition('@')[2]}/{path}"
        for url in index_urls
        if url.scheme in ("http", "https")
        for path in PYTHON_MIRROR_PATHS
    ]


def find_unavailable_requirement(lines: list[str]) -> str | None:
    """Return the requirement for which a reachable index has no compatible wheel, if any.

    pip ends with the same error for an unreachable index, but then it has collected nothing.
    """
    output = "\n".join(lines)
    if "Collecting" not in output or _CONNECTION_ERROR_PATTERN.search(output):
        return None
    match = _UNAVAILABLE_PATTERN.search(output)
    return match[1] if match else None
