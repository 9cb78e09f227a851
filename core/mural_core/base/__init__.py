"""The lowest layer: errors, localization, parsing, paths, table formats and the thread pool."""
