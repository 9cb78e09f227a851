"""Test support for the plugin: real QGIS, and the installer on simulated platforms."""
