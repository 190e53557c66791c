"""The built-in representations, heads, balancers and regularizers."""
