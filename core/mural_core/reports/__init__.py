"""Reports on a catalog: quantities, file exports, map sheets and motif lists."""
