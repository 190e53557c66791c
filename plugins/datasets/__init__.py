"""Benchmark data sets, and the study that `ite demo` runs on."""
