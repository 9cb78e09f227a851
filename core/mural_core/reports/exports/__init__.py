"""File exports of a catalog. `registry` lists the formats; each has one writer module."""
