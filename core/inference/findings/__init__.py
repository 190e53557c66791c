"""What an analysis found, as values with no wording."""
