"""The synthetic caves of `mural demo`."""
