"""An offer that is as good as random, and that not everyone follows."""
