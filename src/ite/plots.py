"""The report's plots, for matplotlib: `ite.plots.qini(model.summary())`."""

from ite.core.report.plots import (
    average,
    balance,
    drivers,
    effects,
    overlap,
    policies,
    qini,
    quantiles,
    rate,
    subgroups,
)

__all__ = [
    "average",
    "balance",
    "drivers",
    "effects",
    "overlap",
    "policies",
    "qini",
    "quantiles",
    "rate",
    "subgroups",
]
