"""Speed, accuracy and coverage comparisons. Run them as `python -m benchmarks.NAME`."""
