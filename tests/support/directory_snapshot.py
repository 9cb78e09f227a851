"""Detecting changes to a directory tree."""


def read_files(directory):
    """Return the content of every file under `directory`, by path."""
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}
