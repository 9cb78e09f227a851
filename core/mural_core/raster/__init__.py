"""Reading, georeferencing and tiling of mosaics."""
