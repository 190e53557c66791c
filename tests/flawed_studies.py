"""Small plain studies for the tests of checks to spoil."""

import numpy as np
import pandas as pd
from scipy.special import expit


def clinic(rows=600, seed=0, confounding=0.7):
    """The effect is 2."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"age": rng.integers(20, 80, rows), "risk": rng.normal(size=rows).round(3)}
    )
    table["t"] = rng.binomial(1, expit(confounding * table["risk"]))
    table["y"] = (30 + table["age"] / 10 + table["risk"] + rng.normal(2 * table["t"], 2)).round(2)
    return rng, table


def cohort(rows=600, seed=0):
    """A trial with a censored time, `y`, and its event, `d`."""
    rng, table = clinic(rows, seed, 0)
    death, seen = rng.exponential(40 * np.exp(table["t"] / 2)), rng.uniform(0, 90, rows)
    return rng, table.assign(y=np.minimum(death, seen).round(2), d=(death <= seen) * 1)


def dates(days):
    return (pd.Timestamp("2019-03-01") + pd.to_timedelta(np.asarray(days), "D")).strftime(
        "%Y-%m-%d"
    )
