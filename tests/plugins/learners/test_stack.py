import attrs
import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from ite.core.blending.weighing import Entrants, choose_blend, outcome_weights
from ite.core.errors import IteError, IteWarning
from ite.core.folds import make_folds
from ite.core.learner import Fitted, Learner, train
from ite.core.run import Run
from ite.plugins.learners.stack.learner import Stack

PLAIN = {"line": LinearRegression(), "mean": DummyRegressor(), "tree": DecisionTreeRegressor()}


@attrs.frozen
class Broken(Learner, Fitted):
    raises: bool = True

    def fit(self, study, run):
        if self.raises:
            raise RuntimeError("out of order")
        return self

    def outcomes(self, x):
        return np.full((len(x), 2), np.nan)


def blend_of(study, *candidates):
    return choose_blend(study, Entrants(held_out=np.array(candidates)), make_folds(study, 5, 0))


def test_unrelated_errors_are_weighted_by_their_inverse_variance():
    errors = np.array([[1.0, 1, -1, -1], [2, -2, 2, -2], [1e12, -1e12, -1e12, 1e12]])
    assert outcome_weights(errors, np.ones(4)) == pytest.approx([0.8, 0.2, 0])


def test_outcome_weights_match_a_general_solver():
    rng = np.random.default_rng(3)
    errors = rng.normal(size=(5, 40)) + np.outer([1, 1, 2, 3, 0.5], rng.normal(size=40))
    rows = rng.uniform(size=40)
    expected = minimize(
        lambda w: rows @ (w @ errors) ** 2,
        np.full(5, 0.2),
        bounds=[(0, 1)] * 5,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
    ).x
    assert expected.min() < 1e-6
    assert outcome_weights(errors, rows) == pytest.approx(expected, abs=1e-3)


def test_variation_that_the_data_do_not_show_is_removed(simulate):
    study, truth = simulate(lambda x: 1 + 0 * x[:, 0], n=2000)
    blend = blend_of(study, truth + np.outer(0.3 * study.x[:, 3], [0, 1]))
    assert blend.effect_weights.item() < 0.05
    assert blend.constants.item() == pytest.approx(1, abs=0.05)


def test_variation_that_the_data_show_is_kept(simulate):
    study, truth = simulate(lambda x: 0.3 * x[:, 3], n=2000)
    assert blend_of(study, truth).effect_weights.item() > 0.97


def test_a_small_average_shrinks_towards_zero_and_a_clear_bias_is_removed(simulate):
    study, truth = simulate(lambda x: 0 * x[:, 0], n=2000)
    wobble = np.outer(0.3 * study.x[:, 3], [0, 1])
    for bias, most in ((0.01, 0.004), (1.0, 0.03)):
        assert abs(blend_of(study, truth + wobble + [0, bias]).constants.item()) < most


def test_a_bias_of_one_standard_error_is_removed_too(simulate):
    study, truth = simulate(lambda x: 1 + 0 * x[:, 0], n=2000)
    surprise = study.t - study.propensity[:, 1]
    noise = study.y - truth[np.arange(2000), study.t]
    best, se = 1 + surprise @ noise / (surprise @ surprise), noise.std() / np.linalg.norm(surprise)
    # The same mean outcomes, with an effect that is too large.
    leaning = truth + (best + se - 1) * (np.array([0, 1]) - study.propensity[:, 1:])
    assert blend_of(study, leaning)(leaning[None])[0] @ [-1, 1] == pytest.approx(best, abs=se / 8)


def test_the_better_effect_wins_though_its_outcomes_are_worse(simulate):
    study, truth = simulate(lambda x: x[:, 2], n=5000)
    wrong_baseline = truth + 0.3 * study.x[:, 1:2] ** 2 - 0.3
    wrong_effect = truth + np.outer(0.6 * study.x[:, 3], [-0.5, 0.5])
    blend = blend_of(study, wrong_baseline, wrong_effect)
    assert blend.weights[0] < 0.4 < 0.6 < blend.effect_weights[0, 0]


def test_one_wild_row_is_no_proof_of_variation(simulate):
    study, truth = simulate(lambda x: 1 + 0 * x[:, 0], n=2000)
    row, varying = study.t.argmax(), truth + np.outer(0.3 * study.x[:, 3], [0, 1])
    study.y[row] += 40
    varying[row, 0] -= 8
    # The prior mean is 0.7, and a normal likelihood would be certain of 1.
    assert blend_of(study, varying).effect_weights.item() < 0.85


