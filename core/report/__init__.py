"""A summary in words, tables, plots and an HTML page, for Python and the CLI alike."""
