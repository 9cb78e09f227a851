"""Building a print layout from the engine's sheet specification, and exporting it."""
