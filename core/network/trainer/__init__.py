"""The one trainer: it serves every spec, with any number of arms and members."""
