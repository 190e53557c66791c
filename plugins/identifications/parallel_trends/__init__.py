"""Difference in differences, with two periods or staggered adoption."""
