"""Comparison of the names of sites, caves, walls and classes."""

import unicodedata


def normalize_name(name: str) -> str:
    """Return the comparison key of `name`, which ignores case, character width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
