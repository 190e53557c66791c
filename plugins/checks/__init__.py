"""Checks, one to a file. `benchmarks/checks.py` counts the ordinary studies that they stop."""
