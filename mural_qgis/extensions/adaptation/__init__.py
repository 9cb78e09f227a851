"""Adapting the damage model to a cave from marks painted on the map."""
