"""State of the open catalog and the displayed survey."""
