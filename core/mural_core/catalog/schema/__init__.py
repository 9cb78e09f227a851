"""The tables, default rows and triggers of a catalog."""
