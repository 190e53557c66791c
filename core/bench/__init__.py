"""Scoring and tuning models on data sets."""
