"""What is asked: `Outcome`, `Treatment` and `Identification`, which together give `Scores`."""
