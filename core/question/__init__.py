"""What is asked: an `Outcome` and a `Design`, which meet the statistics in `Scores`."""
