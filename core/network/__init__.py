"""Networks assembled from parts, and the one trainer."""