def test_repeated_rows_of_one_cluster_are_no_more_evidence(simulate):
    study, truth = simulate(lambda x: 0.1 * x[:, 3], n=100)
    rows = np.repeat(np.arange(100), 50)
    once = attrs.evolve(study, cluster=np.arange(100))
    folds = make_folds(once, 5, 0)
    single, repeated = (
        choose_blend(once.take(r), Entrants(held_out=truth[None, r]), folds[r]).effect_weights
        for r in (np.arange(100), rows)
    )
    assert repeated == pytest.approx(single, abs=0.05)


def test_the_stack_finds_the_right_candidate_and_reports_on_all(simulate, pehe):
    study, truth = simulate(lambda x: 1 + x[:, 2], n=1500, arms=3)
    fit = train(Stack(candidates=PLAIN, direct={}), study, Run())
    line, mean, _ = fit.candidates
    assert (line.name, line.error) == ("line", pytest.approx(0.5, abs=0.03))
    assert min(line.weight, line.effect_weight) > 0.9 > 0.05 > mean.weight
    assert pehe(fit.held_out, truth) < 0.12
    assert np.corrcoef(fit.ranking[:, 1], study.x[:, 2])[0, 1] > 0.99

    members = fit.model.members(study.x)
    weights, answers = fit.model.rivals(study.x)
    assert members.shape == (5, 1500, 3)
    assert members.mean(axis=0) == pytest.approx(fit.model.outcomes(study.x))
    assert weights.sum() == pytest.approx(1)
    assert pehe(np.tensordot(weights, answers, 1), truth) < 0.12


def test_a_row_does_not_steer_its_own_weights(simulate):
    @attrs.frozen
    class Fixed(Learner, Fitted):
        column: int

        def fit(self, study, run):
            return self

        def outcomes(self, x):
            return np.outer(x[:, self.column], [1, 2]).astype(float)

    study, _ = simulate(lambda x: x[:, 0], n=200)
    stack = Stack(candidates={"first": Fixed(0), "second": Fixed(1)}, direct={})
    before = train(stack, study, Run())
    own = before.folds == 0
    after = train(stack, attrs.evolve(study, y=np.where(own, study.x[:, 1], study.y)), Run())
    assert np.array_equal(before.held_out[own], after.held_out[own])
    assert np.array_equal(before.ranking[own], after.ranking[own])
    assert not np.allclose(before.held_out[~own], after.held_out[~own])


@pytest.mark.parametrize(("raises", "cause"), [(True, "out of order"), (False, "not finite")])
def test_a_failed_candidate_is_a_warning(simulate, raises, cause):
    study, _ = simulate(lambda x: x[:, 2], n=100)
    stack = Stack(candidates={"bad": Broken(raises), "line": LinearRegression()}, direct={})
    with pytest.warns(IteWarning, match=f"'bad' failed.*{cause}"):
        bad, line = train(stack, study, Run()).candidates
    assert (bad.error, bad.weight, line.weight) == (None, 0, pytest.approx(1))
    with pytest.raises(IteError, match=f"No candidate.*{cause}"):
        train(Stack(candidates={"bad": Broken(raises)}), study, Run())


def test_a_stack_is_written_with_models_by_name():
    stack = Learner.from_toml('type = "stack"\n[candidates]\na = "tarnet"\nb = "trees"')
    assert stack == Stack(candidates={"a": "tarnet", "b": "trees"})
    with pytest.raises(IteError, match="no candidates"):
        Learner.from_toml('type = "stack"\n[candidates]')


@pytest.mark.parametrize(("slope", "reined"), [(0, True), (1, False)])
def test_an_odd_row_is_reined_in_only_where_variation_is_in_doubt(simulate, slope, reined):
    study, truth = simulate(lambda x: 1 + slope * x[:, 0], n=2000)
    held_out = (truth + np.outer(0.02 * study.x[:, 3], [0, 1]))[None]
    folds, odd = make_folds(study, 5, 0), np.array([[[0.0, 21.0]]])
    blend = choose_blend(study, Entrants(held_out=held_out), folds)
    free, held = (np.diff(b(odd)).item() for b in (attrs.evolve(blend, reins=np.zeros(1)), blend))
    assert free > 5
    assert held == (pytest.approx(1, abs=0.2) if reined else pytest.approx(free, rel=0.01))
