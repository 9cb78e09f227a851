"""Vector and run-length geometry in pixel coordinates, independent of rasters and catalogs."""
