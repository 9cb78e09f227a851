"""Metrics, profiling and figures for trained models."""
