"""What the out-of-fold predictions say: averages, variation, checks and policies."""
