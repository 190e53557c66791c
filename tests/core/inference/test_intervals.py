import attrs
import numpy as np
import pytest
from known_effects import (
    LinePerArm,
    effect_interval,
    fit_and_analyse,
    given,
    scores_of,
    simulate,
    true_effects,
)

import ite
from ite.core.errors import IteError
from ite.core.inference import intervals
from ite.core.inference.findings.results import RowError
from ite.core.inference.methods.missed import missed_variation, shrink
from ite.core.learner import Fitted
from ite.core.sampling import critical_value
from ite.core.study import Feature


class Disagreeing(Fitted):
    """Three members with effects 1, 2 and 3, and two rivals with effects 1 and 4."""

    def outcomes(self, x):
        return self.members(x).mean(axis=0)

    def members(self, x):
        return np.tile([[[0, 1.0]], [[0, 2.0]], [[0, 3.0]]], (1, len(x), 1))

    def rivals(self, x):
        return np.array([0.75, 0.25]), np.tile([[[5, 6.0]], [[5, 9.0]]], (1, len(x), 1))


@pytest.fixture(scope="module")
def three_arms():
    study = simulate(rows=1500, arms=3)
    return (*fit_and_analyse(study), study.x[:100])


def test_the_variances_add_up_by_hand():
    _, summary = fit_and_analyse(simulate())
    arm = attrs.evolve(summary.arms["low"], row_error=RowError(level=0.3, missed=0.4, freedom=1e9))
    summary = attrs.evolve(summary, arms={"low": arm})
    low, high = effect_interval(Disagreeing(), summary, np.zeros((1, 4)))

    # The jackknife is 2/3 * (1 + 0 + 1), and the rivals give 0.75 * 1 + 0.25 * 4.
    margin = 1.959964 * np.sqrt(0.09 + 0.16 + 4 / 3 + 1.75)
    assert (low[0], high[0]) == pytest.approx((2 - margin, 2 + margin))


def test_any_two_arms_can_be_compared(three_arms):
    model, summary, x = three_arms
    low, high = effect_interval(model, summary, x, arm=2, baseline=1)

    truth = -0.5 - true_effects(x)[:, 0]
    assert ((low < truth) & (truth < high)).mean() > 0.9
    assert effect_interval(model, summary, x, arm=1, baseline=2)[0] == pytest.approx(-high)
    assert not np.any(effect_interval(model, summary, x, arm=1, baseline=1))


def test_limits_do_not_depend_on_chunks_or_on_other_rows(three_arms, monkeypatch):
    model, summary, x = three_arms
    floor = intervals.shared_variance([arm.row_error for arm in summary.arms.values()], [1, 2], 0)
    multiplier = critical_value(min(arm.row_error.freedom for arm in summary.arms.values()))
    outcomes, low, high = intervals.with_limits(model, x, [1, 2], 0, floor, multiplier)
    monkeypatch.setattr("ite.core.rows.CHUNK_ROWS", 7)

    assert outcomes == pytest.approx(model.outcomes(x))
    assert effect_interval(model, summary, x, arm=2)[0] == pytest.approx(low[:, 1])
    assert effect_interval(model, summary, x[5:6])[1] == pytest.approx(high[5:6, 0])


def fitted(folds=5, **options):
    study = simulate(rows=1500, **options)
    return ite.Estimator(LinePerArm(folds), accept="units").fit(study.x, study.y, treatment=study.t)


def test_alpha_sets_the_width_and_must_be_a_chance():
    model, x = fitted(), simulate(1).x[:20]
    wide, narrow = (np.diff(model.effect_interval(x, alpha), axis=0) for alpha in (0.05, 0.5))

    assert narrow / wide == pytest.approx(0.674 / 1.96, abs=0.005)
    for alpha in (0, 1, 95, np.nan):
        with pytest.raises(IteError, match="between 0 and 1"):
            model.effect_interval(x, alpha)


def test_limits_on_a_chance_stay_within_one():
    far = np.full((1, 4), [0, 0, 0, 500])
    assert fitted(binary=True)._model().limits(far, [1], 0, 0.05)[1:] == (-1, 1)


def test_one_split_has_no_interval_and_says_how_to_get_one():
    with pytest.raises(IteError, match="--set folds=5"):
        fitted(folds=1).effect_interval(np.zeros((1, 4)))


@pytest.mark.parametrize("copies", [1, 5])
def test_missed_variation_is_measured_once_however_often_its_column_is_repeated(copies):
    study = simulate(rows=5000)
    baseline = study.x[:, 0] + 0.5 * study.x[:, 2]
    study = attrs.evolve(study, x=study.x[:, [0, 2, 3, *[1] * copies]])
    features = [Feature(column=str(index)) for index in range(3 + copies)]

    def missed(effects):
        outcomes = np.column_stack([baseline, baseline + effects])
        return missed_variation(scores_of(study, given(outcomes), known=True), features)[0]

    assert missed(1.0) == pytest.approx(1.0, abs=0.1)
    assert missed(1 + study.x[:, -1]) < 0.1


def test_shrinking_keeps_a_clear_signal_and_drops_noise():
    mean, variance = shrink(np.r_[20.0, np.random.default_rng(0).standard_normal(99)])

    assert (mean[0], variance[0]) == pytest.approx((20, 1), abs=0.2)
    assert np.abs(mean[1:]).max() < 0.1
