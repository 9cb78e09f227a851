"""The training loop, and its configuration for each task."""
