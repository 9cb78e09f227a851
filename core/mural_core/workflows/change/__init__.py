"""Change detection between two surveys of a wall."""
