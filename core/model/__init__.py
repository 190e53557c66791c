"""A model fitted on a user's table, and its file."""
