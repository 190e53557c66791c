"""The stack: several learners on one set of folds, blended by their out-of-fold errors."""
