"""Quantities, queries, exports, survey comparison and map sheets."""
