"""Deterministic crop samplers: each batch depends only on the seed and the step."""
