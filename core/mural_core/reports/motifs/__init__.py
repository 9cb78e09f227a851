"""Motif reports: the priority ranking and the search gallery."""
