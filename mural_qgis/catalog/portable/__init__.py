"""A placeholder: tools/build_plugin.py replaces this package with mural_core.catalog.portable.

The stubs here give mypy its types, without a runtime import of the engine.
"""
