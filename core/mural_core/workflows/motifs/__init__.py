"""Detection, storage and search of painted motifs."""
