"""Any mixture of designs gives a sound summary, a model that saves, and the true effect."""

import json
import os
import warnings

import numpy as np
import pandas as pd
import pytest

import ite

pytestmark = pytest.mark.usefixtures("three_folds")


def mixture(seed):
    """A table in which each arm adds 1 to a number, or nothing to a chance; with its roles."""
    rng = np.random.default_rng(seed)
    rows, arms = int(rng.choice([120, 400, 900])), int(rng.choice([2, 2, 3]))

    def often(chance=0.35):
        return rng.random() < chance

    group = rng.integers(rng.choice([3, 15, rows // 3]), size=rows)
    level = rng.standard_normal(rows)[group]
    X = pd.DataFrame({"a": rng.standard_normal(rows), "group": [f"g{g}" for g in group]})
    t = np.argmax(np.outer(level + X["a"], np.arange(arms)) / 2 + rng.gumbel(size=(rows, arms)), 1)
    binary = often()
    y = X["a"] + level + rng.standard_normal(rows) + t * (not binary)
    y = (y > rng.choice([0, 2])) * 1.0 if binary else y
    table = X.assign(
        t=t, y=y.mask(rng.random(rows) < often() * rng.choice([0.01, 0.3]) * (1 + t) / 2)
    )
    table["weight"], table["count"] = rng.uniform(0.2, 3, rows), rng.integers(3, size=rows)
    table["home"] = rng.integers(rows // 4, size=rows)
    if often(0.2):
        table = pd.concat([table, table[table["t"] == 1]], ignore_index=True)
    choices = {
        "sample_weight": "weight",
        "frequency": "count",
        "strata": "group",
        "cluster": rng.choice(["group", "home"]),
    }
    roles = {role: table[name] for role, name in choices.items() if often(0.3)}
    options = {
        "population": rng.choice(["all", "all", "treated", "overlap"]),
        "budget": 0.2 if often() else None,
        "options": {"rounds": 20},
    }
    return table, roles, options, 0 if binary else 1


@pytest.mark.parametrize("seed", range(int(os.environ.get("ITE_MIXTURES", "25"))))
def test_a_mixture_of_designs(seed, tmp_path):
    table, roles, options, truth = mixture(seed)
    X, model = table[["a", "group"]], ite.Estimator("trees", **options)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ite.IteWarning)
        try:
            model.fit(X, table["y"], treatment=table["t"], **roles)
        except ite.IteError as error:
            assert "too few rows" in str(error) or "Hardly any" in str(error)
            return
        model.set_params(higher_is_better=True).save(tmp_path / "m.ite")
        loaded = ite.Estimator.load(tmp_path / "m.ite")
        judged = loaded.evaluate(X, table["y"], treatment=table["t"], **roles)
        np.testing.assert_allclose(loaded.outcomes(X), model.outcomes(X))
        assert (loaded.recommend(X) == model.recommend(X)).all()

    for summary in (model.summary(), judged):
        assert ite.Summary.from_dict(json.loads(json.dumps(summary.to_dict(), allow_nan=False)))
        assert "nan" not in summary.text(full=True).split()
    if "frequency" not in roles:  # Those counts are of copies, and not of independent people.
        arm = model.summary().arms["1"]
        assert abs(arm.ate - truth) < 4 * arm.ate_se
