"""Commands that create and maintain catalogs."""
