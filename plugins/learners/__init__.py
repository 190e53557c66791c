"""Learners other than a single network."""
