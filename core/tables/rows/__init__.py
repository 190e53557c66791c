"""Whole rows: which are copies, and which are unlike the training rows or among them."""
