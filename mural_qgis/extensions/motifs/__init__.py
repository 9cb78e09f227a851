"""Detecting, reviewing, prioritizing and searching motifs."""
