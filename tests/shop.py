"""A mailing with known effects, in a table with every awkward kind of column."""

import numpy as np
import pandas as pd

import ite

PLANS = ["free", 'it\'s "pro"; --', "Équipe \\"]
INCOME = 'in "come" $'
COVARIATES = ["age", "plan", "joined", INCOME, "store", "member"]


def customers(rows, seed=0):
    rng = np.random.default_rng(seed)
    minutes = pd.to_timedelta(rng.integers(900 * 1440, size=rows), "min")
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "plan": rng.choice([*PLANS, None], rows, p=[0.3, 0.3, 0.3, 0.1]),
            "joined": (pd.Timestamp("2019-01-01") + minutes).strftime("%Y-%m-%d %H:%M:%S"),
            INCOME: np.where(rng.random(rows) < 0.2, np.nan, rng.uniform(0, 9, rows).round(2)),
            "store": rng.integers(1, 4, rows),
            "member": rng.random(rows) < 0.5,
            "postage": rng.choice([0, 0.5, 1, 4], rows),
        }
    )


def effect(table):
    """On `spend`."""
    late, gap = table["joined"] > "2020-03-01", table[INCOME].isna()
    flags = 2.0 * late + 1.0 * gap + 1.0 * (table["store"] == 2) + 0.5 * table["member"]
    return (50 - table["age"]) / 20 + flags - 1.5 * (table["plan"] == PLANS[2])


def harm(table):
    """On `complaints`."""
    return 1.0 * (table["plan"] == "free")


def mailed(table, treated=None, seed=0):
    """With a treatment, by default a fair coin, and what followed."""
    rng, rows = np.random.default_rng([seed, 1]), len(table)
    mail = rng.integers(2, size=rows) if treated is None else np.asarray(treated)
    return table.assign(
        mail=mail,
        spend=(10 + mail * effect(table) + rng.normal(size=rows)).round(2),
        complaints=(3 + mail * harm(table) + rng.normal(size=rows) / 2).round(2),
        bought=np.where(rng.random(rows) < 0.3 + 0.2 * mail, "yes", "no"),
        rating=np.where(rng.random(rows) < 0.2, np.nan, rng.normal(7, 1, rows).round(1)),
    )


def estimator(**how):
    """A few trees, which find these effects in a blink."""
    trees = ite.lookup("model", "trees").with_options(rounds=15, learning_rate=0.4)
    return ite.Estimator(trees, **{"higher_is_better": True} | how)
