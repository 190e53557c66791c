"""Separate arms, compared by augmented inverse probability weighting (AIPW)."""
