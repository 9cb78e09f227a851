"""Map layers of a catalog, with their symbols, forms and map tools."""
