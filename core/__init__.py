"""Interfaces, registry, specs, the trainer, tables, statistics and the model file."""
