"""Ways in which treatment came about, and the checks on each."""
