"""Recipes: validated TOML files that specify the data, network and schedule of a training run."""
