"""From files and data frames to a `Study`, and from effects back to files."""
