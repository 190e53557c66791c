"""Learners as plain data: TOML, overrides and presets."""
