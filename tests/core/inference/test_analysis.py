import json

import attrs
import numpy as np
import pytest
from known_effects import (
    LinePerArm,
    evaluate,
    fit_and_analyse,
    given,
    labels_for,
    scores_of,
    simulate,
    summarise,
    task_for,
)

from ite.core.errors import IteError
from ite.core.inference.analysis import check_request
from ite.core.inference.findings.goal import Goal
from ite.core.inference.methods.tree import apply_tree
from ite.core.learner import train
from ite.core.question import scores
from ite.core.report.summary import Summary
from ite.core.run import Run
from ite.plugins.treatments.arms.treatment import Arms


def test_options_are_checked_before_training():
    labels = labels_for(simulate())

    with pytest.raises(IteError, match="Did you mean 'x1'"):
        check_request(labels, Goal(True), ["X1"])
    with pytest.raises(IteError, match="3 costs for 2 arms"):
        check_request(labels, Goal(True, costs=(0, 1, 2)), [])


def test_one_split_gives_an_average_and_says_what_is_missing():
    summary = summarise(simulate(), folds=1)

    arm = summary.to_dict()["arms"]["low"]
    assert arm["ate"] == pytest.approx(1, abs=0.2)
    assert (arm["ate_low"], arm["ate_high"], arm["heterogeneity_p"]) == (None, None, None)
    assert "several folds" in summary.verdict


def test_new_rows_judge_even_a_model_of_one_split():
    model, trained = fit_and_analyse(simulate(), folds=1)
    fresh = simulate(1, rows=3000)
    summary = evaluate(fresh, model.outcomes(fresh.x), trained)

    arm = summary.arms["low"]
    assert (summary.basis, summary.rows, arm.varies) == ("new_rows", 3000, True)
    assert arm.ate_low < 1 < arm.ate_high


def test_new_rows_expose_a_model_that_no_longer_holds():
    model, trained = fit_and_analyse(simulate(rows=2000), goal=Goal(True, costs=(0, 1)))
    fresh = simulate(1, rows=3000, variation=-1)
    summary = evaluate(fresh, model.outcomes(fresh.x), trained)

    assert summary.arms["low"].ranking.slope.high < 0
    assert summary.policy.tree == trained.policy.tree
    assert all(value.gain.high < 0 for value in summary.policy.values[-2:])


def test_new_rows_without_an_arm_are_refused():
    model, _ = fit_and_analyse(simulate())
    fresh = simulate(1)
    fresh = fresh.take(fresh.t == 0)

    with pytest.raises(IteError, match="low: 0"):
        Arms().compare(fresh, task_for(fresh, model=model), "all")


def test_a_diverged_model_is_an_error_and_not_a_summary_of_nan():
    study = simulate()
    fit = train(LinePerArm(), study, Run())
    fit.held_out[3] = np.nan

    with pytest.raises(IteError, match="finite outcome"):
        task_for(study, trainer=lambda *_: fit).train(study)


def test_a_long_table_is_searched_on_a_sample_but_averaged_whole(monkeypatch):
    study = simulate(rows=20_000)
    whole = summarise(study)
    monkeypatch.setattr(scores, "_JUDGED_ROWS", 6000)
    monkeypatch.setattr(scores, "_SEARCHED_ROWS", 3000)
    sampled = summarise(study)

    assert sampled.arms["low"].average == whole.arms["low"].average
    assert sampled.arms["low"].drivers[0].column == "x1"
    assert sampled.arms["low"].ranking.autoc.se > 1.5 * whole.arms["low"].ranking.autoc.se
    gains = [[value.gain.value for value in s.policy.values] for s in (sampled, whole)]
    assert gains[0] == pytest.approx(gains[1], abs=0.1)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_the_outcomes_units_change_no_conclusion(factor):
    study = simulate(variation=2)
    plain, scaled = summarise(study), summarise(attrs.evolve(study, y=factor * study.y))

    first, second = plain.arms["low"], scaled.arms["low"]
    assert second.ate_low == pytest.approx(factor * first.ate_low, rel=1e-6)
    assert second.row_error.missed == pytest.approx(factor * first.row_error.missed, rel=1e-6)
    assert second.drivers[0].z == pytest.approx(first.drivers[0].z)
    assert (
        apply_tree(scaled.policy.tree, study.x)[0] == apply_tree(plain.policy.tree, study.x)[0]
    ).all()


AWKWARD = {
    "twenty rows": lambda s: s.take(np.r_[np.where(s.t == 0)[0][:10], np.where(s.t == 1)[0][:10]]),
    "constant covariates": lambda s: attrs.evolve(s, x=np.ones_like(s.x)),
    "no covariates": lambda s: attrs.evolve(s, x=s.x[:, :0]),
    "constant outcome": lambda s: attrs.evolve(s, y=np.zeros(len(s))),
    "outcome equal to the treatment": lambda s: attrs.evolve(s, y=s.t * 1.0, binary=True),
    "one heavy row": lambda s: attrs.evolve(s, weight=np.r_[1e9, np.ones(len(s) - 1)]),
    "two clusters": lambda s: attrs.evolve(s, cluster=np.arange(len(s)) % 2),
    "certain treatment": lambda s: attrs.evolve(s, propensity=np.eye(2)[s.t]),
    "huge covariates": lambda s: attrs.evolve(s, x=s.x * np.float32(1e30)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("budget", [None, 0.3])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_studies_give_strict_json_that_reads_back(name, budget):
    summary = summarise(AWKWARD[name](simulate()), goal=Goal(True, budget=budget))

    text = json.dumps(summary.to_dict(), allow_nan=False)
    assert Summary.from_dict(json.loads(text)) == summary
    assert "nan" not in summary.text(full=True).split()


def test_the_effect_loss_grows_with_the_squared_error_of_effects_alone():
    study = simulate(rows=2000, confounding=0)
    truth = np.column_stack([np.zeros(2000), 1 + study.x[:, 1]])
    effect_loss = scores_of(study, given(study.x[:, :1] + truth), known=True).r_loss
    best = effect_loss(truth)

    assert effect_loss(truth + 9 * study.x[:, :1]) == pytest.approx(best)
    # With a fair coin, an error of 2 in every effect costs 2^2 / 4.
    assert effect_loss(truth + np.array([0, 2])) - best == pytest.approx(1, abs=0.12)
