"""Every built-in part, learner, named model and data set."""
