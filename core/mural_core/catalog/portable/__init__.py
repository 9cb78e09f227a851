"""Catalog access that the engine and the QGIS plugin share.

The plugin build copies this package into the plugin, where it runs in QGIS's interpreter. It must
therefore use only the standard library and relative imports, and be valid on Python 3.9.
"""
