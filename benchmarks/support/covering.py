"""Whether a fit's intervals hold the truth, and a table of how often."""

from typing import Any

import numpy as np
import pandas as pd

import ite
from benchmarks.support.measure import print_row

COLUMNS = ("Simulation", "Average covered", "Rows covered", "Stopped", "Bias, in errors")


def judged(fitted: ite.Estimator, truth: float, new: Any, each: Any) -> dict[str, Any]:
    """Against the true average, and the (n,) true effects of the (n, d) `new` rows."""
    (arm,), (low, high) = fitted.summary().arms.values(), fitted.effect_interval(new)
    return {
        "stopped": False,
        "average": bool(arm.ate_low <= truth <= arm.ate_high),
        "rows": float(np.mean((low <= each) & (each <= high))),
        "bias": (arm.ate - truth) / arm.ate_se,
    }


def print_runs(name: str, runs: list[dict[str, Any]]) -> None:
    means = pd.DataFrame(runs)[["average", "rows", "stopped", "bias"]].astype(float).mean()
    print_row(name, *(f"{share:.1%}" for share in means[:3]), f"{means['bias']:.2f}")
