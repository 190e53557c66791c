"""Putting rows in order of who gains most, and judging that order."""
