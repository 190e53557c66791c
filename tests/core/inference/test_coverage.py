"""Small versions of the claims that benchmarks/coverage.py measures."""

import attrs
import numpy as np
import pytest
from known_effects import effect_interval, fit_and_analyse, simulate, summarise, true_effects

from ite.core.inference.findings.goal import Goal

STUDIES = 60
DESIGNS = {
    "confounded": {},
    "randomised": {"confounding": 0},
    "clustered": {"clusters": 30},
    "yes-no": {"binary": True},
}


def estimated(study):
    """Analysts do not know the propensity, so it is fitted."""
    return attrs.evolve(study, propensity=None)


def true_average(variation, binary):
    """For a yes/no outcome, the difference in chance over a million rows."""
    if not binary:
        return 1.0
    x = np.random.default_rng(0).standard_normal((1_000_000, 3))
    baseline = x[:, 0] + 0.5 * x[:, 2]
    treated = baseline + true_effects(x, variation)[:, 0]
    return np.mean(1 / (1 + np.exp(-treated)) - 1 / (1 + np.exp(-baseline)))


@pytest.fixture(scope="module")
def fits():
    return {
        name: [
            fit_and_analyse(estimated(simulate(seed + 100 * index, 400, **design)), seed=seed)
            for seed in range(STUDIES)
        ]
        for index, (name, design) in enumerate(DESIGNS.items())
    }


@pytest.fixture(scope="module")
def constant():
    """Summaries of studies whose effect does not vary."""
    designs = [{}, {"arms": 3}, {"clusters": 30}] * 70
    # At these costs no choice of rows is better than any other.
    return [
        summarise(
            estimated(simulate(seed, 400, variation=0, **design)),
            goal=Goal(True, costs=(0, 1, -0.5)[: design.get("arms", 2)]),
        )
        for seed, design in enumerate(designs)
    ]


def test_intervals_for_the_average_cover_it_at_their_nominal_rate(fits, constant):
    summaries = {name: [summary for _, summary in found] for name, found in fits.items()}
    covered = []
    for name, found in (summaries | {"constant": constant}).items():
        truth = true_average(1.0, binary=name == "yes-no")
        covered.append([s.arms["low"].ate_low < truth < s.arms["low"].ate_high for s in found])

    assert 0.92 <= np.concatenate(covered).mean() <= 0.98
    assert min(map(np.mean, covered)) > 0.87


@pytest.mark.parametrize("name", ["confounded", "randomised", "clustered"])
def test_intervals_for_rows_cover_them_without_being_vacuous(fits, name):
    x = simulate(9999, 200).x
    truth = true_effects(x)[:, 0]
    low, high = np.stack([effect_interval(*fit, x) for fit in fits[name]], axis=1)

    assert ((low < truth) & (truth < high)).mean() >= 0.92
    error = np.sqrt(np.mean(((low + high) / 2 - truth) ** 2))
    assert np.mean(high - low) < 1.5 * 2 * 1.96 * error


@pytest.mark.parametrize("name", ["confounded", "randomised", "clustered"])
def test_strong_variation_is_declared(fits, name):
    assert np.mean([summary.arms["low"].varies for _, summary in fits[name]]) >= 0.95


def test_a_constant_effect_is_seldom_said_to_vary_or_to_reward_targeting(constant):
    assert np.mean([any(arm.varies for arm in s.arms.values()) for s in constant]) <= 0.07
    assert np.mean([" and beats " in s.verdict for s in constant]) <= 0.05
    gains = [value.gain for s in constant for value in s.policy.values if value.advantage]
    assert np.mean([gain.excludes_zero for gain in gains]) <= 0.1
