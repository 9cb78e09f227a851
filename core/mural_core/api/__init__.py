"""The Python API: one function per command, re-exported by `mural_core`.

Functions import their dependencies when called, so that `mural --help` and the commands that read
stored totals do not load the raster, geometry and inference libraries.
"""
