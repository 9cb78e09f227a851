"""Bringing a catalog of an older format, or one that another program edited, to a valid state."""
