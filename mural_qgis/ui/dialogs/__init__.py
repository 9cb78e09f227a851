"""Dialogs of the survey dock."""
