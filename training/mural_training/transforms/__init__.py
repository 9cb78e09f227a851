"""Data augmentation and synthetic damage."""
