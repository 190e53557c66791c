"""One statistical question to a module, each answered from the same `Scores`."""
