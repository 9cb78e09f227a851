"""Adaptation of a damage model to a cave, from drawn marks and reviewed findings."""
