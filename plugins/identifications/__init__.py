"""Reasons why a comparison is causal."""
