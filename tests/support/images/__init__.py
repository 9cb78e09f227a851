"""Generated test images, and their rendering."""
