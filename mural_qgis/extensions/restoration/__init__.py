"""Virtual restoration, and its display on the map."""
