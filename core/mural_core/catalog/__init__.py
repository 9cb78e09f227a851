"""A cave's GeoPackage: its schema, its surveys, and the rules for writing to it."""
