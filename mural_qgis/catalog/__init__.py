"""Direct SQLite access to a catalog: reading, queued writes and undo."""
