"""The `terms` learner: Bayesian averaging over short sums of simple terms."""
