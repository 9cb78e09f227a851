"""Tabs and tables of the survey dock."""
