"""The ways in which a column becomes features."""
